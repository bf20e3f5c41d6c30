//! One page in two releases: the ids of its rules, and a release that comes without examples.

use npufuzz_contract::Spec;
use npufuzz_corpus::Corpus;
use npufuzz_importer::{Import, import_after};

use crate::support::{Demo, folder_with, imported};

const FIRST: &str = "- self的第0维等于other的第0维。\n";
const SECOND: &str = "- self的元素个数不超过100。\n";
const THIRD: &str = "- other的元素个数不超过64。\n";
const CHANGED: &str = "- other的元素个数不超过32。\n";

fn first_import(page: Demo<'_>) -> Import {
    imported(folder_with(&[("aclnnDemo.md", &page.text())]).path())
}

fn next_import(earlier: &Import, page: Demo<'_>) -> Spec {
    let (out, pages) = (folder_with(&[]), folder_with(&[("aclnnDemo.md", &page.text())]));
    earlier.write(out.path()).unwrap();
    let earlier = Corpus::load(&[out.path().into()]).unwrap();
    import_after(&earlier, &[pages.path().into()], &[]).unwrap().contracts["aclnnDemo"].clone()
}

fn with_note(note: &str) -> Demo<'_> {
    Demo { note, ..Demo::default() }
}

/// Each id with its test, in the order of the ids.
fn rules(spec: &Spec) -> Vec<(String, String)> {
    let rules = spec.rules.iter().map(|(id, rule)| (id.clone(), rule.holds.text().to_owned()));
    let mut rules = Vec::from_iter(rules);
    rules.sort();
    rules
}

#[test]
fn an_id_comes_from_its_rule_whatever_else_the_page_says() {
    let of =
        |notes: &[&str]| rules(&first_import(with_note(&notes.concat())).contracts["aclnnDemo"]);
    let before = of(&[SECOND, THIRD]);
    assert_eq!(before.len(), 2);
    assert!(before[0].0.starts_with("other-numel-"), "{before:?}");
    assert_eq!(of(&[THIRD, SECOND]), before);
    let more = of(&[FIRST, CHANGED, SECOND, THIRD]);
    assert!(more.len() > 2 && before.iter().all(|rule| more.contains(rule)), "{more:?}");
    assert_ne!(of(&[CHANGED])[0].0, before[0].0);
}

#[test]
fn an_ordinal_id_stays_with_its_rule_and_goes_to_no_other() {
    let mut earlier = first_import(with_note(&[SECOND, THIRD].concat()));
    let spec = earlier.contracts.get_mut("aclnnDemo").unwrap();
    let numbered = std::mem::take(&mut spec.rules).into_values().zip(1..);
    spec.rules = numbered.map(|(rule, number)| (format!("other-rule-{number}"), rule)).collect();
    let before = rules(spec);
    let after = |notes: &[&str]| rules(&next_import(&earlier, with_note(&notes.concat())));
    assert_eq!(after(&[THIRD, SECOND]), before);
    let inserted = after(&[CHANGED, SECOND, THIRD]);
    assert!(inserted.len() == 3 && before.iter().all(|rule| inserted.contains(rule)));
    let changed = after(&[SECOND, CHANGED]);
    assert!(changed.len() == 2 && changed.contains(&before[0]), "{changed:?}");
    assert!(changed.iter().all(|(id, _)| *id != before[1].0), "{changed:?}");

    // The ids of a user's last import are in that user's store.
    let out = folder_with(&[]);
    earlier.write(out.path()).unwrap();
    first_import(with_note(&[CHANGED, THIRD, SECOND].concat()))
        .write_carrying(out.path(), &[])
        .unwrap();
    let carried = Corpus::load(&[out.path().into()]).unwrap().contract("aclnnDemo").unwrap();
    assert_eq!(rules(&carried.spec), inserted);
}

#[test]
fn a_missing_example_changes_no_fact_and_outweighs_no_new_rule() {
    let page = |note| Demo { note, program: crate::examples::PROGRAM, ..Demo::default() };
    // The example breaks this rule, so the first import drops it.
    let broken = "- self的元素个数不超过1。\n";
    let earlier = first_import(page(broken));
    let spec = &earlier.contracts["aclnnDemo"];
    assert!(spec.example.is_some() && spec.rules.is_empty());
    assert_eq!(&next_import(&earlier, with_note(broken)), spec);

    let stricter = next_import(&first_import(page("")), with_note(broken));
    assert_eq!((stricter.rules.len(), stricter.example), (1, None));
}
