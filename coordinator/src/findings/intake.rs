//! Folding hits into entries.

use npufuzz_model::{Doubt, Hit, HitSignature, Hits, Kind, Soc, Stage, StraySite};
use npufuzz_policy::{explains, may_stand_for};
use sha2::{Digest, Sha256};

use super::entry::{Entry, Sighting, Source};
use super::{Ledger, Origin};

/// Hits that wait for an entry's triage to end.
const MAX_WAITING: usize = 8;
/// Hits that do not repeat are tried again when their count doubles, or grows by this.
const RETRY_HITS: u64 = 64;
/// Past this many entries, each further one in a bucket needs twice as many unexplained hits.
const FREE_ENTRIES: usize = 8;
const MAX_BUCKET_ENTRIES: usize = 24;
/// Bounds the buckets of an operator whose causes are not stable, such as random stack frames.
const MAX_KIND_ENTRIES: usize = 96;

impl Ledger {
    /// Takes a fuzz job's hits; `cases_before` counts the operator's cases before that job.
    pub fn record(&mut self, origin: &Origin, cases_before: u64, hits: Vec<Hits>) {
        self.meet(&origin.site.build);
        for group in hits {
            let mut left = group.count;
            for (remaining, hit) in (1..=group.samples.len() as u64).rev().zip(group.samples) {
                let count = left.div_ceil(remaining);
                left -= count;
                self.place(Sighting::new(origin, hit, count, cases_before + group.first_case));
            }
        }
    }

    /// Takes `count` reports of one cause from a log, and gives the id of their finding. The hit's
    /// case is ignored; its doubt, if any, makes the finding suspect.
    pub fn record_log(&mut self, hit: Hit, count: u64, soc: Option<Soc>, now: u64) -> String {
        let known = self.bucket(&hit.signature).find(|entry| entry.source == Source::Log);
        let id = known.map(|entry| entry.id.clone()).unwrap_or_else(|| {
            let mut entry = self.new_entry(hit, Source::Log);
            (entry.soc, entry.tally.first_seen) = (soc, now);
            self.insert(entry)
        });
        self.edit_tally(&id, |tally| (tally.hits, tally.last_seen) = (tally.hits + count, now));
        id
    }

    /// Counts a hit for the entry whose region holds it, or else sees to its triage.
    pub(super) fn place(&mut self, sighting: Sighting) {
        let hit = &sighting.hit;
        if sighting.source == Source::Aside {
            let known = self.bucket(&hit.signature).find(|entry| entry.source == Source::Aside);
            return match known.map(|entry| entry.id.clone()) {
                Some(id) => self.edit_tally(&id, |tally| tally.count(&sighting)),
                None => drop(self.open(&sighting, false)),
            };
        }
        let stands_for_it = |entry: &&Entry| {
            entry.source.is_triaged()
                && is_open_to(entry, &sighting)
                && may_stand_for(&entry.hit, hit)
        };
        let bucket: Vec<_> = self.bucket(&hit.signature).filter(stands_for_it).collect();
        let mut proven = self.now.entries_of(&hit.signature.operator).filter(|entry| {
            is_open_to(entry, &sighting) && (entry.trigger.is_some() || entry.shows_alone())
        });
        let explaining = proven.find(|entry| explains(&entry.known(), hit, sighting.build.soc));
        drop(proven);
        if let Some(entry) = explaining {
            return self.edit_tally(&entry.id.clone(), |tally| tally.count(&sighting));
        }
        if let Some(entry) = bucket.iter().find(|entry| entry.next.is_some()) {
            return self.wait_for(&entry.id.clone(), sighting);
        }
        if let Some(entry) = bucket.iter().find(|entry| !entry.shows_alone()) {
            return self.try_again(&entry.id.clone(), sighting);
        }
        let provisional = !bucket.is_empty();
        match self.overflow(&bucket, hit) {
            None => drop(self.open(&sighting, provisional)),
            Some(id) => self.edit_tally(&id, |tally| {
                tally.count(&sighting);
                tally.unexplained += sighting.count;
            }),
        }
    }

    /// The entry that must take a hit because no further one may be opened for it yet.
    fn overflow(&self, bucket: &[&Entry], hit: &Hit) -> Option<String> {
        let of_kind = self.now.entries_of(&hit.signature.operator);
        let of_kind: Vec<_> = of_kind.filter(|entry| entry.kind() == hit.signature.kind).collect();
        let unexplained: u64 = bucket.iter().map(|entry| entry.tally.unexplained).sum();
        let full = of_kind.len() >= MAX_KIND_ENTRIES
            || bucket.len() >= MAX_BUCKET_ENTRIES
            || bucket.len().checked_sub(FREE_ENTRIES).is_some_and(|past| unexplained < 4 << past);
        bucket.first().or(of_kind.first()).filter(|_| full).map(|entry| entry.id.clone())
    }

    /// Keeps the first few hits, which date a second cause best, and counts the rest.
    fn wait_for(&mut self, id: &str, sighting: Sighting) {
        let entry = self.now.entry(id);
        let known = |hit: &Hit| hit.case == sighting.hit.case;
        let keep = entry.waiting.len() < MAX_WAITING
            && !known(&entry.hit)
            && !entry.waiting.iter().any(|waiting| known(&waiting.hit));
        self.edit_tally(id, |tally| tally.count(&sighting));
        if keep {
            self.edit(id, |entry| entry.waiting.push(sighting));
        }
    }

    /// Counts a hit like one that did not repeat, and now and then tries whether this one does.
    fn try_again(&mut self, id: &str, sighting: Sighting) {
        let round = |hits: u64| (hits.checked_ilog2(), hits / RETRY_HITS);
        let hits = self.now.entry(id).tally.hits;
        self.edit_tally(id, |tally| tally.count(&sighting));
        if round(hits) != round(hits + sighting.count) {
            self.edit(id, |entry| {
                if sighting.build.simulated {
                    entry.tally.forget_hardware_replays();
                }
                entry.hit = sighting.hit;
                entry.advance(Some(Stage::Confirm));
            });
        }
    }

    /// Places the hits that waited for an entry, now that its triage is over.
    pub(super) fn release_waiting(&mut self, id: &str) {
        let mut waiting = Vec::new();
        self.edit(id, |entry| {
            waiting = std::mem::take(&mut entry.waiting);
            waiting.retain(|it| {
                entry.shows_alone() && !explains(&entry.known(), &it.hit, it.build.soc)
            });
            for sighting in &waiting {
                entry.tally.hits = entry.tally.hits.saturating_sub(sighting.count);
                let evidence = entry.tally.evidence_for(&sighting.build, &sighting.served_by);
                evidence.hits = evidence.hits.saturating_sub(sighting.count);
            }
        });
        waiting.into_iter().for_each(|sighting| self.place(sighting));
    }

    pub(super) fn open(&mut self, sighting: &Sighting, provisional: bool) -> String {
        let mut entry = self.new_entry(sighting.hit.clone(), sighting.source);
        entry.soc = Some(sighting.build.soc);
        entry.contract.clone_from(&sighting.contract);
        entry.provisional = provisional;
        entry.tally.count(sighting);
        self.insert(entry)
    }

    fn new_entry(&self, hit: Hit, source: Source) -> Entry {
        // A signature may have several bugs, so the case is in it too: no id then names one bug in
        // one store and another in the next.
        let HitSignature { operator, kind, cause } = &hit.signature;
        let identity = format!("{operator} {kind} {cause} {}", hit.case);
        let id = |n: u64| hex::encode(&Sha256::digest(format!("{identity} {n}"))[..4]);
        let unused = (0..).map(id).find(|id| self.now.find(id).is_none()).unwrap_or_default();
        let seniority = self.now.next_seniority(operator);
        let mut entry = Entry::new(unused, self.next_serial, hit, source);
        entry.ties.seniority = seniority;
        entry
    }

    pub(super) fn bucket<'a>(
        &'a self,
        signature: &'a HitSignature,
    ) -> impl Iterator<Item = &'a Entry> {
        self.now
            .entries_of(&signature.operator)
            .filter(move |entry| entry.hit.signature == *signature)
    }
}

/// Whether a hit may be counted for an entry at all. A device's hit must not vanish into a finding
/// that no device has shown.
fn is_open_to(entry: &Entry, sighting: &Sighting) -> bool {
    let is_simulated = entry.tally.began_simulated() && !entry.tally.shown_on_hardware();
    entry.obsolete.is_none() && (sighting.build.simulated || !is_simulated)
}

impl Sighting {
    pub fn new(origin: &Origin, hit: Hit, count: u64, first_case: u64) -> Self {
        let is_aside = hit.signature.kind == Kind::Sanitizer
            && StraySite::of(&hit.signature).is_none()
            || hit.doubt == Some(Doubt::SocsDisagree);
        let source = match (is_aside, origin.site.host_only) {
            (true, _) => Source::Aside,
            (false, true) => Source::HostOnly,
            (false, false) => Source::Device,
        };
        Self {
            hit,
            count,
            first_case,
            build: origin.site.build.clone(),
            served_by: origin.served_by.clone(),
            device: origin.site.device.clone(),
            source,
            contract: origin.contract.to_owned(),
            time: origin.now,
        }
    }
}
