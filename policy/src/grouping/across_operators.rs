//! What a finding has in common with those of other operators.

use npufuzz_contract::Facet;
use npufuzz_model::{Doubt, Frame, Hit, HitSignature, Kind, StraySite};

use super::crashes_on_a_null_member;
use crate::reasons;
use crate::rules::FacetRule;

/// Every operator calls these libraries and helpers, and they die of what they are handed.
const COMMON_LIBRARIES: [&str; 10] = [
    "libnnopbase",
    "libascendcl",
    "libacl_",
    "libruntime",
    "libc.",
    "libc-",
    "libstdc++",
    "libgcc",
    "libpthread",
    "libffi",
];
const COMMON_NAMESPACES: [&str; 4] = ["std::", "__gnu_cxx::", "gert::", "core::"];

/// The name of its group. One report stands for a confirmed group, so that needs the same mistake:
/// the same check of the same argument, or the same place in code that the operators share.
pub fn shared_pattern(hit: &Hit) -> Option<String> {
    let cause = &hit.signature.cause;
    match (&hit.doubt, hit.signature.kind) {
        (Some(Doubt::UnenforcedRule { rule }), _) => {
            Some(format!("imported rule not enforced: {rule}"))
        }
        (Some(Doubt::CheckedLater { rule }), _) => {
            Some(format!("rule may be checked later: {rule}"))
        }
        (Some(doubt), _) => Some(reasons(doubt)),
        (_, Kind::InvalidAccepted) => lax_check(hit),
        (_, Kind::WrongCode) => {
            Some(format!("wrong code: {} for {}", hit.code?, check(FacetRule::objected(hit)?)))
        }
        (_, Kind::HostCrash) => {
            Some(format!("crash: {}", missing_check(hit).or_else(|| crash_site(hit))?))
        }
        (_, Kind::UnwrittenOutput) if cause == "workspaceSize" => Some(format!("not set: {cause}")),
        (_, Kind::Sanitizer) => source_line(StraySite::of(&hit.signature)?),
        (_, Kind::OutOfBoundsWrite | Kind::DeviceFault) => only_stray_line(hit),
        _ => None,
    }
}

/// A check that is missing is one mistake, and an early return for empty tensors before it another.
fn lax_check(hit: &Hit) -> Option<String> {
    let rule = FacetRule::objected(hit)?;
    let is_skipped = !matches!(rule.facet, Facet::Empty | Facet::NullMember)
        && hit.case.tensors().any(|(_, tensor)| tensor.is_empty());
    let when = if is_skipped { ", with an empty tensor" } else { "" };
    Some(format!("lax rule: {}{when}", check(rule)))
}

/// A list's members are checked in one way, whatever the list is called.
fn check(rule: FacetRule<'_>) -> String {
    match rule.facet {
        Facet::NullMember => "a null member of a list".to_owned(),
        facet => facet.rule_id(rule.name),
    }
}

/// A null pointer or a short list kills whichever function first reads it.
fn missing_check(hit: &Hit) -> Option<String> {
    let rule = FacetRule::broken(hit).next().filter(|_| hit.broken.len() == 1)?;
    (crashes_on_a_null_member(hit) || matches!(rule.facet, Facet::Null | Facet::Length))
        .then(|| check(rule))
}

/// A function divides by zero on its own. A bad pointer may be its caller's doing, so the caller
/// must be shared too.
fn crash_site(hit: &Hit) -> Option<String> {
    let mut own = hit.frames.iter().filter(|frame| is_operator_code(frame)).map(place);
    let site = own.next()?;
    Some(match hit.actual.starts_with("SIGFPE") {
        true => format!("a division by zero in {site}"),
        false => format!("in {site}, called by {}", own.find(|caller| *caller != site)?),
    })
}

fn is_operator_code(frame: &Frame) -> bool {
    let starts = |text: &str, prefixes: &[&str]| prefixes.iter().any(|it| text.starts_with(it));
    frame.library.contains(".so")
        && !starts(&frame.library, &COMMON_LIBRARIES)
        && !starts(frame.symbol.as_deref().unwrap_or_default(), &COMMON_NAMESPACES)
}

/// A method's name is unique. Many operators have a static `CheckParams` or `TilingFunc` of their
/// own, and only the address tells those apart.
fn place(Frame { library, symbol, offset }: &Frame) -> String {
    let symbol = symbol.as_deref().unwrap_or_default();
    let visible = symbol.replace("(anonymous namespace)::", "");
    let name = visible.split(['<', '(']).next().unwrap_or_default();
    match visible == symbol && name.matches("::").count() >= 2 {
        true => name.to_owned(),
        false => format!("{name} at {library}+{offset:#x}").trim_start().to_owned(),
    }
}

fn source_line(site: StraySite<'_>) -> Option<String> {
    let (file, line) = site.place?;
    Some(format!("stray {} at {file}:{line}", site.access))
}

/// Of several stray accesses, none is known to have done the harm, and a read overwrites nothing.
fn only_stray_line(hit: &Hit) -> Option<String> {
    let mut lines = hit.model_notes().filter_map(|note| {
        let cause = note.split_once(": ")?.0.to_owned();
        let signature = HitSignature { operator: String::new(), kind: Kind::Sanitizer, cause };
        let site = StraySite::of(&signature)?;
        source_line(site)
            .filter(|_| hit.signature.kind == Kind::DeviceFault || site.access != "read")
    });
    lines.next().filter(|first| lines.all(|other| other == *first))
}
