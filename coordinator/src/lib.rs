//! Campaigns, scheduling, findings, storage, metrics and web pages.
