//! Rewrites of canonical text in which one part of a passage explains another.

use regex::Captures;

use super::phrase;
use crate::pattern;

pub fn tidied(text: String) -> String {
    let steps = [with_rank_spelt_out, without_open_letter, with_other_dtypes, without_glosses];
    steps.into_iter().fold(text, |text, step| step(text))
}

/// In "`[-n, n)`, where n is the rank of x", the word gives way to what it stands for.
fn with_rank_spelt_out(text: String) -> String {
    let definition = phrase!(r"[,(。](?:其中)?([A-Za-z_]+)(?:为|指|表示)(<P>维度)(?:\)|$|([,。]))");
    let Some(found) = definition.captures(&text) else { return text };
    let spell =
        |word: &Captures<'_>| if word[0] == found[1] { &found[2] } else { &word[0] }.to_owned();
    pattern!("[A-Za-z_]+").replace_all(&definition.replace(&text, "$3"), spell).into_owned()
}

/// In "`(t,)`, where t is 1 or n", the letter is no size that tensors share.
fn without_open_letter(text: String) -> String {
    let Some(found) = pattern!("(?-u:\\b)([a-z])为1或").captures(&text) else { return text };
    text.replace(&format!("({},)", &found[1]), "(ANY)")
}

/// "For other dtypes" are those that the only earlier case leaves.
fn with_other_dtypes(text: String) -> String {
    let cases = phrase!("^([^时]*?当?((?:<P>)?)类型为(<D>+)时[^时]*[。;])其他类型时");
    cases.replace(&text, "$1${2}类型不为${3}时").into_owned()
}

/// "Supports 0: this, 1: that" is a list of numbers.
fn without_glosses(text: String) -> String {
    let listed = pattern!("支持((?:[0-9]:[^,。、]+,)+[0-9]:[^,。、]+)($|。)");
    let numbers = |found: &Captures<'_>| {
        let numbers: Vec<_> = found[1].split(',').map(|entry| &entry[..1]).collect();
        format!("支持{}{}", numbers.join("、"), &found[2])
    };
    listed.replace(&text, numbers).into_owned()
}
