//! The lists of devices and of operators.

use std::collections::HashMap;

use axum::extract::State;
use maud::html;

use super::layout::{COUNT_HEADERS, Page, Shown, badge, count_cells, findings_link, table};
use crate::Coordinator;

pub(super) async fn devices(State(coordinator): State<Coordinator>) -> Page {
    let devices = coordinator.farm().devices();
    let rows = html! {
        @for device in &devices {
            tr {
                td { (device.agent) }
                td.number { (device.device) }
                td { (badge(&device.state)) " " (device.detail) }
                @if let Some(build) = &device.build {
                    td { (build.chip) @if build.simulated { " " (badge("simulated")) } @if device.host_only { " " (badge("host-only")) } }
                    td { (build.cann_version.as_deref().unwrap_or_default()) }
                    td { code { (build.id) } }
                } @else { td colspan="3" {} }
            }
        }
    };
    let headers = ["Agent", "#Device", "State", "Chip", "CANN", "Build"];
    Page {
        title: "Devices".into(),
        body: table(&headers, rows, "No agent is connected. Start one with `npufuzz agent`."),
    }
}

pub(super) async fn operators(State(coordinator): State<Coordinator>) -> Shown {
    Ok(coordinator.blocking(|coordinator| Ok(operator_page(coordinator))).await?)
}

fn operator_page(coordinator: &Coordinator) -> Page {
    let counts = coordinator.farm().stored().counts.clone();
    let mut confirmed = HashMap::<_, usize>::new();
    for finding in coordinator.ledger().findings().into_iter().filter(npufuzz_report::is_confirmed)
    {
        for soc in finding.socs {
            *confirmed.entry((soc, finding.operator.clone())).or_default() += 1;
        }
    }
    let rows = html! {
        @for (key @ (soc, operator), counts) in &counts {
            tr {
                td { (findings_link(operator)) }
                td { a href={ "/operators/" (operator) } { "not tried" } }
                td { (soc) }
                (count_cells(counts))
                td.number { (confirmed.get(key).unwrap_or(&0)) }
            }
        }
    };
    let headers =
        [&["Operator", "Coverage", "SoC"][..], &COUNT_HEADERS, &["#Confirmed findings"]].concat();
    Page { title: "Operators".into(), body: table(&headers, rows, "Nothing has been fuzzed yet.") }
}
