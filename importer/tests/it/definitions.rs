use npufuzz_contract::{Contract, Verdict};
use npufuzz_importer::{Import, import};
use npufuzz_model::{Case, Dtype, Soc};
use serde_json::{Value, json};

use crate::support::{Demo, case, folder_with, imported, tensor, written};

const PATH: &str = "blend/op_host/blend_def.cpp";
const BLEND: &str = r#"
namespace ops {
static const std::vector<ge::DataType> halves = {ge::DT_FLOAT16, ge::DT_BF16, ge::DT_BF16};
constexpr uint32_t SECOND = 2;
class Blend : public OpDef {
public:
    explicit Blend(const char* name) : OpDef(name) {
        std::vector<ge::Format> plain{ge::FORMAT_ND, ge::FORMAT_ND, ge::FORMAT_ND};
        this->Input("x").ParamType(REQUIRED).DataType(halves).Format(plain).AutoContiguous();
        this->Input("mix_weight").DataType({ge::DT_FLOAT16, ge::DT_BF16, ge::DT_INT8})
            .Format({ge::FORMAT_ND, ge::FORMAT_ND, ge::FORMAT_FRACTAL_NZ});
        this->Input("bias").ParamType(OPTIONAL).DataType({ge::DT_FLOAT16, ge::DT_FLOAT, ge::DT_FLOAT});
        this->Input("parts").ParamType(DYNAMIC).DataTypeList({ge::DT_INT32, ge::DT_INT64});
        this->Input("starts").ParamType(OPTIONAL).ValueDepend(OPTIONAL).DataTypeList({ge::DT_INT64});
        this->Input("state").DataType(halves);
        this->Output("y").ParamType(REQUIRED).Follow("x");
        this->Output("state").DataType(halves);
        this->Attr("layout").AttrType(OPTIONAL).String("rows");
        this->Attr("gain").AttrType(REQUIRED).Float();
        this->Attr("round_up").AttrType(OPTIONAL).Version(SECOND).Bool(false);
        this->AICore().AddConfig("ascend910b");
        OpAICoreConfig wide;
        wide.DynamicShapeSupportFlag(true);
        wide.Input("bias").ParamType(OPTIONAL).DataType({ge::DT_FLOAT, ge::DT_FLOAT, ge::DT_FLOAT});
        this->AICore().AddConfig("ascend950", wide);
    }
};
OP_ADD(Blend);
}"#;

fn of_files(files: &[(&str, &str)]) -> Import {
    imported(folder_with(files).path())
}

fn reasons(import: &Import) -> Vec<&str> {
    import.skipped.iter().map(|skipped| skipped.reason.as_str()).collect()
}

fn call(changes: &Value) -> Case {
    let half = tensor("float16", &[2, 16]);
    let mut args = json!({
        "x": half, "mixWeight": half, "biasOptional": null, "parts": [tensor("int64", &[3])],
        "startsOptional": [0, 2], "stateRef": half, "layoutOptional": "rows", "gain": 0.5, "yOut": half,
    });
    args.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    case("aclnnBlend", args)
}

fn verdict(contract: &Contract, changes: &Value, soc: Soc) -> Result<(), Verdict> {
    let mut case = call(changes);
    contract.signature.conform(&mut case).unwrap();
    let judgement = contract.judge(&case, soc);
    if judgement.fits { Ok(()) } else { Err(judgement.verdict) }
}

#[test]
fn a_definition_gives_the_generated_signature_of_each_version() {
    let saved = format!("\u{feff}{}", BLEND.replace('\n', "\r\n"));
    let import = of_files(&[(PATH, &saved)]);
    assert_eq!(reasons(&import), [""; 0]);
    let spec = written(&import, "aclnnBlend").spec;
    let mut signature = vec![
        "const aclTensor* x",
        "const aclTensor* mixWeight",
        "const aclTensor* biasOptional",
        "const aclTensorList* parts",
        "const aclIntArray* startsOptional",
        "aclTensor* stateRef",
        "char* layoutOptional",
        "double gain",
        "const aclTensor* yOut",
    ];
    assert_eq!(spec.signature, signature);
    assert_eq!((spec.outputs, spec.in_place), (vec!["yOut".into()], vec!["stateRef".into()]));
    assert_eq!(Vec::from_iter(spec.socs), [(Soc::Ascend910B, true), (Soc::Ascend950, true)]);
    signature.insert(8, "bool roundUp");
    assert_eq!(import.contracts["aclnnBlendV2"].signature, signature);
}

#[test]
fn dtypes_and_formats_go_together_by_column() {
    let contract = written(&of_files(&[(PATH, BLEND)]), "aclnnBlend");
    let brain = tensor("bfloat16", &[2, 16]);
    let weighted = |format| {
        let weight = json!({"dtype": "int8", "shape": [2, 16], "format": format});
        json!({"x": brain, "stateRef": brain, "yOut": brain, "mixWeight": weight})
    };
    let wide_bias = json!({"biasOptional": tensor("float32", &[16])});
    for (changes, soc, expected) in [
        (json!({}), Soc::Ascend910B, Ok(())),
        (json!({"parts": [tensor("int32", &[3])]}), Soc::Ascend910B, Ok(())),
        (weighted("FRACTAL_NZ"), Soc::Ascend910B, Ok(())),
        (weighted("ND"), Soc::Ascend910B, Err(Verdict::Invalid)),
        (json!({"mixWeight": brain}), Soc::Ascend910B, Err(Verdict::Invalid)),
        (json!({"yOut": brain}), Soc::Ascend910B, Err(Verdict::Invalid)),
        (wide_bias.clone(), Soc::Ascend910B, Err(Verdict::Invalid)),
        (wide_bias, Soc::Ascend950, Ok(())),
    ] {
        assert_eq!(verdict(&contract, &changes, soc), expected, "{changes} on {soc}");
    }
}

#[test]
fn a_case_becomes_the_known_good_call() {
    let folder = folder_with(&[(PATH, BLEND)]);
    let import = import(&[folder.path().into()], &[call(&json!({}))]).unwrap();
    assert_eq!(
        written(&import, "aclnnBlend").example().unwrap().args["gain"],
        call(&json!({})).args["gain"]
    );
}

#[test]
fn a_header_written_by_hand_gives_the_signature() {
    let header = "aclnnStatus aclnnMixGetWorkspaceSize(const aclTensor* x, const aclTensor* extra,
        const aclTensor* y, uint64_t* workspaceSize, aclOpExecutor** executor);";
    let import = of_files(&[(PATH, BLEND), ("blend/op_host/op_api/aclnn_mix.h", header)]);
    assert_eq!(Vec::from_iter(import.contracts.keys()), ["aclnnMix"]);
    assert_eq!(reasons(&import), ["a part of aclnnMix: no input or output is named like `extra`"]);
    let (contract, wide) = (written(&import, "aclnnMix"), tensor("float32", &[2]));
    assert_eq!(contract.spec.outputs, ["y"]);
    let judgement = contract
        .judge(&case("aclnnMix", json!({"x": wide, "extra": wide, "y": wide})), Soc::Ascend910B);
    assert_eq!((judgement.fits, judgement.verdict), (false, Verdict::Unspecified));
}

#[test]
fn a_definition_fills_only_the_gaps_of_a_page() {
    let page = Demo {
        note: "<table><tr><th>甲</th></tr><tr><td>乙</td></tr></table>",
        ..Demo::default()
    };
    let definition = r#"class Demo : public OpDef { Demo(const char* name) : OpDef(name) {
        Input("self").DataTypeList({ge::DT_INT8}); Input("index").DataTypeList({ge::DT_INT16}); } };"#;
    let page = page.text().replace("INT32、INT64", "-");
    let import =
        of_files(&[("demo/docs/aclnnDemo.md", &page), ("demo/op_host/demo_def.cpp", definition)]);
    let args = &import.contracts["aclnnDemo"].args;
    assert_eq!(args["indexOptional"].dtypes, Some(vec![Dtype::Int16]));
    assert!(!args["self"].dtypes.as_ref().unwrap().contains(&Dtype::Int8));
    let line = 1 + page.lines().position(|line| line.contains('甲')).unwrap();
    assert_eq!(
        reasons(&import),
        [format!("a part of aclnnDemo: the table at line {line} is not understood")]
    );
}

#[test]
fn what_is_not_understood_is_named() {
    let said = |files: &[(&str, &str)], expected: &str| {
        let import = of_files(files);
        assert!(
            reasons(&import).iter().any(|reason| reason.contains(expected)),
            "{:?}",
            reasons(&import)
        );
    };
    for (old, new, expected) in [
        ("DataType(halves).Format", "DataType(Computed(3)).Format", "`DataType` of `x`"),
        ("ge::DT_INT8", "ge::DT_QINT8", "`DataType` of `mix_weight`"),
        (", ge::DT_INT8", "", "differ in length"),
        (".Float()", ".ListListInt()", "aclnnBlend: `gain` has no type"),
        ("OpAICoreConfig wide;", "AddMore(this);", "the call of `AddMore`"),
        ("OpAICoreConfig wide;", "for (auto n : all) { Input(n); }", "a loop"),
        (r#"Input("state")"#, "Input(NameOf(1))", "the call of `Input`"),
        ("public OpDef", "public Other", "no class"),
    ] {
        said(&[(PATH, &BLEND.replace(old, new))], expected);
    }
    said(
        &[(PATH, BLEND), ("blend/op_host/CMakeLists.txt", "add(ACLNNTYPE aclnn_exclude)")],
        "no public first phase",
    );
    said(&[(PATH, BLEND), ("copy/op_host/blend_def.cpp", BLEND)], "defines it too");
    let header = "aclnnStatus aclnnLoneGetWorkspaceSize(const aclTensor* x, uint64_t* size, aclOpExecutor** executor);";
    said(&[(PATH, BLEND), ("aclnn_lone.h", header)], "aclnnLone: it has no page");
}

#[test]
fn the_vendors_own_definitions_are_left_alone() {
    let import = of_files(&[(&format!("ops-nn/{PATH}"), BLEND)]);
    assert!(import.contracts.is_empty() && import.skipped.is_empty());
}
