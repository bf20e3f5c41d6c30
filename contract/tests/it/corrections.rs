use npufuzz_contract::{Contract, Correction};

const CONTRACT: &str = r#"operator = "aclnnDemo"
signature = ["aclTensor* x", "aclTensor* out"]
outputs = ["out"]
unread = [30, 40]
let = { B = "x.shape[0]" }

[args.x]
line = 10
dtypes = ["float32", "int8"]
ranks = 2
otherwise = { null = 161001 }
variants = [{ when = "soc == '950'", ranks = 3, line = 20 }, { when = "soc == '310p'", ranks = 4 }]

[rules.even]
holds = "B % 2 == 0"
otherwise = "rejected"
line = 35
"#;

fn corrected(contract: &str, correction: &str) -> Result<Contract, String> {
    let text = format!("corrects = 'aclnnDemo'\n{correction}");
    let spec = Contract::parse("demo.toml", contract).unwrap().spec;
    let applied = Correction::parse("fix.toml", &text).and_then(|fix| fix.apply(&spec));
    applied.map_err(|error| error.to_string())
}

#[test]
fn a_correction_changes_what_it_names_and_does_so_once() {
    let (first, second) =
        (r#"{ when = "soc == '950'", ranks = 3 }"#, r#"{ when = "soc == '310p'", ranks = 4 }"#);
    let added = "{ when = 'B == 1', empty = true }";
    let rule = "{ holds = 'B % 2 == 0', otherwise = 'rejected' }";
    for (correction, from, to) in [
        ("was.args.x.ranks = '2-2'\nnow.args.x.ranks = '0-2'", "ranks = 2", "ranks = '0-2'"),
        ("was.args.x.ranks = 2", "ranks = 2", ""),
        ("now.args.x.empty = true", "ranks = 2", "ranks = 2\nempty = true"),
        ("now.args.x.otherwise.rank = 5", "161001", "161001, rank = 5"),
        (
            "was.args.x.dtypes = ['INT8', 'float32']\nnow.args.x.dtypes = ['int8']",
            r#""float32", "#,
            "",
        ),
        ("was.outputs = ['out']\nnow.in_place = ['out']", "outputs", "in_place"),
        ("was.unread = [30]", "30, ", ""),
        (
            "was.let.B = 'x.shape[0]'\nnow.let = { B = 'A', A = '2' }",
            r#"B = "x.shape[0]""#,
            "A = 2, B = 'A'",
        ),
        (&format!("now.args.x.variants = [{added}]"), second, &format!("{second}, {added}")),
        (&format!("was.args.x.variants = [{second}]"), second, ""),
        (
            &format!("was.args.x.variants = [{first}]\nnow.args.x.variants = [{added}, {first}]"),
            r#"{ when = "soc == '950'", ranks = 3, line = 20 }"#,
            &format!("{added}, {first}"),
        ),
        (&format!("was.rules.even = {rule}"), &CONTRACT[CONTRACT.find("[rules").unwrap()..], ""),
    ] {
        let expected = CONTRACT.replace(from, to);
        let spec = Contract::parse("expected.toml", &expected).unwrap().spec;
        assert_eq!(corrected(CONTRACT, correction).unwrap().spec, spec, "{correction}");
        assert_eq!(corrected(&expected, correction).unwrap().spec, spec, "again: {correction}");
    }
}

#[test]
fn a_value_that_is_neither_the_old_nor_the_new_one_is_named_with_its_line() {
    for (correction, message) in [
        (
            "now.args.x.ranks = 1\nwas.args.x.ranks = 3",
            r#"fix.toml:3: `was.args.x.ranks`: it replaces "3", but the contract has "2""#,
        ),
        ("now.args.x.ranks = 1", "fix.toml:2: `now.args.x.ranks`: it replaces nothing, but"),
        ("now.outputs = []", "fix.toml:2: `now.outputs`: it replaces nothing, but"),
        (
            "was.args.x.variants = [{ when = \"soc == '950'\", ranks = 5 }]",
            "fix.toml:2: `was.args.x.variants`",
        ),
        (
            "was.rules.even = { holds = 'B > 0', otherwise = 'rejected' }",
            "fix.toml:2: `was.rules.even`",
        ),
        ("\nnow.args.y.empty = true", "fix.toml:3: `now.args.y`: no parameter is named `y`"),
        ("now.args.x.rnks = 1", "fix.toml:2: unknown field `rnks`"),
        ("args.x.ranks = 1", "fix.toml:2: unknown field `args`"),
        ("now.operator = 'aclnnOther'", "fix.toml:2: `now`: a correction sets neither"),
    ] {
        let error = corrected(CONTRACT, correction).unwrap_err();
        assert!(error.starts_with(message), "{error}");
    }
}
