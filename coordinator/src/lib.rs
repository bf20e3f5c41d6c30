//! Campaigns, scheduling, findings, storage, metrics and web pages.

pub mod findings;
