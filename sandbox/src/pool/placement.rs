//! Which process an operator gets, and which resident gives way.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use super::{Member, Mode, Pool};

/// What counts for a wait whose length is unknown or should be over by now.
const MOMENT: Duration = Duration::from_millis(1);

impl Pool {
    /// The process that can serve `self.operator` soonest. Operators are spread over several
    /// residents, and those that end processes kept apart, so that a loss costs few loads.
    pub(super) fn choose(&self, mode: Mode, is_fresh: bool) -> Option<usize> {
        let (operator, most) = (self.operator.as_str(), self.most_residents(mode));
        let is_risky = |operator: &str| most > 1 && self.loads.ends_processes(operator);
        let suits = |member: &Member| match member.is_resident {
            _ if is_fresh => member.operators.is_empty(),
            false => true,
            true if is_risky(operator) => member.operators.iter().all(|it| is_risky(it)),
            true if member.operators.contains(operator) => true,
            true => !member.operators.iter().any(|it| is_risky(it)),
        };
        let has_room = self.residents(mode).count() < most.div_ceil(2);
        let may_take_a_spare = has_room || is_fresh || is_risky(operator);
        let cost = |member: &Member| {
            let is_warm = member.operators.contains(operator);
            let load = if is_warm { Duration::ZERO } else { self.loads.time_of(operator) + MOMENT };
            let is_needless = !member.is_resident && !may_take_a_spare;
            let latest = Reverse((member.is_resident && is_warm).then_some(member.last_used));
            (is_needless, member.wait() + load, latest, member.operators.len())
        };
        let members = self.members.iter().enumerate();
        let live = members.filter(|(_, it)| it.mode == mode && (it.is_resident || it.is_spare()));
        live.filter(|(_, it)| suits(it)).min_by_key(|(_, it)| cost(it)).map(|(at, _)| at)
    }

    /// Retires the residents whose loss costs the fewest loads, until few enough are left.
    pub(super) fn make_room(&mut self, mode: Mode) {
        while self.residents(mode).count() > self.most_residents(mode) {
            let cost = |&at: &usize| {
                let is_nowhere_else = |operator: &&String| {
                    let mut others = self.residents(mode).filter(|other| *other != at);
                    !others.any(|other| self.members[other].operators.contains(*operator))
                };
                let member = &self.members[at];
                (member.operators.iter().filter(is_nowhere_else).count(), member.last_used)
            };
            let idle = self.residents(mode).filter(|at| *at != self.active);
            let Some(cheapest) = idle.min_by_key(cost) else { return };
            self.retire(cheapest);
        }
    }

    pub(super) fn residents(&self, mode: Mode) -> impl Iterator<Item = usize> {
        let members = self.members.iter().enumerate();
        members.filter(move |(_, it)| it.is_resident && it.mode == mode).map(|(at, _)| at)
    }

    fn most_residents(&self, mode: Mode) -> usize {
        match self.is_slow() {
            false => 1,
            true if mode == Mode::default() => self.spares_needed(),
            true => 2,
        }
    }
}

impl Member {
    /// About how long it is until it can make a call.
    pub(super) fn wait(&self) -> Duration {
        let is_ready = self.worker.start_time().is_some();
        match is_ready && self.worker.completed() >= self.warm_ups.len() {
            true => Duration::ZERO,
            false => self.ready_at.saturating_duration_since(Instant::now()).max(MOMENT),
        }
    }
}
