//! The SCOPE flags: what a campaign fuzzes, and for how long.

use std::time::Duration;

use npufuzz_proto::Scope;

#[derive(clap::Args)]
pub struct ScopeArgs {
    /// Names or patterns, such as aclnnAdd,aclnnForeach* [default: all that are installed]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub operators: Vec<String>,
    /// Stop after this many cases over all operators, triage runs aside
    #[arg(long, value_name = "N")]
    pub cases: Option<u64>,
    /// Stop after this long, such as 90s or 12h
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub duration: Option<Duration>,
    /// Selects the cases [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Use no saved case and no tile hint
    #[arg(long)]
    pub from_scratch: bool,
    /// After a limit is reached, wait at most this long for triage
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = humantime::parse_duration)]
    pub triage_time: Duration,
}

impl ScopeArgs {
    pub fn to_scope(&self) -> Scope {
        let millis = |time: Duration| time.as_millis().try_into().unwrap_or(u64::MAX);
        Scope {
            operators: self.operators.clone(),
            cases: self.cases,
            duration_millis: self.duration.map(millis),
            seed: self.seed,
            from_scratch: self.from_scratch,
            triage_millis: millis(self.triage_time),
            ..Scope::default()
        }
    }
}
