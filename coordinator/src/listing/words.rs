//! Words that the terminal and the pages share.

use std::time::{Duration, UNIX_EPOCH};

use npufuzz_model::{Assessed, Finding, Hit};
use npufuzz_report::{Language, headline};

/// The last second of the year 9999.
const LAST_PRINTABLE_TIME: u64 = 253_402_300_799;

/// The operator and its headline. Names of arguments stand in backticks.
pub fn title(finding: &Assessed) -> String {
    format!("{} {}", finding.operator, headline(finding, Language::En))
}

/// The region, unless it holds for every call and so says nothing.
pub fn region_expression(finding: &Finding) -> Option<&str> {
    finding.region.as_deref().filter(|region| *region != "true")
}

/// What happened. A hit stores it in one form for every count, since that text is read back.
pub fn actual(hit: &Hit) -> String {
    let singulars = [
        (" 1 elements differ", " 1 element differs"),
        (" 1 elements", " 1 element"),
        (" 1 stretches", " 1 stretch"),
        (" 1 bytes", " 1 byte"),
    ];
    let mend = |text: String, (plural, singular)| text.replace::<&str>(plural, singular);
    singulars.into_iter().fold(format!(" {}", hit.actual), mend)[1..].to_owned()
}

/// Such as `1 hit` and `2 hits`.
pub fn counted(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// In a form that `--since` reads.
pub fn utc_time(unix_seconds: u64) -> String {
    let time = UNIX_EPOCH + Duration::from_secs(unix_seconds.min(LAST_PRINTABLE_TIME));
    humantime::format_rfc3339_seconds(time).to_string()
}
