use npufuzz_contract::{Contract, Facet};

const CONTRACT: &str = r#"operator = "aclnnDemo"
signature = [
    "aclTensor* x",
    "aclTensor* out",
]
outputs = ["out"]

[args.x]
dtypes = ["float32"]

[args.out]
ranks = "1-8"
shape = "x.shape"
"#;

#[test]
fn a_mistake_is_reported_at_its_line() {
    for (from, to, place) in [
        ("aclTensor* out", "aclTenser* out", "demo.toml:4: `signature`: `aclTenser* out` is not"),
        (
            r#"["out"]"#,
            r#"["outt"]"#,
            "demo.toml:6: `outputs`: no parameter is named `outt`; did you mean `out`?",
        ),
        ("float32", "float33", "demo.toml:9: unknown dtype `float33`"),
        ("[args.x]", "[args.y]", "demo.toml:8: `args.y`: no parameter"),
        ("ranks =", "rnks =", "demo.toml:12: unknown field `rnks`"),
        ("1-8", "8-1", "demo.toml:12: expected ranks"),
        ("x.shape", "xx.shape", "demo.toml:13: `args.out`: unknown name `xx`; did you mean `x`?"),
        ("x.shape", "x.shape +", "demo.toml:13: column"),
        (
            "outputs",
            "format = 3\nnovelty = 1\noutputs",
            "demo.toml:6: `format`: this npufuzz reads format 1",
        ),
        (
            "outputs",
            "families = { none = {} }\noutputs",
            "demo.toml:6: `families.none`: there is no such",
        ),
    ] {
        let error =
            Contract::parse("demo.toml", &CONTRACT.replace(from, to)).unwrap_err().to_string();
        assert!(error.starts_with(place), "{error}");
    }
}

#[test]
fn the_way_a_file_is_saved_does_not_change_the_contract() {
    let clean = Contract::parse("demo.toml", CONTRACT).unwrap();
    let saved = format!(
        "\u{feff}# Notes\r\n{}",
        CONTRACT.replace('\n', "\r\n").replace("float32", "FLOAT32")
    );
    assert_eq!(Contract::parse("demo.toml", &saved).unwrap().hash(), clean.hash());
    assert_eq!(Contract::parse("sent", clean.text()).unwrap().hash(), clean.hash());
    assert_ne!(
        Contract::parse("demo.toml", &CONTRACT.replace("1-8", "0-8")).unwrap().hash(),
        clean.hash()
    );
}

#[test]
fn a_family_is_renamed_and_overridden() {
    let family = |_: &str| {
        Some(
            "[args.self]\ndtypes = ['float32']\n[args.out]\nranks = 2\nshape = 'self.shape'"
                .to_owned(),
        )
    };
    let member = CONTRACT
        .replace("dtypes = [\"float32\"]\n", "")
        .replace("shape = \"x.shape\"\n", "")
        .replace("outputs", "families = { unary = { self = 'x' } }\noutputs");
    let merged = Contract::parse_with_families("demo.toml", &member, &family).unwrap();
    assert_eq!(merged.text(), Contract::parse("demo.toml", CONTRACT).unwrap().text());
}

#[test]
fn the_meaning_hash_follows_the_rules_and_not_their_place_or_order() {
    let base = CONTRACT
        .replace("outputs", "unread = [7]\noutputs")
        .replace(r#"["float32"]"#, r#"["float32", "int8"]"#);
    let hash = |text: &str| Contract::parse("demo.toml", text).unwrap().meaning_hash().to_owned();
    for (from, to, is_same) in [
        ("[7]", "[9, 12]", true),
        ("outputs", "page = 'a.md'\nrevision = 'abc'\ntile_hints = [64]\noutputs", true),
        ("ranks", "line = 4\nlines = { shape = 5 }\nranks", true),
        (r#""float32", "int8""#, r#""int8", "float32""#, true),
        ("aclTensor* x", "const aclTensor *x", true),
        ("[7]", "[]", false),
        ("outputs", "release = '9.0.0'\noutputs", false),
        ("outputs", "hedged = ['empty']\noutputs", false),
        ("outputs", "in_place", false),
        ("int8", "int16", false),
        ("ranks", "otherwise = { shape = 161002 }\nranks", false),
    ] {
        assert_eq!(hash(&base.replace(from, to)) == hash(&base), is_same, "{to}");
    }
}

#[test]
fn a_rule_id_leads_back_to_its_argument_and_facet() {
    for &facet in Facet::ALL {
        assert_eq!(Facet::of_rule(&facet.rule_id("x2"), ["x", "x2"]), Some((1, facet)));
    }
    assert_eq!(Facet::of_rule("x-rule-1", ["x"]), None);
    assert_eq!(Facet::of_rule("y-shape", ["x"]), None);
}
