//! Joining an effect and statements into one sentence.

use npufuzz_model::RegionState;

use super::statement::Statement;
use crate::Language;

/// `alternatives` are the ways to set it off. Without a state, they only describe an example.
pub(super) fn sentence(
    effect: &str,
    alternatives: &[Vec<Statement>],
    state: Option<RegionState>,
    language: Language,
) -> String {
    let Some(first) = alternatives.first().filter(|_| !alternatives.contains(&Vec::new())) else {
        return effect.to_owned();
    };
    let is_shared = |it: &&Statement| alternatives.iter().all(|all| all.contains(it));
    let shared = Vec::from_iter(first.iter().filter(is_shared).cloned());
    let rests = alternatives
        .iter()
        .map(|all| Vec::from_iter(all.iter().filter(|it| !is_shared(it)).cloned()));
    let rests = Vec::from_iter(rests);
    let (common, either) = (all_of(&shared, language), any_of(&rests, language));
    let when = match (common.is_empty(), rests.contains(&Vec::new())) {
        (_, true) => common,
        (true, false) => either,
        (false, false) => say!(language, "{common}，且 {either}", "{common}, and {either}"),
    };
    let sentence = match state {
        Some(state) => {
            hedged(say!(language, "在 {when} 时 {effect}", "{effect} when {when}"), state, language)
        }
        None => say!(language, "例如在 {when} 时 {effect}", "{effect}, for example when {when}"),
    };
    language.pick(tightened(&sentence), sentence)
}

/// For a title that has no room for the residues.
pub(super) fn near(effect: &str, tile: i64, state: RegionState, language: Language) -> String {
    let sentence = say!(
        language,
        "在长度接近 {tile} 的倍数时{effect}",
        "{effect} at sizes near a multiple of {tile}"
    );
    hedged(sentence, state, language)
}

fn hedged(sentence: String, state: RegionState, language: Language) -> String {
    let zh = match state {
        RegionState::Tested => return sentence,
        RegionState::Inexact => "条件不精确",
        RegionState::Untested => "条件未验证",
        RegionState::Partial => "条件不完整",
    };
    say!(language, "{sentence}（{zh}）", "{sentence} ({state})")
}

/// A subject is said once for its statements in a row.
fn all_of(statements: &[Statement], language: Language) -> String {
    let groups = statements.chunk_by(|one, other| one.subject == other.subject);
    let clauses = groups.map(|group| {
        let said = group.iter().enumerate().map(|(at, it)| match at {
            0 => it.predicate.as_str(),
            _ if !group[at - 1].predicate.starts_with("is ") => {
                it.predicate.trim_start_matches('的')
            }
            _ => it.predicate.strip_prefix("is ").unwrap_or(&it.predicate),
        });
        let said =
            list(said.map(str::to_owned).collect(), language.pick(["、", " 且"], [", ", " and "]));
        format!("{} {said}", group[0].subject)
    });
    list(clauses.collect(), language.pick(["、", " 且 "], [", ", " and "]))
}

fn any_of(alternatives: &[Vec<Statement>], language: Language) -> String {
    let singles =
        alternatives.iter().map(|all| if let [only] = &all[..] { Some(only) } else { None });
    let Some(singles) = singles.collect::<Option<Vec<_>>>() else {
        let each = Vec::from_iter(alternatives.iter().map(|all| all_of(all, language)));
        return each.join(language.pick("，或 ", "; or when "));
    };
    let words = language.pick(["、", " 或 "], [", ", " or "]);
    let mut groups = Vec::<(&str, Vec<String>)>::new();
    for statement in singles {
        match groups.iter_mut().find(|(predicate, _)| *predicate == statement.predicate) {
            Some((_, subjects)) if subjects.contains(&statement.subject) => {}
            Some((_, subjects)) => subjects.push(statement.subject.clone()),
            None => groups.push((&statement.predicate, vec![statement.subject.clone()])),
        }
    }
    // Arguments that go wrong in the same ways are named once.
    let mut alike = Vec::<(Vec<String>, Vec<String>)>::new();
    for (predicate, subjects) in groups {
        let are_the_same = |known: &[String]| {
            known.len() == subjects.len() && known.iter().all(|it| subjects.contains(it))
        };
        match alike.iter_mut().find(|(known, _)| are_the_same(known)) {
            Some((_, predicates)) => predicates.push(predicate.trim_start_matches('的').to_owned()),
            None => alike.push((subjects, vec![predicate.to_owned()])),
        }
    }
    let clauses = alike.into_iter().map(|(subjects, predicates)| {
        format!("{} {}", list(subjects, words), list(predicates, words))
    });
    list(clauses.collect(), words)
}

fn list(mut parts: Vec<String>, [comma, last_word]: [&str; 2]) -> String {
    let last = parts.pop().unwrap_or_default();
    if parts.is_empty() { last } else { format!("{}{last_word}{last}", parts.join(comma)) }
}

/// Chinese has a space only next to Latin letters, digits and names.
fn tightened(text: &str) -> String {
    let mut tight = String::new();
    for word in text.split_whitespace() {
        let ends = tight.chars().next_back().zip(word.chars().next());
        let is_apart = |(last, first): (char, char)| {
            (last.is_ascii() || first.is_ascii()) && !"，、".contains(last) && first != '（'
        };
        tight.extend(ends.is_some_and(is_apart).then_some(' '));
        tight.push_str(word);
    }
    tight
}
