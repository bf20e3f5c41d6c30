//! Where and how findings are filed.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::FilingError;
use crate::{Language, Service};

const MAX_TOKEN_BYTES: u64 = 64 << 10;
const TOKEN_VARIABLE: &str = "NPUFUZZ_TRACKER_TOKEN";

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FilingConfig {
    pub service: Service,
    /// The API's base address; the service's public one by default.
    pub api: Option<String>,
    pub owner: String,
    /// One repository for all findings, instead of the one that owns each operator.
    pub repository: Option<String>,
    /// Without it, the token comes from the environment.
    pub token_file: Option<PathBuf>,
    #[serde(default)]
    pub language: Language,
    /// File without a command.
    #[serde(default)]
    pub automatic: bool,
    /// How often automatic filing looks for work.
    #[serde(default = "default_every", with = "humantime_serde")]
    pub every: Duration,
    #[serde(default)]
    pub dry_run: bool,
    /// File findings from the simulator too.
    #[serde(default)]
    pub simulated: bool,
    /// New issues in any 24 hours.
    #[serde(default = "default_cap")]
    pub daily_cap: usize,
    /// The limit for one request. An unanswered one is not repeated until twice this has passed.
    #[serde(default = "default_timeout", with = "humantime_serde")]
    pub timeout: Duration,
}

fn default_cap() -> usize {
    5
}

fn default_every() -> Duration {
    Duration::from_secs(10)
}

fn default_timeout() -> Duration {
    Duration::from_secs(30)
}

impl FilingConfig {
    pub(super) fn token(&self) -> Result<String, FilingError> {
        let text = match &self.token_file {
            Some(path) => std::fs::File::open(path)
                .and_then(|file| {
                    std::io::read_to_string(std::io::Read::take(file, MAX_TOKEN_BYTES))
                })
                .map_err(|cause| {
                    FilingError::Config(format!("cannot read {}: {cause}", path.display()))
                })?,
            None => std::env::var(TOKEN_VARIABLE).unwrap_or_default(),
        };
        let token = text.trim_start_matches('\u{feff}').trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let problem =
                format!("put the tracker's token, alone, in `token_file` or {TOKEN_VARIABLE}");
            return Err(FilingError::Config(problem));
        }
        Ok(token.to_owned())
    }
}

/// Whether a name can stand in a request's path as it is.
pub(super) fn is_path_segment(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
