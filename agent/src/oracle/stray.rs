//! Out-of-bounds accesses that the vector core model saw, graded by how far they go.

use npufuzz_model::{Ending, Hit, Kind, Soc, StrayAccess, StraySite, Trace};
use npufuzz_policy::{Fact, Reach};

use super::{Inquiry, Objection, Objections, Trial};
use crate::lab::{DeviceError, Lab};

const MAX_HITS: usize = 8;
const MAX_NOTES: usize = 4;

/// One objection for each line of far accesses, and one for a kernel's others of each reach. In
/// triage, only those like the hit's, and first that of its own line.
pub(super) fn check(lab: &mut Lab<'_>, inquiry: &Inquiry<'_>) -> Objections {
    let (trial, like) = (inquiry.trial, inquiry.like.and_then(|hit| StraySite::of(&hit.signature)));
    if trial.observation.ending != Ending::Completed {
        return Ok(Vec::new());
    }
    let mut accesses = worst_first(&trial.trace, lab.soc());
    accesses.retain(|(_, access)| like.is_none_or(|like| like.is_like(access.site())));
    accesses.sort_by_key(|(_, access)| Some(access.site()) != like);
    let mut objections = Vec::new();
    for (position, &(reach, access)) in accesses.iter().enumerate() {
        let is_alike = |other: &&(Reach, &StrayAccess)| {
            let (site, own) = (other.1.site(), access.site());
            other.0 == reach && if reach == Reach::Far { site == own } else { site.is_like(own) }
        };
        if accesses[..position].iter().any(|earlier| is_alike(&earlier)) {
            continue;
        }
        let expected = "no access outside the tensors and the core's buffer";
        let mut hit = trial.hit(Kind::Sanitizer, access.site().to_string(), expected);
        hit.actual = describe(trial, access);
        note(&mut hit, trial, accesses.iter().filter(is_alike).map(|(_, access)| *access));
        objections
            .push(Objection { fact: Fact::Stray { reach, is_write: access.is_write() }, hit });
        if objections.len() == MAX_HITS {
            break;
        }
    }
    Ok(objections)
}

fn reach(access: &StrayAccess, soc: Soc) -> Reach {
    let excess = access.past.saturating_sub(soc.padding_after(access.extent_bytes));
    match excess {
        _ if access.before > 0 || access.space != "GM" => Reach::Far,
        0 => Reach::Padding,
        1..=StraySite::SLIGHT_READ_BYTES if !access.is_write() => Reach::Slight,
        _ => Reach::Far,
    }
}

/// Gives another oracle's hit the source lines that may explain it.
pub(super) fn explain(hit: &mut Hit, trial: &Trial<'_>, soc: Soc) {
    let kind = hit.signature.kind;
    let may_explain = |access: &&StrayAccess| match kind {
        Kind::OutOfBoundsWrite | Kind::InputModified => access.is_write() && access.space == "GM",
        // The fault's own text names the line that it came from.
        Kind::DeviceFault | Kind::Hang => {
            access.site().place.is_some_and(|place| names_place(&trial.observation.message, place))
        }
        _ => true,
    };
    let accesses = worst_first(&trial.trace, soc).into_iter().map(|(_, access)| access);
    note(hit, trial, accesses.filter(may_explain));
}

/// What a call that should have been refused does, and the known-good call does not.
pub(super) fn harm(lab: &mut Lab<'_>, trial: &Trial<'_>) -> Result<Option<String>, DeviceError> {
    let mut far = worst_first(&trial.trace, lab.soc());
    far.retain(|(reach, _)| *reach == Reach::Far && !trial.exempts_kernel());
    if let Some(example) = lab.contract().example().filter(|_| !far.is_empty()).cloned() {
        let usual = lab.try_out(&example, lab.options(&example))?.trace;
        far.retain(|(_, access)| !goes_far(&usual, access.site(), lab.soc()));
    }
    Ok(far.first().map(|(_, access)| describe(trial, access)))
}

pub(super) fn goes_far(trace: &Trace, site: StraySite<'_>, soc: Soc) -> bool {
    let mut accesses = trace.accesses.iter();
    accesses.any(|access| access.site() == site && reach(access, soc) == Reach::Far)
}

/// Distances do not decide, so that a kernel's first line stands for its others at every size.
fn worst_first(trace: &Trace, soc: Soc) -> Vec<(Reach, &StrayAccess)> {
    let accesses = trace.accesses.iter();
    let mut graded: Vec<_> = accesses.map(|access| (reach(access, soc), access)).collect();
    graded.sort_by_key(|(reach, access)| (*reach, !access.is_write(), access.site().place));
    graded
}

fn names_place(text: &str, (file, line): (&str, u32)) -> bool {
    let place = format!("{file}:{line}");
    let mut rests = text.match_indices(&place).map(|(at, _)| &text[at + place.len()..]);
    rests.any(|rest| !rest.starts_with(|next: char| next.is_ascii_digit()))
}

fn note<'a>(hit: &mut Hit, trial: &Trial<'_>, accesses: impl Iterator<Item = &'a StrayAccess>) {
    for access in accesses.take(MAX_NOTES) {
        let StrayAccess { tiling_key, core, count, .. } = access;
        let frames = access.frames.iter().map(|frame| format!("; {}:{}", frame.file, frame.line));
        let (distance, frames) = (distance(trial, access), frames.collect::<String>());
        let details = format!("{distance} (tiling key {tiling_key}, core {core}, count {count})");
        hit.note_stray(access.site(), &(details + &frames));
    }
}

fn describe(trial: &Trial<'_>, access: &StrayAccess) -> String {
    let place = access.site().place.map(|(file, line)| format!(", at {file}:{line}"));
    format!("a {} {}{}", access.access, distance(trial, access), place.unwrap_or_default())
}

fn distance(trial: &Trial<'_>, access: &StrayAccess) -> String {
    let name = match access.tensor {
        Some(slot) => format!("`{}`", trial.case.slot_name(slot)),
        None => format!("the kernel's `{}`", access.extent),
    };
    let extent = format!("the {} bytes of {name}", access.extent_bytes);
    match (access.before, access.past) {
        (0, past) => format!("up to {past} bytes past {extent}"),
        (before, _) => format!("up to {before} bytes before {extent}"),
    }
}
