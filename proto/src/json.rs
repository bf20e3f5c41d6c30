//! The `*_json` fields.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tonic::Status;

pub fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the farm's types have only text and numbers as map keys")
}

/// Nesting past 128 levels is refused.
pub fn from_json<T: DeserializeOwned>(what: &str, json: &[u8]) -> Result<T, Status> {
    serde_json::from_slice(json)
        .map_err(|error| Status::invalid_argument(format!("cannot read {what}: {error}")))
}
