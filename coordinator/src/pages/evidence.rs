//! What a finding's page shows of the runs behind it.

use maud::{Markup, html};
use npufuzz_model::{Finding, Overrun, Reliability, Sweep};

use super::layout::{cell, table};
use crate::listing::counted;

const PLOT_WIDTH: usize = 960;
const LEFT: usize = 60;
/// About the width of a digit in the plot's labels.
const DIGIT: usize = 7;

pub(super) fn sections(finding: &Finding) -> Markup {
    let overruns = finding.hit.as_ref().map_or(&[][..], |hit| &hit.overruns);
    let builds = finding.evidence.iter().map(|evidence| {
        let Reliability { hits, runs } = evidence.reliability;
        [
            cell(&evidence.build.chip),
            cell(evidence.build.cann_version.as_deref().unwrap_or_default()),
            html! { code { (evidence.served_by.library) } },
            cell(evidence.hits),
            html! { @if runs == 0 { "not replayed" } @else { (hits) " of " (runs) } },
        ]
    });
    html! {
        @if let Some(sweep) = &finding.sweep { h2 { "Cases along " code { (sweep.term) } } (plot(sweep)) }
        @if !overruns.is_empty() { h2 { "Overrun bytes" } }
        @for (name, overrun) in overruns { (bytes(name, overrun)) }
        h2 { "Builds" }
        (table(["Chip", "CANN", "Library", "#Hits", "#Replays that show it"], builds, "None: this comes from a log."))
    }
}

/// Points are spaced evenly, since those that matter lie one apart among values in the thousands.
fn plot(sweep: &Sweep) -> Markup {
    let points = &sweep.points;
    let x = |at: usize| LEFT + (2 * at + 1) * (PLOT_WIDTH - LEFT) / (2 * points.len());
    let is_edge = |at: usize| {
        let differs = |other: usize| points.get(other).is_none_or(|point| point.1 != points[at].1);
        differs(at.wrapping_sub(1)) || differs(at + 1)
    };
    // By row, where the last label ends.
    let mut taken = [0; 2];
    let mut has_room = |at: usize| {
        let (half, end) =
            (points[at].0.to_string().len() * DIGIT / 2 + 3, &mut taken[usize::from(points[at].1)]);
        (x(at) >= *end + half).then(|| *end = x(at) + half).is_some()
    };
    html! {
        div.scroll { svg.plot viewBox={ "0 0 " (PLOT_WIDTH + 30) " 110" } role="img" aria-label={ "Failing and passing cases along " (sweep.term) } {
            @for (name, y) in [("fails", 35), ("passes", 70)] {
                text x="0" y=(y + 4) { (name) }
                line x1=(LEFT) x2=(PLOT_WIDTH) y1=(y) y2=(y) {}
            }
            @for (at, &(value, fails)) in points.iter().enumerate() {
                circle class=(if fails { "fails" } else { "passes" }) cx=(x(at)) cy=(if fails { 35 } else { 70 }) r="4" { title { (value) } }
                @if is_edge(at) && has_room(at) { text x=(x(at)) y=(if fails { 20 } else { 94 }) text-anchor="middle" { (value) } }
            }
        } }
        p.quiet { "Each value that triage tried, in order and evenly spaced." }
    }
}

fn bytes(name: &str, overrun: &Overrun) -> Markup {
    html! {
        p {
            code { (name) } " has " (counted(overrun.storage_bytes, "byte")) ". " (counted(overrun.changed_bytes, "byte"))
            " outside its elements changed, from offset " (overrun.first) " to " (overrun.last) "."
        }
        pre.bytes {
            "before " @for byte in &overrun.expected { (format!("{byte:02x} ")) } "\nafter  "
            @for (found, expected) in overrun.found.iter().zip(&overrun.expected) {
                @if found == expected { (format!("{found:02x}")) } @else { mark { (format!("{found:02x}")) } } " "
            }
        }
    }
}
