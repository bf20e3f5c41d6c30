//! The gRPC service of `farm.proto`, and what both of its ends must agree on.

mod client;
mod credentials;
pub mod files;
mod json;

pub use client::{Client, ClientError, Remote};
pub use credentials::{PROTOCOL_VERSION, Token, TokenError, admit, reads_format_2};
pub use json::{from_json, to_json};
pub use wire::*;

mod wire {
    tonic::include_proto!("npufuzz.v1");
}

/// The largest message that either end reads.
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// A number that differs from call to call and from process to process. It is no secret.
pub fn random_id() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(())
}

impl From<from_agent::Body> for FromAgent {
    fn from(body: from_agent::Body) -> Self {
        Self { body: Some(body) }
    }
}

impl From<to_agent::Body> for ToAgent {
    fn from(body: to_agent::Body) -> Self {
        Self { body: Some(body) }
    }
}

impl DeviceState {
    pub const ALL: [Self; 5] =
        [Self::Starting, Self::Idle, Self::Busy, Self::Resting, Self::Quarantined];

    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Idle => "idle",
            Self::Busy => "busy",
            Self::Resting => "resting",
            Self::Quarantined => "quarantined",
        }
    }
}
