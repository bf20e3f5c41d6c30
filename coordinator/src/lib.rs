//! Campaigns, scheduling, findings, storage, metrics and web pages.

mod blobs;
mod campaign;
mod commands;
mod config;
mod coordinator;
mod coverage;
mod error;
mod excuses;
mod farm;
pub mod findings;
mod given;
pub mod listing;
mod metrics;
mod pages;
mod reporting;
mod requests;
mod schedule;
mod serve;
mod store;
mod triage_view;
mod views;

pub use campaign::CampaignState;
pub use commands::Command;
pub use config::{Config, JobsConfig, SecurityConfig, StorageConfig};
pub use coordinator::Coordinator;
pub use coverage::{CoverageView, SocCoverage};
pub use error::Error;
pub use excuses::ExcuseView;
pub use given::{MAX_GIVEN_CALLS, Seeded};
pub use serve::{Port, Tls};
pub use store::StoreError;
pub use triage_view::{Note, ShownFinding, TriageView, name_lines};
pub use views::{
    CampaignReport, CampaignView, DeviceView, LeftOut, OperatorView, ParkedJob, TriageLeft,
};

/// Seconds since the Unix epoch.
fn unix_now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
