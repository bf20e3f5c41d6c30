//! The manual's table of excuses is the code's.

use std::fs;
use std::path::Path;

use npufuzz_policy::{Effect, Excuse};

const REFRESH: &str = "NPUFUZZ_REFRESH";

fn table(effect: Effect) -> String {
    let header = match effect {
        Effect::Drop => "| Drop | When |\n|---|---|\n",
        Effect::Suspect => "| Suspect | When | Lifted by a call that |\n|---|---|---|\n",
        Effect::Habit => "| Habit | Operators |\n|---|---|\n",
    };
    let rows = Excuse::ALL.iter().filter(|excuse| excuse.effect == effect).map(|excuse| {
        let control = match (effect, excuse.control) {
            (_, Some(control)) => format!(" {} |", control.summary()),
            (Effect::Suspect, None) => " |".to_owned(),
            _ => String::new(),
        };
        format!("| `{}` | {} |{control}\n", excuse.id, excuse.summary)
    });
    header.to_owned() + &String::from_iter(rows)
}

#[test]
fn the_manual_has_every_row() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/excuses.md");
    let manual = fs::read_to_string(&file).unwrap();
    let mut wanted = manual.clone();
    for table in Effect::ALL.iter().map(|effect| table(*effect)) {
        let start = wanted.find(table.lines().next().unwrap()).unwrap();
        let length = wanted[start..].find("\n\n").unwrap() + 1;
        wanted.replace_range(start..start + length, &table);
    }
    if std::env::var_os(REFRESH).is_some() {
        return fs::write(file, wanted).unwrap();
    }
    assert!(manual == wanted, "docs/excuses.md is out of date; set {REFRESH}=1 to rewrite it");
}
