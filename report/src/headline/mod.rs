//! One sentence for a finding: what the operator does, and when.

mod bounds;
mod effect;
mod example;
mod nouns;
mod sentence;
mod statement;
mod syntax;

use npufuzz_contract::Facet;
use npufuzz_model::{Assessed, Case, Kind, RegionState};

use crate::Language;
use nouns::Speaker;
use sentence::sentence;
use statement::{Statement, Weight};
use syntax::Node;

/// Of a whole title.
const MAX_LETTERS: usize = 110;

/// What follows the operator's name, such as "writes past the end of `out` when `self` is empty".
/// Names of arguments stand in backticks, and there is no other markup. With the operator's name and
/// a space before it, it has at most 110 characters besides those backticks.
pub fn headline(finding: &Assessed, language: Language) -> String {
    headline_beside(finding.operator.chars().count() + 1, finding, language)
}

/// For a title that has so many other letters.
pub(crate) fn headline_beside(others: usize, finding: &Assessed, language: Language) -> String {
    let [full, brief] = effect::effect(finding, language);
    let trigger = Trigger::of(finding);
    let example = trigger.as_ref().map(|it| Trigger { alternatives: Vec::new(), ..*it });
    // The id of a free rule has no words, so how the case differs from its control says more.
    let region = trigger.filter(|it| !it.is_only_a_free_rule() || finding.control.is_none());
    let mut wordings = Vec::new();
    for trigger in region.iter().chain(&example) {
        let [plain, terse] = [false, true].map(|is_terse| trigger.in_words(language, is_terse));
        for (plain, terse) in shortenings(plain).into_iter().zip(shortenings(terse)) {
            let ways = [(&full, &plain), (&full, &terse), (&brief, &terse)];
            wordings.extend(ways.map(|(effect, when)| trigger.sentence(effect, when, language)));
        }
        wordings.extend(
            trigger.tile().map(|tile| sentence::near(&brief, tile, trigger.state(), language)),
        );
    }
    let fits = |text: &String| others + text.chars().filter(|it| *it != '`').count() <= MAX_LETTERS;
    wordings.into_iter().chain([full]).find(fits).unwrap_or(brief)
}

/// The same at any length, with every way to set it off.
pub fn description(finding: &Assessed, language: Language) -> String {
    let [effect, _] = effect::effect(finding, language);
    let Some(trigger) = Trigger::of(finding) else { return effect };
    let mut alternatives = trigger.in_words(language, false);
    if alternatives.len() > 1 {
        leave_out_the_usual(&mut alternatives);
    }
    trigger.sentence(&effect, &alternatives, language)
}

/// What is known of when a finding fires.
struct Trigger<'a> {
    finding: &'a Assessed,
    case: &'a Case,
    /// None without a region.
    alternatives: Vec<Vec<Node>>,
}

impl<'a> Trigger<'a> {
    /// A stale cache takes two calls, of which a region cannot speak.
    fn of(finding: &'a Assessed) -> Option<Self> {
        let case = finding.case.as_ref().filter(|_| finding.kind != Kind::StaleCache)?;
        let alternatives = finding.region.as_deref().and_then(syntax::alternatives);
        Some(Self { finding, case, alternatives: alternatives.unwrap_or_default() })
    }

    fn in_words(&self, language: Language, is_terse: bool) -> Vec<Vec<Statement>> {
        let speaker = Speaker { language, case: self.case, is_terse };
        let example = || {
            let broken = self.finding.hit.iter().flat_map(|hit| &hit.broken);
            let broken =
                broken.filter(|rule| !self.is_free(rule) || self.finding.control.is_none());
            let differences = self.finding.control.iter().flat_map(|it| speaker.differences(it));
            Vec::from_iter(broken.map(|rule| speaker.broken(rule)).chain(differences))
        };
        let said = |conditions: &Vec<Node>| {
            let unspoken = || {
                let subject = say!(language, "入参", "the call");
                speaker.says(subject, Weight::Usual, "满足其他条件", "meets further conditions")
            };
            let statements = speaker.statements(conditions).into_iter();
            Vec::from_iter(statements.filter_map(|it| it.or_else(unspoken)))
        };
        let mut all = Vec::from_iter(self.alternatives.iter().map(said));
        all.extend(all.is_empty().then(example));
        all.iter_mut().for_each(|statements| *statements = weightiest_first(statements));
        let mut distinct = Vec::new();
        for statements in all {
            if !distinct.contains(&statements) {
                distinct.push(statements);
            }
        }
        distinct
    }

    fn is_only_a_free_rule(&self) -> bool {
        let only = if let [conditions] = &self.alternatives[..] { &conditions[..] } else { &[] };
        matches!(only, [only] if only.broken_rule().is_some_and(|rule| self.is_free(rule)))
    }

    fn is_free(&self, rule: &str) -> bool {
        Facet::of_rule(rule, self.case.args.keys().map(String::as_str)).is_none()
    }

    /// The period in its first alternative, if that has one.
    fn tile(&self) -> Option<i64> {
        let terms = self.alternatives.first()?.iter().filter_map(|it| it.call()?.1.first());
        terms.filter_map(bounds::remainder).map(|(_, period)| period).max().filter(|it| *it > 256)
    }

    fn state(&self) -> RegionState {
        self.finding.assessment.region_state.unwrap_or(RegionState::Untested)
    }

    fn sentence(&self, effect: &str, when: &[Vec<Statement>], language: Language) -> String {
        let state = self.state();
        if self.alternatives.contains(&Vec::new()) && state == RegionState::Tested {
            return say!(language, "每次调用都{effect}", "{effect} on every call");
        }
        sentence(effect, when, (!self.alternatives.is_empty()).then_some(state), language)
    }
}

/// Each once. A subject's statements stay together, at the place of its weightiest.
fn weightiest_first(statements: &[Statement]) -> Vec<Statement> {
    let mut sorted = statements.to_vec();
    sorted.sort_by_key(|statement| statement.weight);
    let mut grouped = Vec::<Statement>::new();
    for statement in sorted {
        let is_own = |it: &Statement| it.subject == statement.subject;
        if !grouped.iter().any(|it| is_own(it) && it.predicate == statement.predicate) {
            let place = grouped.iter().rposition(is_own).map_or(grouped.len(), |last| last + 1);
            grouped.insert(place, statement);
        }
    }
    grouped
}

fn leave_out_the_usual(alternatives: &mut [Vec<Statement>]) {
    for statements in alternatives {
        if statements.iter().any(|it| it.weight < Weight::Usual) {
            statements.retain(|it| it.weight < Weight::Usual);
        }
    }
}

/// All alternatives without what goes without saying; then the first alone, with ever fewer statements.
fn shortenings(mut alternatives: Vec<Vec<Statement>>) -> Vec<Vec<Vec<Statement>>> {
    leave_out_the_usual(&mut alternatives);
    let mut first = alternatives.first().cloned().unwrap_or_default();
    let mut all = vec![alternatives];
    while let Some(slightest) = (0..first.len()).max_by_key(|at| first[*at].weight) {
        all.push(vec![first.clone()]);
        first.remove(slightest);
    }
    all
}

/// How far the region can be trusted, to stand beside it wherever it is shown.
pub fn region_note(finding: &Assessed, language: Language) -> Option<String> {
    let score = finding.assessment.region_score.unwrap_or_default();
    let (inside, hits, outside) = (score.inside, score.inside_shown, score.outside);
    let clean = outside.saturating_sub(score.outside_shown);
    let mut figures = say!(
        language,
        "条件内 {inside} 个新用例中 {hits} 个复现",
        "{hits} of {inside} fresh cases inside it misbehave"
    );
    if outside > 0 {
        figures += &say!(
            language,
            "，条件外 {outside} 个中 {clean} 个正常",
            ", and {clean} of {outside} outside behave"
        );
    }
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
