//! A report's title.

use npufuzz_model::Assessed;

use super::{Language, Template, group, wording};
use crate::headline::headline_beside;
use crate::templates;

const MAX_LETTERS: usize = 110;

/// `group` has the other findings that the report stands for. `mark` follows the template's prefix.
pub(super) fn title(
    finding: &Assessed,
    group: &[&Assessed],
    mark: &str,
    language: Language,
    template: Template,
) -> String {
    let start = format!("{}{mark}{} ", wording::marks(template).0, finding.operator);
    let around = |before: &str, after: &str| {
        let others = [start.as_str(), before, after].concat().chars().count();
        let sentence = headline_beside(others, finding, language).replace('`', "");
        templates::line(&format!("{start}{before}{sentence}{after}"))
    };
    let operators = group::operators(finding, group);
    let of_all = (operators > 1).then(|| match language {
        Language::Zh => around(&format!("等 {operators} 个算子"), ""),
        Language::En => around("", &format!(", in {operators} operators")),
    });
    let fits = |title: &String| title.chars().count() <= MAX_LETTERS;
    let title = of_all.filter(fits).unwrap_or_else(|| around("", ""));
    if fits(&title) { title } else { templates::shorten(&title, MAX_LETTERS - 1) }
}
