//! The time from which findings count as new.

use std::fmt;
use std::str::FromStr;
use std::time::UNIX_EPOCH;

use npufuzz_model::{Finding, Status};

use super::utc_time;
use crate::unix_now;

/// Shorter numbers are more likely a date or a duration without its unit.
const UNIX_TIME_DIGITS: usize = 10;

/// Seconds since the Unix epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Since(pub u64);

impl Since {
    /// Whether the finding was first seen since then, or was fixed and has been seen since.
    pub fn admits(self, finding: &Finding) -> bool {
        let is_back = finding.status == Status::Regressed && finding.last_seen >= self.0;
        finding.first_seen >= self.0 || is_back
    }
}

impl FromStr for Since {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let ago = humantime::parse_duration(text.trim_end_matches("ago")).ok();
        let ago = ago.map(|ago| unix_now().saturating_sub(ago.as_secs()));
        let unix_time = || text.parse().ok().filter(|_| text.len() == UNIX_TIME_DIGITS);
        ago.or_else(unix_time).or_else(|| date(&text)).map(Self).ok_or_else(|| {
            format!(
                "{text:?} is no time; give one such as 2h, 3days, 2026-08-14, \
                 2026-08-14 09:30 (in UTC) or 2026-08-14T09:30+08:00"
            )
        })
    }
}

impl fmt::Display for Since {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&utc_time(self.0))
    }
}

/// `humantime` reads whole timestamps in UTC, so the seconds are filled in and the zone taken off.
fn date(text: &str) -> Option<u64> {
    let (day, clock) = text.split_once(['t', ' ']).unwrap_or((text, "00:00"));
    let clock = clock.trim_end_matches("utc").trim_end_matches('z');
    let (clock, zone) = clock.split_at(clock.find(['+', '-']).unwrap_or(clock.len()));
    let seconds = if clock.matches(':').count() == 1 { ":00" } else { "" };
    let whole = format!("{}T{}{seconds}", day.replace('/', "-"), clock.trim());
    let time = humantime::parse_rfc3339_weak(&whole).ok()?.duration_since(UNIX_EPOCH).ok()?;
    time.as_secs().checked_add_signed(-zone_seconds(zone)?)
}

fn zone_seconds(zone: &str) -> Option<i64> {
    let digits = zone.replace(':', "");
    let hours_and_minutes = match digits.len() {
        0 => 0,
        3 => digits.parse::<i64>().ok()? * 100,
        5 => digits.parse().ok()?,
        _ => return None,
    };
    Some(hours_and_minutes / 100 * 3600 + hours_and_minutes % 100 * 60)
}
