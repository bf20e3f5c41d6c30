//! A report's title.

use npufuzz_model::Assessed;

use super::{Language, Template, wording};
use crate::headline::headline_beside;
use crate::templates;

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
    let others = start.chars().count() + after.len();
    let sentence = headline_beside(others, finding, language).replace('`', "");
    templates::line(&format!("{start}{sentence}{after}"))
}
