//! The single claim that best parts hits from calls that behave, even at the cost of some hits.

use fixedbitset::FixedBitSet;

use super::claim::Claim;
use super::evidence::Evidence;

/// It holds for the hit's own case. `worth` is that of keeping one of `rows` out: negative for a hit.
pub(super) fn best(
    evidence: &Evidence,
    rows: &FixedBitSet,
    worth: &dyn Fn(usize) -> f32,
) -> Option<Claim> {
    let traits = evidence.traits.iter().enumerate().filter(|(_, (_, own))| own.contains(0));
    let traits =
        traits.map(|(at, (_, own))| (rows.difference(own).map(worth).sum(), Claim::Has(vec![at])));
    let quantities = evidence.quantities.iter().enumerate().filter(|(_, column)| column.is_usable);
    let bounds = quantities.flat_map(|(quantity, column)| {
        let mut known =
            Vec::from_iter(rows.ones().filter_map(|row| Some((column.values[row]?, row))));
        known.sort_unstable();
        let own = column.values[0];
        let lower = cut(known.iter(), own, worth)
            .map(|(gain, at)| (gain, Claim::Within(quantity, Some(at), None)));
        let upper = cut(known.iter().rev(), own, worth);
        lower
            .into_iter()
            .chain(upper.map(|(gain, at)| (gain, Claim::Within(quantity, None, Some(at)))))
    });
    let gaining = traits.chain(bounds).filter(|(gain, _): &(f32, _)| *gain > 0.0);
    let net = gaining.map(|(gain, claim)| (gain - claim.cost(evidence).0, claim));
    net.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, claim)| claim)
}

/// The first value to keep, on the way from one end to `own`, and the worth of those before it.
fn cut<'a>(
    sorted: impl Iterator<Item = &'a (i64, usize)>,
    own: Option<i64>,
    worth: &dyn Fn(usize) -> f32,
) -> Option<(f32, i64)> {
    let (mut sum, mut last, mut best) = (0.0, None, None::<(f32, i64)>);
    for &(value, row) in sorted {
        if last.replace(value) != Some(value) && best.is_none_or(|(gain, _)| sum > gain) {
            best = Some((sum, value));
        }
        if Some(value) == own {
            return best;
        }
        sum += worth(row);
    }
    None
}
