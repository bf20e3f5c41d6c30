//! A campaign goes on while its processes are killed at random, and its power and links are cut.
//!
//! `NPUFUZZ_CHAOS_KILLS` and `NPUFUZZ_CHAOS_SEED` make it longer, or different.

mod audit;
mod doubles;
mod fleet;
mod network;

use std::time::Duration;
use std::{env, thread};

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use self::fleet::{AGENTS, Fleet};
use self::network::Network;
use crate::bad_host::Loss;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Blow {
    KillSandbox,
    KillAgent,
    KillCoordinator,
    /// Of the coordinator's host and an agent's at once. It counts as one kill.
    CutPower,
    CutLink,
}

const KILLS: [Blow; 4] =
    [Blow::KillSandbox, Blow::KillAgent, Blow::KillCoordinator, Blow::CutPower];

#[test]
fn kills_lose_nothing_and_count_nothing_twice() {
    endure(Network::loopback(), &KILLS);
}

#[test]
#[ignore = "needs root and iproute2"]
fn kills_and_cut_links_lose_nothing_and_count_nothing_twice() {
    endure(Network::namespaces(), &[&KILLS[..], &[Blow::CutLink]].concat());
}

/// Each round deals its blows in a random order, and then the farm must get back to work.
fn endure(network: Network, round: &[Blow]) {
    let setting = |name, default| env::var(name).map_or(default, |value| value.parse().unwrap());
    let (kills, seed) = (setting("NPUFUZZ_CHAOS_KILLS", 12), setting("NPUFUZZ_CHAOS_SEED", 1));
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let (mut fleet, mut round) = (Fleet::start(network, seed), round.to_vec());
    let rounds = kills.div_ceil(KILLS.len() as u64);
    for number in 0..rounds {
        fleet.wait_for_progress();
        let loss = if number % 2 == 0 { Loss::Everything } else { Loss::Contents };
        round.shuffle(&mut random);
        for blow in &round {
            thread::sleep(Duration::from_millis(random.random_range(0..300)));
            let agent = random.random_range(0..AGENTS);
            match blow {
                Blow::KillSandbox => fleet.kill_sandbox(agent),
                Blow::KillAgent => fleet.kill_agent(agent, None),
                Blow::KillCoordinator => fleet.kill_coordinator(None),
                Blow::CutPower => fleet.cut_power(agent, loss),
                Blow::CutLink => fleet.network.set_link(agent, "down"),
            }
        }
        if round.contains(&Blow::CutLink) {
            // Sometimes for longer than a lease lasts.
            thread::sleep(Duration::from_millis(random.random_range(0..4000)));
            (0..AGENTS).for_each(|agent| fleet.network.set_link(agent, "up"));
        }
    }
    fleet.wait_for_progress();
    println!("seed {seed}, {rounds} times {round:?}: {}", fleet.finish());
}
