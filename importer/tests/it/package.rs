use std::fs;

use npufuzz_contract::{Origin, Verdict};
use npufuzz_importer::import;
use npufuzz_model::{Case, Soc};
use serde_json::json;

use crate::support::{case, folder_with, tensor, written};

const HEADER: &str = "__attribute__((visibility(\"default\")))
aclnnStatus aclnnMyScaleGetWorkspaceSize(const aclTensor *x, const aclTensor *scaleFactor, const aclTensor *biasOptional,
    double epsilon, const aclTensor *out, uint64_t *workspaceSize, aclOpExecutor **executor);";

fn package() -> tempfile::TempDir {
    let operand = |name, dtype, presence| json!({"name": name, "dtype": dtype, "format": "ND,ND", "paramType": presence});
    let info = json!({"MyScale": {
        "input0": operand("x", "float16,float", "required"),
        "input1": operand("scale_factor", "float,int32", "required"),
        "input2": operand("bias", "float,float", "optional"),
        "output0": operand("y", "float16,float", "required"),
        "attr": {"list": "epsilon"},
    }});
    folder_with(&[
        ("op_api/include/aclnn_my_scale.h", HEADER),
        ("op_impl/ai_core/tbe/config/ascend910b/aic-ascend910b-ops-info.json", &info.to_string()),
    ])
}

fn call([x, scale, out]: [&str; 3]) -> Case {
    let (x, scale, out) = (tensor(x, &[2, 8]), tensor(scale, &[8]), tensor(out, &[2, 8]));
    case(
        "aclnnMyScale",
        json!({"x": x, "scaleFactor": scale, "biasOptional": null, "epsilon": 0.5, "out": out}),
    )
}

#[test]
fn a_package_and_one_case_give_a_contract() {
    let (folder, working) = (package(), call(["float16", "float32", "float16"]));
    let contract = written(
        &import(&[folder.path().into()], std::slice::from_ref(&working)).unwrap(),
        "aclnnMyScale",
    );
    assert_eq!((contract.spec.origin, contract.example()), (Origin::Package, Some(&working)));
    assert_eq!(contract.spec.outputs, ["out"]);
    let judged = |dtypes| contract.judge(&call(dtypes), Soc::Ascend910B);
    assert!(judged(["float32", "int32", "float32"]).fits);
    assert_eq!(judged(["float32", "float32", "float32"]).verdict, Verdict::Invalid);
    assert_eq!(judged(["float16", "float32", "float32"]).broken_ids(), ["out-dtype-match"]);
}

#[test]
fn a_case_that_does_not_fit_is_an_error() {
    let error =
        import(&[package().path().into()], &[case("aclnnMyScale", json!({"z": 1}))]).unwrap_err();
    assert!(error.to_string().contains("argument `z`"), "{error}");
}

#[test]
fn an_edited_contract_is_not_overwritten() {
    let (import, out) =
        (import(&[package().path().into()], &[]).unwrap(), tempfile::tempdir().unwrap());
    import.write(out.path()).unwrap();
    import.write(out.path()).unwrap();
    let path = out.path().join("aclnnMyScale.toml");
    fs::write(&path, "edited").unwrap();
    assert!(import.write(out.path()).is_err());
    assert_eq!(fs::read_to_string(&path).unwrap(), "edited");
}
