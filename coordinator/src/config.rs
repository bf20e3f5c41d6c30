//! The coordinator's settings, as `--config FILE` gives them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use npufuzz_proto::files::read_small;
use serde::Deserialize;

use crate::Error;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub jobs: JobsConfig,
    pub storage: StorageConfig,
    pub security: SecurityConfig,
    /// Without it, nothing is filed.
    pub filing: Option<npufuzz_report::FilingConfig>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JobsConfig {
    /// The longest that a fuzz job is meant to take.
    #[serde(with = "humantime_serde")]
    pub length: Duration,
    /// A lease or an agent with no heartbeat for this long is lost.
    #[serde(with = "humantime_serde")]
    pub lease: Duration,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StorageConfig {
    /// Results are written and acknowledged in groups, at most this often.
    #[serde(with = "humantime_serde")]
    pub flush_every: Duration,
    /// After a large group the next one waits, so that records average no more than this.
    pub max_write_kib_per_second: u32,
    pub cache_mib: u32,
    /// The coordinator stops, rather than write to a disk with less room than this.
    pub min_free_mib: u32,
    #[serde(with = "humantime_serde")]
    pub snapshot_every: Duration,
    /// 0 turns snapshots off.
    pub snapshots_kept: usize,
}

/// Paths are relative to the configuration file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SecurityConfig {
    pub token_file: Option<PathBuf>,
    /// The PEM certificate chain for both ports.
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let error = |problem: String| Error::Config { path: path.to_owned(), problem };
        let text = read_small(path).map_err(|cause| error(cause.to_string()))?;
        let mut config: Self = toml::from_str(&text).map_err(|cause| error(cause.to_string()))?;
        config.check().map_err(error)?;
        let SecurityConfig { token_file, tls_cert, tls_key } = &mut config.security;
        let tracker_token = config.filing.as_mut().map(|filing| &mut filing.token_file);
        for file in [token_file, tls_cert, tls_key].into_iter().chain(tracker_token).flatten() {
            *file = path.with_file_name(&*file);
        }
        Ok(config)
    }

    fn check(&self) -> Result<(), String> {
        let (second, hour) = (Duration::from_secs(1), Duration::from_secs(3600));
        let durations = [
            ("jobs.length", self.jobs.length, second / 50..=hour / 6),
            ("jobs.lease", self.jobs.lease, second..=hour),
            ("storage.flush_every", self.storage.flush_every, second / 100..=second * 10),
            ("storage.snapshot_every", self.storage.snapshot_every, second..=hour * 168),
        ];
        if let Some((key, _, range)) =
            durations.iter().find(|(_, value, range)| !range.contains(value))
        {
            let [least, most] = [*range.start(), *range.end()].map(humantime::format_duration);
            return Err(format!("`{key}` must be from {least} to {most}"));
        }
        if self.storage.max_write_kib_per_second == 0 || self.storage.cache_mib == 0 {
            return Err("`storage.max_write_kib_per_second` and `cache_mib` cannot be 0".into());
        }
        Ok(())
    }
}

impl Default for JobsConfig {
    fn default() -> Self {
        Self { length: Duration::from_secs(2), lease: Duration::from_secs(20) }
    }
}

impl Default for StorageConfig {
    fn default() -> Self {
        Self {
            flush_every: Duration::from_millis(500),
            max_write_kib_per_second: 2048,
            cache_mib: 32,
            min_free_mib: 32,
            snapshot_every: Duration::from_secs(3600),
            snapshots_kept: 24,
        }
    }
}
