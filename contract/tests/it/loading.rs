use npufuzz_contract::Contract;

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
            "format = 2\nnovelty = 1\noutputs",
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
