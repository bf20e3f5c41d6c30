use npufuzz_model::{Arg, Format};
use serde_json::json;

use crate::support::{Demo, case};

pub const PROGRAM: &str = r#"
#define ROWS 2
template <typename T>
int Make(const std::vector<T>& data, const std::vector<int64_t>& shape, aclDataType type, aclTensor** made) {
  void* memory = nullptr;
  CHECK_RET(aclrtMalloc(&memory, 64, ACL_MEM_MALLOC_HUGE_FIRST) == ACL_SUCCESS, return 1);
  aclrtMemcpy(memory, 64, data.data(), 64, ACL_MEMCPY_HOST_TO_DEVICE);
  *made = aclCreateTensor(shape.data(), shape.size(), type, nullptr, 0, aclFormat::ACL_FORMAT_ND, shape.data(), shape.size(), memory);
  return 0;
}
int main() {
  const int64_t columns = (ROWS + 1) * 2 - 3;  // three
  std::vector<int64_t> shape{ROWS, columns}, picks(3);
  for (size_t at = 0; at < picks.size(); ++at) picks[at] = 2 - at;
  aclTensor *a, *b, *index, *result;
  Make<float>({-1.0f, 0.5f, 4.0f, 0, 0, 0}, shape, ACL_FLOAT, &a);
  Make(std::vector<uint16_t>(6, 0x3c00), shape, aclDataType::ACL_FLOAT16, &b);
  Make(picks, {3}, ACL_INT64, &index);
  Make(std::vector<float>(6, 7), shape, ACL_FLOAT, &result);
  int64_t sizes[] = {4, 5};
  char mode[4] = {'m', 'a', 'x'};
  auto ret = aclnnDemoGetWorkspaceSize(a, b, index, columns > 2 ? -1 : 0, aclCreateIntArray(sizes, 2), mode, result, &bytes, &executor);
}"#;

#[test]
fn the_program_gives_the_known_good_call() {
    let expected = json!({
        "self": {"dtype": "float32", "shape": [2, 3], "range": [-1.0, 4.0]},
        "other": {"dtype": "float16", "shape": [2, 3]},
        "indexOptional": {"dtype": "int64", "shape": [3], "values": [2, 1, 0]},
        "dim": -1, "sizes": [4, 5], "mode": "max",
        "out": {"dtype": "float32", "shape": [2, 3]},
    });
    for program in [PROGRAM, &PROGRAM.replace("(sizes, 2)", "(&(sizes[0]), 2)")] {
        let contract = Demo { program, ..Demo::default() }.contract();
        assert_eq!(contract.example(), Some(&case("aclnnDemo", expected.clone())));
    }
}

#[test]
fn a_rule_that_the_example_breaks_is_unread() {
    let page = Demo {
        usage: ("other", "数据类型与self一致，shape与self一致。"),
        program: PROGRAM,
        ..Demo::default()
    };
    let spec = page.contract().spec;
    let other = &spec.args["other"];
    assert!(other.dtype.is_none() && other.shape.is_some());
    assert_eq!(spec.unread, [other.line.unwrap()]);
}

#[test]
fn a_program_that_cannot_be_followed_gives_no_call() {
    let endless = "void Spin() { while (true) { Spin(); Spin(); } }\nint main() { Spin();";
    for program in [
        PROGRAM.replace("(ROWS + 1)", "ReadFromFile()"),
        PROGRAM.replace("(ROWS + 1)", &format!("{}1{}", "(".repeat(5000), ")".repeat(5000))),
        PROGRAM.replace("(ROWS + 1)", &"- ".repeat(5000)),
        PROGRAM.replace("int main() {", endless),
    ] {
        assert_eq!(Demo { program: &program, ..Demo::default() }.contract().example(), None);
    }
}

#[test]
fn a_string_is_followed_however_it_is_copied() {
    for filled in [
        r#"char mode[4]; memcpy(mode, "max", 4);"#,
        r#"const char word[] = "max"; char mode[8]; memcpy_s(mode, sizeof(mode), word, strlen(word));"#,
        r#"std::string word = "max"; char mode[4] = {0}; for (int i = 0; i < 3; i++) mode[i] = word[i];"#,
    ] {
        let program = PROGRAM.replace("char mode[4] = {'m', 'a', 'x'};", filled);
        let contract = Demo { program: &program, ..Demo::default() }.contract();
        assert_eq!(contract.example().unwrap().args["mode"], Arg::Text("max".into()), "{filled}");
    }
}

#[test]
fn a_tensor_is_followed_through_pointers_and_conversions() {
    let made = "Make(std::vector<uint16_t>(6, 0x3c00), shape, aclDataType::ACL_FLOAT16, &b);";
    let program = PROGRAM.replace(
        made,
        "aclTensor* all[2]; Make(std::vector<float>(6, 1), shape, ACL_FLOAT16, all + 1); b = all[1];
        aclnnTransMatmulWeightGetWorkspaceSize(all[1], &bytes, &executor);",
    );
    let contract = Demo { program: &program, ..Demo::default() }.contract();
    let weight = contract.example().unwrap().args["other"].as_tensor().unwrap();
    assert_eq!((weight.format, &weight.shape[..]), (Format::FractalNz, &[2, 3][..]));
}
