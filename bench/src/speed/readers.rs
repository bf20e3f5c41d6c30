//! What suppressions and readers cost a coordinator that holds many findings.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use npufuzz_coordinator::CampaignView;
use npufuzz_coordinator::findings::{Action, Suppression};
use npufuzz_model::Finding;
use npufuzz_proto::request::Body;
use npufuzz_proto::{ListFindings, Scope, to_json};

use super::Bound::AtMost;
use super::fleet::Fleet;
use super::played::Played;
use super::{Bench, Figure, percentile};

const SUPPRESSIONS: usize = 50;
const READERS: [&str; 3] = ["/metrics", "the list", "a lease"];

/// A coordinator with the effort's findings and a campaign on all operators.
pub(super) fn busy_fleet(bench: &Bench) -> Result<Fleet> {
    let (fleet, wanted) = (Fleet::start(&bench.simulator)?, bench.effort.findings);
    fleet.runtime.block_on(Played::seed(&fleet.remote, bench.corpus.names(), wanted))?;
    let found = fleet.ask::<Vec<Finding>>(Body::ListFindings(ListFindings {}))?.len();
    ensure!(found == wanted, "the coordinator made {found} findings of {wanted}");
    fleet.ask::<CampaignView>(Body::StartCampaign(Scope::default()))?;
    Ok(fleet)
}

pub(super) fn costs(bench: &Bench) -> Result<Vec<Figure>> {
    let (fleet, length) = (busy_fleet(bench)?, bench.effort.campaign / 16);
    // The first leases parse the contracts.
    fleet.runtime.block_on(Played::waits(&fleet.remote, length * 4))?;
    let mut times = [const { [const { Vec::new() }; READERS.len()] }; 2];
    for _ in 0..bench.effort.rounds {
        for (times, is_suppressing) in times.iter_mut().zip([false, true]) {
            if is_suppressing {
                suppress(&fleet)?;
            }
            let mut waits = fleet.runtime.block_on(Played::waits(&fleet.remote, length))?;
            times[0].push(timed(|| fleet.metric("npufuzz_findings"))?);
            times[1].push(timed(|| list(&fleet.remote))?);
            times[2].push(percentile(&mut waits, 50));
        }
        unsuppress(&fleet)?;
    }
    let [plain, suppressing] = times.map(|all| all.map(|mut times| percentile(&mut times, 50)));
    let findings = bench.effort.findings;
    let ratios = READERS.iter().zip(plain).zip(suppressing).map(|((reader, plain), with)| {
        let name = format!("{findings} findings: {reader}, {SUPPRESSIONS} suppressions / none");
        let basis = format!("{with:.2?} and {plain:.2?}");
        Figure::new(name, with.div_duration_f64(plain), Some(AtMost(2.0)), basis)
    });
    let (longest, reading) = (longest_wait_beside_a_reader(&fleet, length * 2)?, plain[1]);
    let held_up = Figure::new(
        format!("{findings} findings: longest wait for a lease beside a reader / the list"),
        longest.div_duration_f64(reading),
        Some(AtMost(0.25)),
        format!("{longest:.2?} and {reading:.2?}"),
    );
    Ok(ratios.chain([held_up]).collect())
}

/// A reader that held the farm's lock would make some lease wait for most of its time.
fn longest_wait_beside_a_reader(fleet: &Fleet, length: Duration) -> Result<Duration> {
    let (remote, is_done) = (&fleet.remote, AtomicBool::new(false));
    std::thread::scope(|threads| {
        let reader = threads.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                list(remote)?;
            }
            anyhow::Ok(())
        });
        let waits = fleet.runtime.block_on(Played::waits(remote, length));
        is_done.store(true, Ordering::Relaxed);
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(waits?.into_iter().max().unwrap_or_default())
    })
}

fn list(remote: &npufuzz_proto::Remote) -> Result<Vec<u8>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let request = Body::ListFindings(ListFindings {});
    Ok(runtime.block_on(async { remote.connect().await?.ask(request).await })?)
}

/// Each is tried on every finding, and the last two cover a fifth of them.
fn expressions() -> impl Iterator<Item = String> {
    (2..SUPPRESSIONS + 2)
        .rev()
        .map(|length| format!("self.rank == 1 && self.numel == {}", length * length))
}

fn suppress(fleet: &Fleet) -> Result<()> {
    expressions().try_for_each(|expression| {
        let (operators, reason) = ("*".to_owned(), "known".to_owned());
        let action = Action::Suppress(Suppression { expression, operators, kind: None, reason });
        fleet.ask(Body::ActJson(to_json(&action)))
    })
}

fn unsuppress(fleet: &Fleet) -> Result<()> {
    expressions().try_for_each(|expression| {
        fleet.ask(Body::ActJson(to_json(&Action::Unsuppress { expression })))
    })
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let started = Instant::now();
    work().map(|_| started.elapsed())
}
