//! The flags for how an agent treats its cards.

use std::path::PathBuf;
use std::time::Duration;

use npufuzz_agent::{AgentOptions, Capacity, Manners, Sanitizer, doctor};

use crate::target::OpenTarget;

/// What a 910B admits.
const MAX_PROCESSES: usize = 63;
/// So many fit with one spare each.
const MAX_WORKERS: i64 = 15;
const MAX_SPARES: i64 = 16;

#[derive(clap::Args)]
#[command(next_help_heading = "Cards")]
pub struct CardArgs {
    /// Fuzz each device from so many cores; only with --host-only or a simulated device
    #[arg(long, value_name = "N", default_value_t = Capacity::default().workers,
        value_parser = clap::value_parser!(u32).range(1..=MAX_WORKERS))]
    workers: u32,
    /// Where the runtime is slow to start, keep so many processes ready on each device;
    /// with 0, a process opens the device only in its turn, and none outlives a crash
    #[arg(long, value_name = "N", default_value_t = Capacity::default().spares as u8,
        value_parser = clap::value_parser!(u8).range(..=MAX_SPARES))]
    spares: u8,
    /// The folder of card locks [default: /run/lock for real cards]
    #[arg(long, value_name = "DIR")]
    lock_dir: Option<PathBuf>,
    /// Rest a card at this many faults within an hour; 0 never does [default: 600 for real cards]
    #[arg(long, value_name = "N")]
    faults_per_hour: Option<usize>,
    /// The first wait of a sick device; it doubles while the device stays sick
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = humantime::parse_duration)]
    quarantine: Duration,
    /// A shell command that resets a quarantined card, with {card} for its physical id;
    /// it runs only while no card of the host is seen to be in use, and all processes can be seen
    #[arg(long, value_name = "COMMAND")]
    reset_command: Option<String>,
    /// Run this share of the cases again under mssanitizer, from 0 to 1
    #[arg(long, value_name = "SHARE", value_parser = parse_share)]
    sanitize: Option<f64>,
    /// The command for --sanitize, whose words are split at spaces
    #[arg(
        long,
        value_name = "COMMAND",
        default_value = "mssanitizer -t memcheck --",
        requires = "sanitize"
    )]
    sanitizer: String,
}

impl CardArgs {
    pub fn capacity(&self) -> Capacity {
        let mut capacity = Capacity::default();
        let workers = self.workers as usize;
        let mut share = usize::from(self.spares).div_ceil(workers);
        while share > 1 && workers * processes_of_worker(share) > MAX_PROCESSES {
            share -= 1;
        }
        (capacity.workers, capacity.spares) = (self.workers, share * workers);
        capacity
    }

    pub fn agent_options(&self, name: String, open: &OpenTarget, simulated: bool) -> AgentOptions {
        if !simulated && let Some(check) = doctor::check_bound_cards(open.devices.len()) {
            tracing::warn!("{}. {}", check.detail, check.remedy.unwrap_or_default());
        }
        AgentOptions {
            name,
            target: open.target.clone(),
            devices: open.devices.clone(),
            manners: Manners {
                lock_folder: self.lock_dir.clone(),
                faults_per_hour: self.faults_per_hour,
                quarantine: self.quarantine.max(Duration::from_millis(100)),
                reset_command: self.reset_command.clone(),
                device_nodes: (!simulated).then(|| "/dev".into()),
            },
            sanitizer: self.sanitize.map(|share| Sanitizer {
                share,
                command: self.sanitizer.split_whitespace().map(Into::into).collect(),
            }),
            spool: None,
        }
    }
}

/// With several spares there are as many residents, half as many spares with the executor cache
/// on, and five more processes for that mode and the deterministic one.
fn processes_of_worker(spares: usize) -> usize {
    if spares > 1 { 2 * spares + spares.div_ceil(2) + 5 } else { 4 }
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("give a number from 0 to 1")
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        cards: CardArgs,
    }

    /// Rounded up, as the agent does.
    fn share(workers: i64, spares: i64) -> usize {
        let line = format!("run --workers {workers} --spares {spares}");
        Line::parse_from(line.split(' ')).cards.capacity().spares.div_ceil(workers as usize)
    }

    #[test]
    fn the_workers_of_a_device_and_their_spares_fit_on_it() {
        for workers in 1..=MAX_WORKERS {
            for spares in 0..=MAX_SPARES {
                let share = share(workers, spares);
                let processes = workers as usize * processes_of_worker(share);
                assert!(processes <= MAX_PROCESSES, "{workers} and {spares} make {processes}");
                assert_eq!(share == 0, spares == 0);
            }
        }
        assert_eq!([share(1, 16), share(3, 8), share(5, 16), share(15, 16)], [16, 3, 2, 1]);
    }
}
