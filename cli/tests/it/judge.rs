use std::fs;

use crate::support::npufuzz;

#[test]
fn each_line_gets_a_verdict_or_an_error_and_the_rest_go_on() {
    let case = |operator: &str, rows: u8| {
        format!(
            r#"{{"operator":"{operator}","args":{{"self":{{"dtype":"float32","shape":[3,2]}},"repeats":[0,4],"out":{{"dtype":"float32","shape":[{rows},8]}}}}}}"#
        )
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &file,
        [case("aclnnRepeat", 4), "{".into(), case("aclnnRepaet", 0), case("aclnnRepeat", 0)]
            .join("\n"),
    )
    .unwrap();
    let flags =
        ["judge", "--soc", "910b", "--json", "--expr", "'out-shape' in broken && 0 in repeats"];
    let output = npufuzz(&flags).arg(file.path()).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let lines: Vec<_> = text.lines().collect();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(lines[0], r#"{"verdict":"invalid","broken":["out-shape"],"holds":true}"#);
    assert!(lines[1].starts_with(r#"{"error":"#) && lines[1].contains(":2: "), "{text}");
    assert!(lines[2].contains(":3: ") && lines[2].contains("aclnnRepeat"), "{text}");
    assert_eq!(lines[3], r#"{"verdict":"valid","broken":[],"holds":false}"#);
}

#[test]
fn a_broken_expression_is_wrong_usage() {
    let output = npufuzz(&["judge", "-", "--soc", "950", "--expr", "self.shap"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("did you mean `shape`?"));
}
