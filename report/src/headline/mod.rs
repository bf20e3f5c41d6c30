//! One sentence for a finding: what the operator does, and when.

use npufuzz_model::{Assessed, RegionState};

use crate::Language;
use crate::draft::symptom;

/// What follows the operator's name, such as "writes past `out` when `self` is empty". Names of
/// arguments stand in backticks, and there is no other markup. With the operator's name and a space
/// before it, it has at most 110 characters.
pub fn headline(finding: &Assessed, language: Language) -> String {
    symptom(finding, language).to_owned()
}

/// The same with nothing cut, and every way to set it off. It starts as [`headline`] does.
pub fn description(finding: &Assessed, language: Language) -> String {
    headline(finding, language)
}

/// How far the region can be trusted, to stand beside it wherever it is shown.
pub fn region_note(finding: &Assessed, language: Language) -> Option<String> {
    let score = finding.assessment.region_score.unwrap_or_default();
    let (inside, hits, outside) = (score.inside, score.inside_shown, score.outside);
    let clean = outside.saturating_sub(score.outside_shown);
    let figures = language.pick(
        format!("条件内 {inside} 个新用例中 {hits} 个复现，条件外 {outside} 个中 {clean} 个正常"),
        format!("{hits} of {inside} fresh cases inside it misbehave, and {clean} of {outside} outside behave"),
    );
    Some(match finding.assessment.region_state? {
        RegionState::Tested => format!("{}{figures}", language.pick("已验证：", "tested: ")),
        RegionState::Inexact => format!("{}{figures}", language.pick("不精确：", "inexact: ")),
        RegionState::Untested => language
            .pick("未验证：尚未用新用例检验", "untested: no fresh case has checked it")
            .into(),
        RegionState::Partial => language
            .pick(
                "不完整：部分因素尚未排查，实际条件可能更窄",
                "partial: some factors were not varied, so it may be too wide",
            )
            .into(),
    })
}
