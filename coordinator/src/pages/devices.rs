//! The list of devices.

use axum::extract::State;
use maud::html;

use super::layout::{Page, badge, cell, prose, table};
use crate::Coordinator;

pub(super) async fn list(State(coordinator): State<Coordinator>) -> Page {
    let devices = coordinator.farm().devices();
    let rows = devices.iter().map(|device| {
        let build = device.build.as_ref();
        [
            cell(&device.agent),
            cell(device.device),
            html! { (badge(&device.state)) " " (prose(&device.detail)) },
            html! {
                @if let Some(build) = build { (build.chip) @if build.simulated { " " (badge("simulated")) } }
                @if device.host_only { " " (badge("host-only")) }
            },
            cell(build.and_then(|build| build.cann_version.as_deref()).unwrap_or_default()),
            html! { @if let Some(build) = build { code { (build.id) } } },
        ]
    });
    let headers = ["Agent", "#Device", "State", "Chip", "CANN", "Build"];
    let body = table(headers, rows, "No agent is connected. Start one with `npufuzz agent`.");
    Page { title: "Devices".into(), body }
}
