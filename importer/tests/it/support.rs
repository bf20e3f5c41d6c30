use std::fs;
use std::path::Path;

use npufuzz_contract::{Contract, Judgement};
use npufuzz_importer::{Import, import};
use npufuzz_model::{Case, Soc};
use serde_json::{Value, json};

/// The page of `aclnnDemo`; each field is put in as it is.
#[derive(Clone, Copy, Default)]
pub struct Demo<'a> {
    /// A parameter's name and its usage cell.
    pub usage: (&'a str, &'a str),
    pub note: &'a str,
    pub refusal: &'a str,
    pub program: &'a str,
}

const PARAMS: [[&str; 5]; 7] = [
    ["const aclTensor *self", "输入", "FLOAT、FLOAT16、BFLOAT16、INT32", "0-8", "√"],
    ["const aclTensor *other", "输入", "FLOAT、FLOAT16、BFLOAT16、INT32", "不超过8维", "√"],
    ["const aclTensor *indexOptional", "输入", "INT32、INT64", "1、2", "×"],
    ["int64_t dim", "输入", "INT64", "-", "-"],
    ["const aclIntArray *sizes", "输入", "INT64", "-", "-"],
    ["const char *mode", "输入", "STRING", "-", "-"],
    ["const aclTensor *out", "输出", "FLOAT、FLOAT16、BFLOAT16、INT32", "0-8", "-"],
];

impl Demo<'_> {
    pub fn text(&self) -> String {
        let row = |[declaration, direction, dtypes, ranks, strided]: [&str; 5]| {
            let name = declaration.rsplit([' ', '*']).next().unwrap();
            let usage = if name == self.usage.0 { self.usage.1 } else { "-" };
            let cells = [name, direction, "演示用。", usage, dtypes, "ND", ranks, strided];
            format!("    <tr><td>{}</td></tr>\n\n", cells.join("</td><td>"))
        };
        let (rows, declarations) =
            (PARAMS.map(row).concat(), PARAMS.map(|param| param[0]).join(", "));
        let Self { note, refusal, program, .. } = self;
        format!(
            r#"# aclnnDemo

## 产品支持情况

- <term>Ascend 950PR/Ascend 950DT</term>：支持
- <term>Atlas A2 训练系列产品/Atlas A2 推理系列产品</term>：支持
- <term>Atlas 推理系列产品</term>：不支持

## 函数原型

```cpp
aclnnStatus aclnnDemoGetWorkspaceSize({declarations}, uint64_t *workspaceSize, aclOpExecutor **executor)
```

## aclnnDemoGetWorkspaceSize

- **参数说明：**

  <table>
    <tr><th>参数名</th><th>输入/输出</th><th>描述</th><th>使用说明</th><th>数据类型</th><th>数据格式</th><th>维度(shape)</th><th>非连续Tensor</th></tr>
{rows}  </table>

  {note}

- **返回值：**

  <table>
    <tr><th>返回码</th><th>错误码</th><th>描述</th></tr>
    <tr><td>ACLNN_ERR_PARAM_NULLPTR</td><td>161001</td><td>self、other或out是空指针。</td></tr>
    <tr><td rowspan="2">ACLNN_ERR_PARAM_INVALID</td><td rowspan="2">161002</td><td>self的数据类型不在支持的范围内。</td></tr>
    <tr><td>{refusal}</td></tr>
  </table>

## 调用示例

```cpp
#include <vector>
{program}
```
"#
        )
    }

    pub fn contract(&self) -> Contract {
        let folder = folder_with(&[("demo/docs/aclnnDemo.md", &self.text())]);
        written(&imported(folder.path()), "aclnnDemo")
    }
}

pub fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

pub fn imported(folder: &Path) -> Import {
    import(&[folder.to_owned()], &[]).unwrap()
}

/// The contract as the farm would load it from the file.
pub fn written(import: &Import, operator: &str) -> Contract {
    let out = tempfile::tempdir().unwrap();
    import.write(out.path()).unwrap();
    let text = fs::read_to_string(out.path().join(format!("{operator}.toml"))).unwrap();
    Contract::parse(operator, &text).unwrap()
}

pub fn tensor(dtype: &str, shape: &[i64]) -> Value {
    json!({"dtype": dtype, "shape": shape})
}

pub fn case(operator: &str, args: Value) -> Case {
    Case::from_json(&json!({"operator": operator, "args": args}).to_string()).unwrap()
}

/// Judges a plain call of `aclnnDemo` with some arguments replaced.
pub fn judge(contract: &Contract, changes: &Value, soc: Soc) -> Judgement {
    let plain = tensor("float32", &[2, 4]);
    let mut args = json!({
        "self": plain, "other": plain, "indexOptional": null, "dim": 1, "sizes": [1, 2], "mode": "sum", "out": plain
    });
    args.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let mut case = case("aclnnDemo", args);
    contract.signature.conform(&mut case).unwrap();
    contract.judge(&case, soc)
}
