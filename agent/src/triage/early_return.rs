//! The region of a check that an early return for empty tensors skips.

use npufuzz_corpus::Editor;
use npufuzz_model::{Case, Pattern, Trigger};
use npufuzz_policy::{Region, is_on_a_size};

use super::prober::Prober;
use super::shrink::length;
use super::{Stop, control};

/// Drops the conditions on other sizes, and gives a control outside the wider region. They only
/// spell out, for this one case, the checks that come before the return.
pub(super) fn widen(
    prober: &mut Prober<'_, '_>,
    editor: &Editor<'_>,
    trigger: &mut Trigger,
) -> Result<Option<Case>, Stop> {
    let mut wider = trigger.clone();
    wider.conditions.retain(|condition| !is_on_a_size(condition));
    let is_early_return =
        prober.rule().is_some() && wider.conditions.iter().any(|it| it.pattern == Pattern::Empty);
    let region = Region::of(&wider).filter(|_| wider != *trigger);
    let Some(region) = region.filter(|_| is_early_return) else { return Ok(None) };
    let case = prober.case().clone();
    let empty_axes = editor.factors(&case).into_iter().filter(|factor| length(factor) == Some(0));
    for axis in empty_axes {
        for filled in (1..=3).filter_map(|length| editor.set(&case, &axis, &length.into())) {
            let broken = prober.broken(&filled);
            let answer = prober.run(&filled)?;
            if control::is_telling(prober, &filled, answer)
                && !region.holds(&filled, &broken, prober.soc())
            {
                *trigger = wider;
                return Ok(Some(filled));
            }
        }
    }
    Ok(None)
}
