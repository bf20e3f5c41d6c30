//! The farm's speed, as ratios to baselines that run beside it. `docs/performance.md` is the manual.

mod baselines;
mod campaign;
mod fleet;
mod jobs;
mod load;
mod played;
mod readers;
mod recovery;
mod script;
mod throughput;
mod workload;

use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use npufuzz_corpus::Corpus;
use npufuzz_sandbox::Target;
use serde::Serialize;

use baselines::Baselines;

pub const TARGETS: RangeInclusive<u8> = 1..=7;

pub struct Bench<'a> {
    /// A simulated installation; its executable is `npufuzz`.
    simulator: Target,
    /// An installation with the vendor's own first phases.
    vendor: Option<&'a Path>,
    corpus: &'a Corpus,
    effort: Effort,
    baselines: Baselines,
    /// Two targets read the same campaign.
    default_campaign: Option<campaign::Outcome>,
}

#[derive(Debug, Clone, Copy)]
pub struct Effort {
    /// The contenders take turns so often, and the median of each counts.
    rounds: usize,
    small_cases: u64,
    campaign: Duration,
    fleets: &'static [u32],
    /// What a played fleet's coordinator holds.
    findings: usize,
}

#[derive(Debug, Clone, Serialize)]
pub struct Figure {
    pub name: String,
    pub value: f64,
    /// A figure without one only informs.
    pub bound: Option<Bound>,
    /// The measurements behind it.
    pub basis: String,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

impl<'a> Bench<'a> {
    /// Compiles the bare loop.
    pub fn new(
        simulator: Target,
        vendor: Option<&'a Path>,
        corpus: &'a Corpus,
        effort: Effort,
    ) -> Result<Self> {
        let simulator = simulator.with_env("NPUFUZZ_SIM_BUGS", "none");
        let baselines = Baselines::build()?;
        Ok(Self { simulator, vendor, corpus, effort, baselines, default_campaign: None })
    }

    /// The figures of one of the [`TARGETS`].
    pub fn measure(&mut self, target: u8) -> Result<Vec<Figure>> {
        Ok(match target {
            1 => [throughput::with_delays(self)?, campaign::library_share(self)?].concat(),
            2 => throughput::without_delays(self)?,
            3 => [throughput::host_only(self)?, campaign::two_cores(self)?].concat(),
            4 => recovery::after_a_fault(self)?,
            5 => campaign::eight_devices(self)?,
            6 => [load::growth(self)?, readers::costs(self)?].concat(),
            7 => campaign::memory(self)?,
            _ => anyhow::bail!("there is no target {target}"),
        })
    }

    /// The vendor's if they are given, and else the simulator's.
    fn first_phases(&self) -> Target {
        let vendor = self.vendor.map(|home| Target::new(&self.simulator.executable, home));
        Target { host_only: true, ..vendor.unwrap_or_else(|| self.simulator.clone()) }
    }

    /// About 100 µs a launch and 10 GB/s. A wait spins, since sleeping would overshoot.
    fn device_like(&self) -> Target {
        (self.simulator.clone())
            .with_env("NPUFUZZ_SIM_LAUNCH_US", "100")
            .with_env("NPUFUZZ_SIM_COPY_NS_PER_BYTE", "0.1")
            .with_env("NPUFUZZ_SIM_WAIT", "spin")
    }
}

impl Effort {
    pub const FULL: Self = Self {
        rounds: 5,
        small_cases: 1500,
        campaign: Duration::from_secs(16),
        fleets: &[16, 64, 256, 1024],
        findings: 5000,
    };
    /// Shows that the benchmark works; its figures mean little.
    pub const QUICK: Self = Self {
        rounds: 1,
        small_cases: 50,
        campaign: Duration::from_secs(2),
        fleets: &[16],
        findings: 100,
    };
}

impl Figure {
    fn new(name: impl Into<String>, value: f64, bound: Option<Bound>, basis: String) -> Self {
        Self { name: name.into(), value, bound, basis }
    }

    pub fn is_met(&self) -> Option<bool> {
        self.bound.map(|bound| match bound {
            Bound::AtLeast(least) => self.value >= least,
            Bound::AtMost(most) => self.value <= most,
        })
    }
}

type Contender<'a> = &'a mut dyn FnMut() -> Result<Duration>;

/// The median time of each contender. Taking turns spreads a host's noise over all of them.
fn race<const N: usize>(rounds: usize, mut contenders: [Contender; N]) -> Result<[Duration; N]> {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            times.push(contender()?);
        }
    }
    Ok(times.map(|mut times| percentile(&mut times, 50)))
}

fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort_unstable();
    times.get(times.len() * percent / 100).copied().unwrap_or_default()
}
