//! Waiting for a process to be ready, and making it the active one.

use std::time::Instant;

use super::{Mode, Pool, keep_dying};
use crate::worker::IDLE_DEATHS;
use crate::{SandboxError, stopping};

impl Pool {
    /// Chooses the process for `self.operator`, and hands it what a lost one has left.
    pub(super) fn activate(&mut self, mode: Mode, is_fresh: bool) -> Result<(), SandboxError> {
        let (lost, mut has_renewed) = (self.active, false);
        let mut tries = self.members.len() + IDLE_DEATHS as usize;
        let chosen = loop {
            tries = tries.checked_sub(1).ok_or_else(keep_dying)?;
            let chosen = self.choose(mode, is_fresh).map_or_else(|| self.order(mode), Ok)?;
            // A cold call has a longer limit, which would make every hang dearer.
            if !is_fresh && mode == Mode::default() {
                self.warm(chosen, &self.operator.clone());
            }
            match self.admit(chosen) {
                Ok(true) => break chosen,
                Ok(false) => {}
                // The driver may only have refused one process too many.
                Err(SandboxError::Start(_)) if !has_renewed && !stopping::is_stopping() => {
                    has_renewed = true;
                    self.renew();
                }
                Err(error) => return Err(error),
            }
        };
        if has_renewed {
            self.halve_spares();
        }
        self.active = chosen;
        self.members[chosen].last_used = Instant::now();
        // A fresh process is for one call, and its log must tell of no other.
        if !is_fresh {
            self.have_remembered()?;
        }
        if let Ok([new, old]) = self.members.get_disjoint_mut([chosen, lost])
            && old.worker.process_id().is_none()
        {
            new.worker.take_over(&mut old.worker);
        }
        self.make_room(mode);
        self.order_spares();
        Ok(())
    }

    /// Waits for a member's start and warm-ups, and makes it a resident. False if they ended it.
    pub(super) fn admit(&mut self, at: usize) -> Result<bool, SandboxError> {
        let started = Instant::now();
        let admitted = self.await_member(at);
        self.waiting_time += started.elapsed();
        match admitted {
            Ok(true) => self.members[at].is_resident = true,
            _ => drop(self.retire(at)),
        }
        admitted
    }

    fn await_member(&mut self, at: usize) -> Result<bool, SandboxError> {
        let member = &mut self.members[at];
        if !member.is_resident {
            self.launcher.check_installation()?;
        }
        member.worker.platform()?;
        self.start_time = self.start_time.into_iter().chain(member.worker.start_time()).min();
        for operator in std::mem::take(&mut member.warm_ups) {
            match member.worker.await_reply(1, &mut self.symbols)? {
                Some(reply) if !reply.last => member.worker.pop(|_| ())?,
                ending => {
                    if ending.is_some_and(|reply| !reply.passes()) {
                        self.loads.forget_known_good(&operator);
                    }
                    member.worker.cancel();
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Gives the active process the known-good call that it needs to recover from a crash.
    pub(super) fn have_remembered(&mut self) -> Result<(), SandboxError> {
        let member = &mut self.members[self.active];
        if member.mode == Mode::default()
            && member.remembers.as_ref() != Some(&self.operator)
            && let Some(call) = self.loads.for_recovery(&self.operator)
            && call.send_to_remember(&mut member.worker)
        {
            member.remembers = Some(self.operator.clone());
            // A process that has died shows at the next request.
            match member.worker.await_reply(1, &mut self.symbols)? {
                Some(_) => member.worker.pop(|_| ())?,
                None => member.worker.cancel(),
            }
        }
        Ok(())
    }
}
