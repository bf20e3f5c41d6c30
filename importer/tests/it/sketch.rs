//! A page that is sketched by a few cells, and calls that are written by position.

use npufuzz_contract::{Contract, Verdict};
use npufuzz_model::Soc;
use serde_json::{Map, Value, json};

use crate::support::{case, folder_with, imported, tensor, written};

/// A parameter's declaration, usage cell and rank cell. Those named `out…` are outputs.
pub type Param<'a> = (&'a str, &'a str, &'a str);

pub const X: Param<'static> = ("aclTensor *self", "-", "0-8");

pub fn contract(operator: &str, params: &[Param<'_>], refusals: &[&str], note: &str) -> Contract {
    let row = |&(declaration, usage, ranks): &Param<'_>| {
        let name = declaration.rsplit([' ', '*']).next().unwrap();
        let direction = if name.starts_with("out") { "输出" } else { "输入" };
        let cells = [name, direction, "-", usage, "FLOAT、FLOAT16、INT8", ranks];
        format!("<tr><td>{}</td></tr>\n", cells.join("</td><td>"))
    };
    let refusal = |(text, code): (&&str, i32)| {
        format!("<tr><td>ACLNN_ERR</td><td>{code}</td><td>{text}</td></tr>\n")
    };
    let declarations: Vec<_> = params.iter().map(|param| param.0).collect();
    let page = format!(
        "## 函数原型\n\n```cpp\naclnnStatus {operator}GetWorkspaceSize({}, uint64_t *workspaceSize, \
         aclOpExecutor **executor)\n```\n\n## {operator}GetWorkspaceSize\n\n<table>\n<tr><th>参数名</th>\
         <th>输入/输出</th><th>描述</th><th>使用说明</th><th>数据类型</th><th>维度</th></tr>\n{}</table>\n\n\
         <table>\n{}</table>\n\n## 约束说明\n\n{note}\n",
        declarations.join(", "),
        params.iter().map(row).collect::<String>(),
        refusals.iter().zip(161_002..).map(refusal).collect::<String>(),
    );
    let folder = folder_with(&[(&format!("{operator}.md"), &page)]);
    written(&imported(folder.path()), operator)
}

/// `values` are by position. For a tensor, an array is its shape and a string its dtype.
pub fn judged(contract: &Contract, values: &Value) -> npufuzz_contract::Judgement {
    let params = contract.signature.params.iter().zip(values.as_array().unwrap());
    let args = params.map(|(param, value)| {
        let value = match (param.ctype == npufuzz_model::CType::Tensor, value) {
            (true, Value::Array(_)) => json!({"dtype": "float32", "shape": value}),
            (true, Value::String(dtype)) => tensor(dtype, &[2]),
            _ => value.clone(),
        };
        (param.name.clone(), value)
    });
    let mut case = case(&contract.signature.operator, args.collect::<Map<_, _>>().into());
    contract.signature.conform(&mut case).unwrap();
    contract.judge(&case, Soc::Ascend910B)
}

/// Both are JSON lists of calls.
pub fn expect(contract: &Contract, allowed: &str, refused: &str) {
    for (calls, is_invalid) in [(allowed, false), (refused, true)] {
        for call in serde_json::from_str::<Vec<Value>>(&format!("[{calls}]")).unwrap() {
            let found = judged(contract, &call);
            let spec = &contract.spec;
            assert_eq!(found.verdict == Verdict::Invalid, is_invalid, "{call}\n{spec:?}");
        }
    }
}

pub fn demo(params: &[Param<'_>], refusals: &[&str]) -> Contract {
    contract("aclnnDemo", params, refusals, "")
}
