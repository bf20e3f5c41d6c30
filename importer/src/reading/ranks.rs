//! The ranks of a tensor whose row gives a shape for each of several cases. The cases need not be
//! understood: whichever holds, the rank is among those named.

use super::fact::Terms;
use super::phrase;
use super::quantities::split_outside_brackets;
use super::wording::param_symbol;
use crate::pattern;

/// `text` is canonical. In the rank column a bare number or list needs no word to announce it.
pub fn mentioned(
    text: &str,
    param: usize,
    is_column: bool,
    terms: Terms<'_>,
) -> Option<Vec<usize>> {
    let is_open = phrase!(
        r"建议|通常|常用|例|参[见考]|见约束|broadcast|推导|标量|scalar|[Vv]iew|(shape|维度)[与同]|shape(不?一致|支持为空)"
    );
    (!is_open.is_match(text)).then_some(())?;
    let text = text.replace(&format!("{}shape", param_symbol(param)), "shape");
    let mut ranks = Vec::new();
    for sentence in split_outside_brackets(&text, &['。', ';']) {
        let mut is_announced = is_column;
        for clause in split_outside_brackets(sentence, &[',']) {
            let outcome = outcome(clause).trim_start_matches('或');
            is_announced |= outcome.starts_with("shape") || clause.starts_with("shape在");
            let found = pattern!(
                r"^(?:[a-z_]+:|列表[内中]|每个|tensor|输入|输出|维度|shape|仅?支持|[可则或:为传入])*([0-9\[(].*)$"
            )
            .captures(outcome);
            match found.filter(|found| is_announced || pattern!("^[0-9]维").is_match(&found[1])) {
                Some(found) => ranks.extend(listed(&found[1], is_column, terms)?),
                // A case whose shape is given in other words may have any rank.
                None if outcome.starts_with("shape") => return None,
                None => {}
            }
        }
    }
    Some(ranks).filter(|ranks| !ranks.is_empty())
}

/// What a clause says after its condition.
fn outcome(clause: &str) -> &str {
    let ends = pattern!("时|(?:场景|模式|情况)下?|^否则|^当(shape)").captures_iter(clause);
    let outside = ends.filter(|end| {
        let before = &clause[..end.get_match().start()];
        before.matches('(').count() == before.matches(')').count()
    });
    match outside.last() {
        Some(end) => &clause[end.get(1).map_or(end.get_match().end(), |own| own.start())..],
        None if pattern!("^([当若]|如果)").is_match(clause) => "",
        None => clause,
    }
}

fn listed(text: &str, is_column: bool, terms: Terms<'_>) -> Option<Vec<usize>> {
    let mut ranks = Vec::new();
    for choice in split_outside_brackets(text, &['、', '或', '/']) {
        let run = pattern!(r"^([0-9])(?:[-~]([0-9]))?(维|$|\()").captures(choice);
        if let Some(run) = run.filter(|_| is_column || text.contains('维')) {
            let last = run.get(2).map_or(&run[1], |last| last.as_str());
            ranks.extend(run[1].parse::<usize>().ok()?..=last.parse().ok()?);
        } else if is_column && pattern!("^[a-z]$").is_match(choice) {
            ranks.push(1);
        } else {
            ranks.extend(terms.shapes(choice)?.iter().map(Vec::len));
        }
    }
    Some(ranks)
}
