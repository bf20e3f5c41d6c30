use std::path::Path;
use std::process::Command;

use npufuzz_contract::Contract;

use crate::support::imported;

#[test]
#[ignore = "needs ../shared/vendor-pages.tar.xz and tar"]
fn the_vendors_pages_import_repeatably_without_their_examples() {
    let archive = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/vendor-pages.tar.xz");
    let (pages, out) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let unpacked = Command::new("tar").arg("-xf").arg(archive).arg("-C").arg(pages.path()).status();
    assert!(unpacked.unwrap().success());
    let import = imported(pages.path());
    assert!(import.contracts.len() >= 930, "{}", import.contracts.len());
    assert!(import.contracts == imported(pages.path()).contracts);
    import.write(out.path()).unwrap();
    for (operator, spec) in &import.contracts {
        let text = std::fs::read_to_string(out.path().join(format!("{operator}.toml"))).unwrap();
        assert!(text.is_ascii(), "{operator} holds words of its page");
        assert_eq!(&Contract::parse(operator, &text).unwrap().spec, spec);
    }
}
