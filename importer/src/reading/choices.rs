//! The values that a page names for a string or a mode, wherever and however it does so.
//!
//! The sentences around them are not understood, so these are values to try, and no limit.

use indexmap::IndexSet;
use npufuzz_model::{Arg, CType, Dtype, Param};

use super::wording::Names;
use crate::page::{Column, Row, Section};
use crate::pattern;

/// Numbers or words in a row, such as `0、1或2` and `"BSH"/"TND"`.
const RUN: &str =
    r#"["“]?-?(?-u:\w)+["”]?(?:\s*(?:[、/,，]|或者?|和|及)\s*["“]?-?(?-u:\w)+["”]?)*"#;
const NUMBERS: &str = r"-?[0-9]+(?:\s*(?:[、/,，]|或者?|和)\s*-?[0-9]+)*";

/// In the order of the page. `position` is that of `param` in the signature.
pub fn named_choices(
    (position, param): (usize, &Param),
    row: Option<&Row>,
    section: &Section,
    names: &Names,
) -> Vec<Arg> {
    let is_text = param.ctype == CType::Text;
    if !has_choices(param) {
        return Vec::new();
    }
    let is_own = |word: &str| names.position(word) == Some(position);
    let cells = row.iter().flat_map(|row| &row.cells);
    let own = cells.filter(|(column, _)| matches!(column, Column::Description | Column::Usage));
    let is_title = |text: &String| {
        pattern!(r"^((?-u:\w)+)\s*(?:[:：]|$)")
            .captures(text)
            .is_some_and(|found| is_own(&found[1]))
    };
    let titled =
        section.notes.iter().filter(|note| is_title(note.headings.last().unwrap_or(&note.text)));
    let own = own.map(|(_, passage)| passage).chain(titled);
    let has_rest =
        own.clone().any(|passage| pattern!("其[他它余]值?(表示|代表)").is_match(&passage.text));
    let mut runs: Vec<String> = Vec::new();
    for clause in own.flat_map(|passage| affirmed_clauses(&passage.text)) {
        let is_of_other = |start: usize| {
            let before =
                pattern!(r"((?-u:\w)+)\s*[^\x00-\x7f]{0,4}\s*$").captures(&clause[..start]);
            before.is_some_and(|found| !is_own(&found[1]) && names.position(&found[1]).is_some())
        };
        let found = if is_text { own_words(clause) } else { own_numbers(clause) };
        runs.extend(
            found.iter().filter(|run| !is_of_other(run.start())).map(|run| run.as_str().into()),
        );
    }
    let rows = section.rows.iter().flat_map(|row| &row.cells).map(|(_, passage)| passage);
    for clause in rows.chain(&section.notes).flat_map(|passage| affirmed_clauses(&passage.text)) {
        let settings = pattern!(&format!(
            r"((?-u:\w)+)\s*(?:参数)?(?:当前|目前)?[仅只]?(?:(?:取值|配置|设置)?[为是]|==?|等于|支持|传入?|取值?)[:：]?\s*({RUN})"
        ));
        let set = settings.captures_iter(clause).filter(|found| is_own(&found[1]));
        runs.extend(set.map(|found| found[2].to_owned()));
    }
    runs.extend(
        section.settings.iter().filter(|(title, _)| is_own(title)).map(|(_, cell)| cell.clone()),
    );
    let words = runs.iter().flat_map(|run| {
        // `mode=1，other=2` goes on with another parameter.
        let words = pattern!(r"-?(?-u:\w)+").find_iter(run).map(|word| word.as_str());
        words.take_while(|word| run.starts_with(['"', '“']) || names.position(word).is_none())
    });
    let choice = |word: &str| match word.parse::<i128>() {
        Ok(number) => (!is_text && (-1..100).contains(&number)).then_some(Arg::Int(number)),
        Err(_) => (is_text && is_choice(word, param)).then(|| Arg::Text(word.into())),
    };
    let mut choices: Vec<_> =
        words.collect::<IndexSet<_>>().into_iter().filter_map(choice).collect();
    // "Any other value means…" is one more mode.
    let numbers = choices
        .iter()
        .filter_map(|choice| if let Arg::Int(number) = choice { Some(*number) } else { None });
    choices.extend(numbers.max().filter(|_| has_rest).map(|last| Arg::Int(last + 1)));
    choices
}

/// A string that names a group of devices is free, and so is a number that is no mode.
fn has_choices(param: &Param) -> bool {
    let is_mode = pattern!(r"(?i)(mode|[^d]type|flag|precise|splititem)(optional)?$");
    match param.ctype {
        CType::Text => !pattern!("^(group|hcom)").is_match(&param.name),
        CType::Int64 | CType::Int32 | CType::Int8 => is_mode.is_match(&param.name),
        _ => false,
    }
}

fn affirmed_clauses(text: &str) -> impl Iterator<Item = &str> {
    let clauses = text.split(['。', '；', ';']);
    clauses.map(|clause| {
        &clause[..pattern!("不支持|不能|不可|不允许")
            .find(clause)
            .map_or(clause.len(), |denial| denial.start())]
    })
}

/// Quoted words, and those that follow "supports" or "one of".
fn own_words(clause: &str) -> Vec<regex::Match<'_>> {
    let quoted = pattern!(r#"["“](?-u:\w)+["”]"#).find_iter(clause);
    let offered = pattern!(&format!(
        r"(?:支持(?:传入)?|类型有|可选值?[为有]?|取值(?:范围)?[为有]?|[)）]、)[:：]?\s*[\[{{]?({RUN})"
    ));
    let offered = offered.captures_iter(clause).filter_map(|found| found.get(1));
    let mut runs: Vec<_> = quoted.chain(offered).collect();
    runs.sort_by_key(regex::Match::start);
    runs
}

/// Numbers that are explained, as in `0：rows` and `1表示…`, or offered.
fn own_numbers(clause: &str) -> Vec<regex::Match<'_>> {
    let explained =
        pattern!(&format!(r"(?:^|[^\x00-\x7f]|[ ,(])({NUMBERS})\s*(?:[:：]|时|表示|代表)"));
    let offered = pattern!(&format!(
        r"(?:枚举值|支持(?:模式|配置|取值|传入)?为?|取值为?|默认值?[为是]?|建议(?:传入|值[为是]))[:：]?\s*({NUMBERS})(?:$|[^-~.0-9A-Za-z维个种位])"
    ));
    let found = explained.captures_iter(clause).chain(offered.captures_iter(clause));
    let mut runs: Vec<_> = found.filter_map(|found| found.get(1)).collect();
    // "When the rank is 2" explains no value of this parameter.
    runs.retain(|run| {
        !pattern!(r"(维度?|长度|大小|[大小]于(等于)?|轴)为?\s*$").is_match(&clause[..run.start()])
    });
    runs.sort_by_key(regex::Match::start);
    runs
}

/// The text around the values also names dtypes, formats, sizes such as `Q_S`, and settings.
fn is_choice(word: &str, param: &Param) -> bool {
    let is_format = pattern!("^(ND|NZ|FRACTAL_NZ)$").is_match(word);
    word.len() > 1
        && (!is_format || param.name.to_lowercase().contains("format"))
        && !pattern!("^([A-Z]+_[A-Z]|HCCL_.*)$").is_match(word)
        && word.starts_with(|first: char| first.is_ascii_alphabetic())
        && word.parse::<Dtype>().is_err()
        && !pattern!(
            "^(?i:char|string|nullptr|null|true|false|Atlas|Ascend.*|shape|tensor|layout)$"
        )
        .is_match(word)
}
