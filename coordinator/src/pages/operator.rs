//! One operator: what was tried of it, and what was not.

use axum::extract::{Path, State};
use maud::{Markup, html};
use npufuzz_contract::Split;

use super::failure::{Failure, Shown};
use super::layout::{Page, cell, joined, table};
use crate::listing::counted;
use crate::{Coordinator, SocCoverage};

pub(super) async fn page(
    State(coordinator): State<Coordinator>,
    Path(operator): Path<String>,
) -> Shown {
    let view = coordinator.blocking(move |coordinator| coordinator.coverage(&operator)).await;
    let view = view.map_err(Failure::not_found)?;
    let body = html! {
        p { a href={ "/findings?operator=" (view.operator) } { "Findings" } }
        @if view.socs.is_empty() { p.quiet { "No coverage has been recorded for it." } }
        @for on_soc in &view.socs { (section(on_soc)) }
    };
    Ok(Page { title: view.operator, body })
}

fn section(SocCoverage { cases, gaps }: &SocCoverage) -> Markup {
    let modes =
        gaps.modes.iter().map(|mode| [cell(&mode.name), cell(mode.calls), cell(mode.accepted)]);
    let mut aspects = Vec::new();
    for argument in &gaps.arguments {
        for (aspect, split) in argument.aspects() {
            aspects.push(row(&argument.name, aspect, split));
        }
    }
    aspects.push(row("", "rules, by breaking them", &gaps.rules));
    aspects.push(row("", "oracles", &gaps.oracles));
    let tensors = gaps.arguments.iter().filter(|argument| argument.most_elements > 0);
    let sizes = tensors.map(|it| [cell(&it.name), cell(it.most_elements), cell(it.longest_axis)]);
    let keys = gaps.tiling_keys.iter().map(|(kernel, keys)| [cell(kernel), cell(joined(keys))]);
    html! {
        h2 { (gaps.soc) ": " (counted(cases, "case")) }
        (table(["Mode", "#Calls that keep all rules", "#Accepted"], modes, "Its contract has no modes."))
        (table(["Argument", "Aspect", "Not tried", "Tried"], aspects, ""))
        (table(["Tensor", "#Most elements", "#Longest axis"], sizes, "No call was accepted."))
        (table(["Kernel", "Tiling keys"], keys, "The library tells no tiling keys."))
    }
}

fn row(argument: &str, aspect: &str, split: &Split) -> [Markup; 4] {
    [
        html! { @if !argument.is_empty() { span.nowrap { (argument) } } },
        html! { span.nowrap { (aspect) } },
        html! { @if !split.untried.is_empty() { strong { (joined(&split.untried)) } } },
        cell(joined(&split.tried)),
    ]
}
