//! One operator: what was tried of it, and what was not.

use axum::extract::{Path, State};
use maud::{Markup, html};
use npufuzz_contract::Split;

use super::layout::{Page, Shown, joined, table};
use crate::{Coordinator, SocCoverage};

pub(super) async fn page(
    State(coordinator): State<Coordinator>,
    Path(operator): Path<String>,
) -> Shown {
    let view = coordinator.blocking(move |coordinator| coordinator.coverage(&operator)).await?;
    let body = html! {
        p { a href={ "/findings?operator=" (view.operator) } { "Findings" } }
        @if view.socs.is_empty() { p.quiet { "No coverage has been recorded for it." } }
        @for on_soc in &view.socs { (section(on_soc)) }
    };
    Ok(Page { title: view.operator, body })
}

fn section(SocCoverage { cases, gaps }: &SocCoverage) -> Markup {
    let modes = html! {
        @for mode in &gaps.modes {
            tr { td { (mode.name) } td.number { (mode.calls) } td.number { (mode.accepted) } }
        }
    };
    let aspects = html! {
        @for argument in &gaps.arguments {
            @for (aspect, split) in argument.aspects() { (row(&argument.name, aspect, split)) }
        }
        (row("", "rules, by breaking them", &gaps.rules))
        (row("", "oracles", &gaps.oracles))
    };
    let sizes = html! {
        @for argument in gaps.arguments.iter().filter(|argument| argument.most_elements > 0) {
            tr {
                td { (argument.name) }
                td.number { (argument.most_elements) }
                td.number { (argument.longest_axis) }
            }
        }
    };
    let keys = html! {
        @for (kernel, keys) in &gaps.tiling_keys { tr { td { (kernel) } td { (joined(keys)) } } }
    };
    html! {
        h2 { (gaps.soc) ": " (cases) " cases" }
        (table(&["Mode", "#Calls that keep all rules", "#Accepted"], modes, "Its contract has no modes."))
        (table(&["Argument", "Aspect", "Not tried", "Tried"], aspects, ""))
        (table(&["Tensor", "#Most elements", "#Longest axis"], sizes, "No call was accepted."))
        (table(&["Kernel", "Tiling keys"], keys, "The library tells no tiling keys."))
    }
}

fn row(argument: &str, aspect: &str, split: &Split) -> Markup {
    html! {
        tr {
            td { (argument) }
            td { (aspect) }
            td { strong { (joined(&split.untried)) } }
            td { (joined(&split.tried)) }
        }
    }
}
