//! Handing out the checks of reproducers.

use std::collections::{BTreeSet, HashMap};

use npufuzz_corpus::Corpus;
use npufuzz_model::{AnnouncedBuild, Assessed, ReproducerState, Work};
use npufuzz_proto::{Installation, from_json};
use npufuzz_report::is_confirmed;

use super::dispatch::Offer;
use super::fleet::Taker;
use super::leases::Task;
use super::{Farm, PoolKey};
use crate::findings::{Checker, Site};

#[derive(Default)]
pub(super) struct Checkers {
    /// By device, for those whose agents take checks at all.
    has_compiler: HashMap<String, bool>,
    are_off: bool,
}

impl Checkers {
    pub fn note(&mut self, site: &Site, installation: &Installation) {
        let announced = from_json::<AnnouncedBuild>("the build", &installation.build_json);
        match announced.ok().and_then(|announced| announced.has_compiler) {
            Some(has_compiler) => self.has_compiler.insert(site.device.clone(), has_compiler),
            None => self.has_compiler.remove(&site.device),
        };
    }

    fn of<'a>(&self, site: &'a Site) -> Option<Checker<'a>> {
        let has_compiler = *self.has_compiler.get(&site.device).filter(|_| !self.are_off)?;
        Some(Checker { site, has_compiler })
    }
}

impl Farm {
    pub fn check_no_reproducers(&mut self) {
        self.checkers.are_off = true;
    }

    /// A check waits for all triage but that of findings which stay suspect whatever comes of it.
    pub(super) fn triage_or_check(
        &mut self,
        taker: &Taker,
        pool: &PoolKey,
        on_credit: bool,
    ) -> Option<Offer> {
        let must_wait = self.stored.ledger.has_telling_work(&taker.site);
        let check = if must_wait { None } else { self.check_job(taker, pool, on_credit, None) };
        check
            .or_else(|| self.triage_job(taker, pool, on_credit))
            .or_else(|| self.check_job(taker, pool, on_credit, None))
    }

    /// For one of these operators, or for any.
    pub(super) fn check_job(
        &mut self,
        taker: &Taker,
        key: &PoolKey,
        on_credit: bool,
        operators: Option<&BTreeSet<String>>,
    ) -> Option<Offer> {
        let checker = self.checkers.of(&taker.site).filter(|_| !self.is_paused())?;
        let job = self.stored.ledger.next_check(&checker, is_runnable(&self.corpus, operators))?;
        let Work::Triage(work) = job.work.clone() else { return None };
        let contract = self.contract(&job.operator).ok()?;
        Some((contract, job.into(), Task::Triage { pool: key.clone(), work, on_credit }))
    }

    pub(super) fn has_reproducer_to_check(&mut self, operators: Option<&BTreeSet<String>>) -> bool {
        let (ledger, runnable) = (&mut self.stored.ledger, is_runnable(&self.corpus, operators));
        let mut checkers = self.fleet.online().iter().filter_map(|site| self.checkers.of(site));
        checkers.any(|checker| ledger.has_check(&checker, &runnable))
    }

    /// Marks the unchecked reproducers that a connected agent with a compiler is going to run.
    pub fn mark_pending_checks(&mut self, findings: &mut [Assessed]) {
        let checkers = self.fleet.online().iter().filter_map(|site| self.checkers.of(site));
        let checkers = Vec::from_iter(checkers.filter(|checker| checker.has_compiler));
        for finding in findings.iter_mut().filter(|finding| is_confirmed(finding)) {
            if finding.assessment.reproducer == Some(ReproducerState::Unchecked)
                && checkers.iter().any(|it| self.stored.ledger.will_check(&finding.id, it))
                && self.corpus.contract(&finding.operator).is_ok()
            {
                finding.assessment.reproducer = Some(ReproducerState::Pending);
            }
        }
    }
}

fn is_runnable(corpus: &Corpus, operators: Option<&BTreeSet<String>>) -> impl Fn(&str) -> bool {
    move |name| operators.is_none_or(|it| it.contains(name)) && corpus.contract(name).is_ok()
}
