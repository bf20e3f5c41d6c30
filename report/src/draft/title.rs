//! A report's title.

use npufuzz_model::Assessed;

use super::{Language, Template, wording};
use crate::{headline, templates};

const MAX_CHARS: usize = 110;
/// Below this a cut headline says nothing, and the title is rather too long.
const LEAST_ROOM: usize = 24;
/// Where a clause starts that a title can do without.
const JOINTS: [&str; 9] = [" or ", " and ", ", ", "; ", " when ", "，", "；", "或", "且"];

/// `operators` counts the finding's own too.
pub(super) fn title(
    finding: &Assessed,
    operators: usize,
    language: Language,
    template: Template,
) -> String {
    let (prefix, operator) =
        (wording::marks(template).0, templates::shorten(&finding.operator, 80));
    let (before, after) = match (operators.saturating_sub(1), language) {
        (0, _) => (String::new(), String::new()),
        (_, Language::Zh) => (format!("等 {operators} 个算子 "), String::new()),
        (others, Language::En) => {
            (String::new(), format!(" (and {})", wording::count(others as u64, "more operator")))
        }
    };
    let start = format!("{prefix}{operator} {before}");
    let room = MAX_CHARS.saturating_sub(start.chars().count() + after.len()).max(LEAST_ROOM);
    let sentence = cut(&headline(finding, language).replace('`', ""), room);
    templates::line(&format!("{start}{sentence}{after}"))
}

/// Drops whole clauses from the end, or else whole words.
fn cut(sentence: &str, room: usize) -> String {
    if sentence.chars().count() <= room {
        return sentence.to_owned();
    }
    let end = sentence.char_indices().nth(room - 2).map_or(0, |(at, _)| at);
    let joints = JOINTS.iter().flat_map(|joint| sentence.match_indices(joint));
    let clause = joints.map(|(at, _)| at).filter(|at| (1..=end).contains(at)).max();
    let end = clause.or_else(|| sentence[..end].rfind(' ')).unwrap_or(end);
    format!("{} …", sentence[..end].trim_end_matches([',', ' ']))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_sentence_loses_whole_clauses_or_words() {
        let sentence = "hangs when self is empty and dim is negative";
        assert_eq!(super::cut(sentence, 44), sentence);
        assert_eq!(super::cut(sentence, 43), "hangs when self is empty …");
        assert_eq!(super::cut("writes past the end of out", 20), "writes past the …");
        assert_eq!(super::cut("在输入为空时越界写内存", 8), "在输入为空时 …");
    }
}
