use npufuzz_contract::{Contract, Correction, Verdict};
use npufuzz_model::{Case, Soc};
use serde_json::{Value, json};

const SOC: Soc = Soc::Ascend910B;

const CONTRACT: &str = r#"format = 2
operator = "aclnnDemo"
signature = ["aclTensor* x", "aclTensor* scale", "aclTensor* extra", "char* layout", "int64_t heads", "aclTensor* out"]
outputs = ["out"]
complete = true
socs = { 910b = true, 950 = true }
undescribed = ["extra"]
unlisted = { axes = 161002 }

[sizes]
S = {}
N = { max = 8, line = 7 }
D = { multiple_of = 16, typical = [64] }

[args]
x = { dtypes = ["float16", "int8", "int4"] }
heads = { value = "N" }
out = { shape = "[S, N, D]" }

[modes.merged]
group = "axes"
pins.layout = "SH"
args.x.shape = "[S, N * D]"

[modes.split]
group = "axes"
pins.layout = "SND"
args.x.shape = "[S, N, D]"

[modes.half]
group = "precision"
pins = { x = "float16", scale = "absent" }

[modes.quantised]
group = "precision"
socs = ["910b"]
pins.x = "int8"
only_with = ["split"]
sizes.D.multiple_of = 32
args.scale.shape = "[N]"
rules.one-row = { holds = "S == 1", otherwise = "unspecified" }

[references.of-half]
when = "precision == 'half'"
function = "torch.clone"
args = ["x"]
"#;

fn contract() -> Contract {
    Contract::parse("demo.toml", CONTRACT).unwrap()
}

fn tensor(dtype: &str, shape: &[i64]) -> Value {
    json!({"dtype": dtype, "shape": shape})
}

/// A valid call in `split` and `half`, with some arguments replaced.
fn call(changes: Value) -> Case {
    let x = tensor("float16", &[1, 2, 32]);
    let mut args =
        json!({"x": x, "scale": null, "extra": null, "layout": "SND", "heads": 2, "out": x});
    args.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let mut case =
        Case::from_json(&json!({"operator": "aclnnDemo", "args": args}).to_string()).unwrap();
    contract().signature.conform(&mut case).unwrap();
    case
}

#[test]
fn a_call_is_judged_by_its_modes_and_is_unspecified_in_none() {
    use Verdict::{Invalid, Unspecified, Valid};
    let (half, int8) = (|shape| tensor("float16", shape), |shape| tensor("int8", shape));
    let (scale, narrow) = (half(&[2]), half(&[1, 2, 16]));
    for (changes, verdict, broken) in [
        (json!({}), Valid, ""),
        (json!({"layout": "SH", "x": half(&[1, 64])}), Valid, ""),
        (json!({"x": int8(&[1, 2, 32]), "scale": scale}), Valid, ""),
        (json!({"x": narrow, "out": narrow}), Valid, ""),
        (json!({"layout": "SH", "x": half(&[1, 65])}), Invalid, "x-shape"),
        (json!({"x": half(&[1, 64]), "out": half(&[64])}), Invalid, "x-shape out-shape"),
        (json!({"heads": 3}), Invalid, "heads-value"),
        (json!({"x": half(&[1, 2, 8]), "out": half(&[1, 2, 8])}), Invalid, "D-size"),
        (json!({"x": int8(&[1, 2, 16]), "scale": scale, "out": narrow}), Invalid, "D-size"),
        (json!({"x": int8(&[1, 2, 32])}), Invalid, "scale-null"),
        (
            json!({"x": int8(&[3, 2, 32]), "scale": scale, "out": half(&[3, 2, 32])}),
            Unspecified,
            "one-row",
        ),
        (json!({"layout": "NSD"}), Invalid, "axes-unlisted"),
        (json!({"x": null}), Invalid, "x-null precision-unlisted"),
        (json!({"x": tensor("float64", &[1, 2, 32])}), Invalid, "x-dtype precision-unlisted"),
        // These have wrong shapes for each described mode, which says nothing of theirs.
        (json!({"x": tensor("int4", &[5])}), Unspecified, "precision-unlisted"),
        (json!({"extra": scale, "out": scale}), Unspecified, "extra-absent"),
        (json!({"layout": "SH", "x": int8(&[5])}), Unspecified, "quantised-combination"),
    ] {
        let judgement = contract().judge(&call(changes.clone()), SOC);
        assert_eq!(
            (judgement.verdict, &*judgement.broken_ids().join(" ")),
            (verdict, broken),
            "{changes}"
        );
    }
}

#[test]
fn modes_go_by_the_soc_and_choose_the_reference() {
    let (contract, int8) = (contract(), call(json!({"x": tensor("int8", &[1, 2, 32])})));
    assert_eq!(contract.modes(), ["merged", "split", "half", "quantised"]);
    assert_eq!(contract.modes_of(&int8, SOC), ["split", "quantised"]);
    assert_eq!(contract.modes_of(&int8, Soc::Ascend950), ["split"]);
    assert!(contract.reference_for(&int8, SOC).is_none());
    assert_eq!(contract.reference_for(&call(json!({})), SOC).unwrap().function, "torch.clone");
}

#[test]
fn a_mistake_in_a_mode_is_reported_at_its_line() {
    for (from, to, place) in [
        ("format = 2", "format = 1", "7: `undescribed`: this needs `format = 2`"),
        ("axes = 161002", "axis = 161002", "8: `unlisted.axis`: no group is named `axis`; did"),
        ("S = {}", "S = {}\nT = {}", "12: `sizes.T`: no `shape`, `length` or `value` has this"),
        ("max = 8", "most = 8", "12: unknown field `most`"),
        ("N * D", "N * E", "23: `modes.merged.args.x`: unknown name `E`"),
        ("\"SND\"", "4", "27: `modes.split.pins.layout`: a `char*` cannot be pinned to 4"),
        ("pins.x = \"int8\"", "pins.x = \"int9\"", "37: `modes.quantised.pins.x`: `int9` is no"),
        ("[\"split\"]", "[\"half\"]", "38: `modes.quantised.only_with`: `half` is of the same"),
        ("modes.half", "modes.scale", "30: `modes.scale`: the name is taken"),
        (
            "pins.layout = \"SH\"",
            "let = { a = 'b', b = 'a' }",
            "1: `let.a`: it is defined by itself",
        ),
    ] {
        let error =
            Contract::parse("demo.toml", &CONTRACT.replace(from, to)).unwrap_err().to_string();
        assert!(error.starts_with(&format!("demo.toml:{place}")), "{error}");
    }
}

#[test]
fn a_contract_is_sent_in_the_oldest_format_that_says_all_of_it() {
    let (own, sent) = (contract(), Contract::parse("sent", contract().text()).unwrap());
    assert_eq!(
        (sent.format(), sent.hash(), sent.meaning_hash()),
        (2, own.hash(), own.meaning_hash())
    );
    let plain = |format: u32, shape: &str| {
        let text = format!(
            "format = {format}\noperator = 'aclnnDemo'\nsignature = ['aclTensor* x']\nargs.x.shape = '{shape}'"
        );
        Contract::parse("demo.toml", &text).unwrap()
    };
    assert_eq!((plain(2, "[1]").format(), plain(2, "[1]").text()), (1, plain(1, "[1]").text()));
    assert_eq!(plain(1, "cumsum([1])").format(), 2);
}

#[test]
fn the_meaning_hash_covers_modes_and_not_what_steers_the_search() {
    let hash = |text: &str| Contract::parse("demo.toml", text).unwrap().meaning_hash().to_owned();
    for (from, to, is_same) in [
        ("line = 7", "line = 9", true),
        ("[64]", "[128]", true),
        ("only_with", "share = 3\nonly_with", true),
        ("x = \"float16\", scale = \"absent\"", "scale = \"absent\", x = \"float16\"", true),
        ("multiple_of = 32", "multiple_of = 64", false),
        ("\"SH\"", "\"HS\"", false),
        ("only_with", "not_with", false),
        ("torch.clone", "torch.abs", false),
    ] {
        assert_eq!(hash(&CONTRACT.replace(from, to)) == hash(CONTRACT), is_same, "{to}");
    }
}

#[test]
fn a_correction_reaches_into_modes_and_keeps_the_others() {
    let own = contract();
    let correct = |was: i64| {
        let text = format!(
            "corrects = 'aclnnDemo'\nwas.modes.quantised.sizes.D.multiple_of = {was}\n\
             now.modes.quantised.sizes.D.multiple_of = 64\nnow.sizes.N.line = 3"
        );
        Correction::parse("fix.toml", &text).unwrap().apply_to_parts(&own.spec, own.extension())
    };
    let expected = CONTRACT.replace("multiple_of = 32", "multiple_of = 64");
    let expected = Contract::parse("demo.toml", &expected).unwrap();
    assert_eq!(correct(32).unwrap().meaning_hash(), expected.meaning_hash());
    assert!(
        correct(8)
            .unwrap_err()
            .to_string()
            .contains(r#"it replaces "8", but the contract has "32""#)
    );
}

#[test]
fn one_axis_past_int32_is_not_promised_but_as_many_elements_are() {
    let verdicts = [(1 << 31) - 1, 1 << 31].map(|rows| {
        let changes = json!({
            "x": tensor("float16", &[rows, 2, 16]), "layout": "SND", "heads": 2,
            "out": tensor("float16", &[rows, 2, 16]),
        });
        contract().judge(&call(changes), SOC).verdict
    });
    assert_eq!(verdicts, [Verdict::Valid, Verdict::Unspecified]);
}
