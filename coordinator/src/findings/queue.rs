//! Which triage job a device gets next.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use npufuzz_model::{Build, Hit, Job, Kind, Severity, Stage, TriageWork, Work};
use npufuzz_policy::excuses_of;

use super::builds::{Builds, clean_runs_needed};
use super::entry::{Entry, Source};
use super::habits::Habits;
use super::{Ledger, Site};

/// A stage that comes to nothing this often is given up.
pub(super) const MAX_ATTEMPTS: u32 = 3;

/// What is left to do. Nothing here is stored: it follows from the entries.
#[derive(Default)]
pub(super) struct Queue {
    stages: BTreeSet<(Priority, String)>,
    priorities: HashMap<String, Priority>,
    /// Those seen so far; an entry that came before its habit keeps its place.
    habits: Habits,
    /// By build id.
    replays: HashMap<String, Replays>,
    /// The entries that a device works on, with the build if that is a replay.
    leased: HashMap<String, Option<String>>,
}

struct Replays {
    build: Build,
    owed: BTreeSet<String>,
    /// By entry, the replays that came to nothing.
    attempts: HashMap<String, u32>,
}

/// The least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Priority {
    purpose: Purpose,
    attempts: u32,
    cost: Cost,
    stage: Stage,
    provisional: bool,
    severity: Severity,
    serial: u64,
}

/// Of each probe that shows the hit, since quicker descriptions go first. Most crashes cost no process.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cost {
    Call,
    Process,
    /// A process and a time-out, or two processes.
    More,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Purpose {
    /// Decides whether a finding is true: its repeats, its control, and the lifting of its excuses.
    Verdict,
    Description,
    /// The finding stays suspect whatever comes of the job.
    Aside,
}

impl Ledger {
    /// Leases the most urgent job that `site` can do. `online` are all devices that take jobs, and
    /// `runnable` says whether an operator can run on `site`.
    pub fn next_job(
        &mut self,
        site: &Site,
        online: &[Site],
        runnable: impl Fn(&str) -> bool,
    ) -> Option<Job> {
        self.next_job_among(site, online, Purpose::Aside, |hit| runnable(&hit.signature.operator))
    }

    /// Only a job that is as urgent as `purpose`. A replay is as urgent as a description.
    pub(crate) fn next_job_among(
        &mut self,
        site: &Site,
        online: &[Site],
        purpose: Purpose,
        runnable: impl Fn(&Hit) -> bool,
    ) -> Option<Job> {
        self.meet(&site.build);
        self.list_replays(&site.build);
        let suits = |(entry, stage): &(&Entry, Stage)| {
            let better_elsewhere = *stage == Stage::Confirm
                && entry.attempts == 0
                && entry.tally.devices == [site.device.as_str()]
                && online
                    .iter()
                    .any(|other| other.device != site.device && can_triage(other, entry));
            !self.queue.leased.contains_key(&entry.id) && !better_elsewhere && runnable(&entry.hit)
        };
        let is_urgent = |(entry, stage): &(&Entry, Stage)| match stage {
            Stage::Replay => Purpose::Description <= purpose,
            _ => self.queue.priorities[&entry.id].purpose <= purpose,
        };
        let (entry, stage) = self.open_work(site).take_while(is_urgent).find(suits)?;
        let (id, job) = (entry.id.clone(), self.job(entry, stage, site));
        self.queue.leased.insert(id, (stage == Stage::Replay).then(|| site.build.id.clone()));
        Some(job)
    }

    /// Whether any of these devices has, or could get, a job.
    pub fn has_work(&self, online: &[Site], runnable: impl Fn(&str) -> bool) -> bool {
        let has_work = |site: &Site| {
            let unlisted = !self.queue.replays.contains_key(&site.build.id);
            let owed =
                |entry: &&Entry| can_run(site, entry) && self.now.builds.wants(entry, &site.build);
            let unlisted = unlisted.then(|| self.now.all().filter(owed));
            let listed = self.open_work(site).map(|(entry, _)| entry);
            listed.chain(unlisted.into_iter().flatten()).any(|entry| runnable(entry.operator()))
        };
        online.iter().any(has_work)
    }

    /// Whether `site` could take a stage that may confirm or describe a finding.
    pub(crate) fn has_telling_work(&self, site: &Site) -> bool {
        self.has_stage_up_to(Purpose::Description, site)
    }

    pub(crate) fn has_verdicts_to_reach(&self, site: &Site) -> bool {
        self.has_stage_up_to(Purpose::Verdict, site)
    }

    fn has_stage_up_to(&self, purpose: Purpose, site: &Site) -> bool {
        let stages = self.queue.stages.iter().take_while(|(job, _)| job.purpose <= purpose);
        let mut open = stages.filter(|(_, id)| !self.queue.is_leased(id));
        open.any(|(_, id)| can_triage(site, self.now.entry(id)))
    }

    /// The triage stages and replays that are not done yet.
    pub fn queue_depth(&self) -> usize {
        let replays = self.queue.replays.values().map(|replays| replays.owed.len());
        self.queue.stages.len() + replays.sum::<usize>()
    }

    /// Takes back a job that gave no result.
    pub fn work_lost(&mut self, work: &TriageWork) {
        self.came_to_nothing(&work.finding, work.stage);
    }

    pub(super) fn came_to_nothing(&mut self, id: &str, stage: Stage) {
        if let Some(Some(build)) = self.queue.leased.remove(id)
            && let Some(replays) = self.queue.replays.get_mut(&build)
        {
            *replays.attempts.entry(id.to_owned()).or_default() += 1;
            self.edit_tally(id, |_| ());
        } else if let Some(entry) = self.now.find(id).filter(|entry| entry.next == Some(stage)) {
            if entry.attempts + 1 < MAX_ATTEMPTS {
                self.edit(id, |entry| entry.attempts += 1);
            } else {
                self.conclude(id);
            }
        }
    }

    /// The work that `site` could do, the most urgent first.
    fn open_work<'a>(&'a self, site: &'a Site) -> impl Iterator<Item = (&'a Entry, Stage)> {
        let stages = move |verdicts: bool| {
            let queued = self.queue.stages.iter();
            let queued =
                queued.filter(move |(job, _)| (job.purpose == Purpose::Verdict) == verdicts);
            let queued = queued.map(|(priority, id)| (self.now.entry(id), priority.stage));
            queued.filter(|(entry, _)| can_triage(site, entry))
        };
        let owed = self.queue.replays.get(&site.build.id).into_iter().flat_map(|list| &list.owed);
        let replays = owed.map(|id| self.now.entry(id)).filter(|entry| can_run(site, entry));
        stages(true).chain(replays.map(|entry| (entry, Stage::Replay))).chain(stages(false))
    }

    fn list_replays(&mut self, build: &Build) {
        self.queue.replays.entry(build.id.clone()).or_insert_with(|| {
            let wanted = self.now.all().filter(|entry| self.now.builds.wants(entry, build));
            let owed = wanted.map(|entry| entry.id.clone()).collect();
            Replays { build: build.clone(), owed, attempts: HashMap::new() }
        });
    }

    fn job(&self, entry: &Entry, stage: Stage, site: &Site) -> Job {
        let mut known_regions = self.known_regions_on(entry.operator(), &site.build);
        known_regions.retain(|region| region.finding != entry.id);
        let related = entry.waiting.iter().map(|sighting| &sighting.hit).chain(&entry.unshrunk);
        let mut hit = entry.hit.clone();
        if stage != Stage::Confirm {
            hit.history.clear();
        }
        // A device has no trace, and shows a stray access only by a fault.
        if hit.signature.kind == Kind::Sanitizer && !site.build.simulated {
            hit.signature.kind = Kind::DeviceFault;
        }
        let work = TriageWork {
            finding: entry.id.clone(),
            stage,
            hit,
            reliability: entry.reliability,
            related: related.filter(|_| stage == Stage::Map).cloned().collect(),
            known_regions,
            runs: clean_runs_needed(entry.reliability),
        };
        Job {
            operator: entry.operator().to_owned(),
            time_budget: time_budget(stage, site.timeout) * (1 + entry.attempts),
            work: Work::Triage(work.into()),
        }
    }
}

/// An agent turns it into runs. It leaves room for the time-outs of a hang.
fn time_budget(stage: Stage, timeout: Duration) -> Duration {
    let timeouts = if matches!(stage, Stage::Confirm | Stage::Replay) { 3 } else { 2 };
    Duration::from_secs(5) + timeout * timeouts
}

/// A device that launches nothing would find a kernel's bug fixed.
pub(super) fn can_run(site: &Site, entry: &Entry) -> bool {
    site.host_only == (entry.source == Source::HostOnly)
}

fn can_triage(site: &Site, entry: &Entry) -> bool {
    // Only the model tells the line of a stray access.
    let can_see = site.build.simulated || entry.kind() != Kind::Sanitizer;
    // A case that a device found must stay one that a device has run.
    let may_change = !site.build.simulated || entry.tally.began_simulated();
    can_run(site, entry) && can_see && may_change && entry.tally.shown_on(&site.build)
}

impl Queue {
    pub fn update(&mut self, entry: &Entry, builds: &Builds) {
        if let Some(priority) = self.priorities.remove(&entry.id) {
            self.stages.remove(&(priority, entry.id.clone()));
        }
        self.habits.note(entry);
        if let Some(stage) = entry.next {
            let priority = self.priority(entry, stage);
            self.priorities.insert(entry.id.clone(), priority);
            self.stages.insert((priority, entry.id.clone()));
        }
        for replays in self.replays.values_mut() {
            let given_up = replays.attempts.get(&entry.id).is_some_and(|&n| n >= MAX_ATTEMPTS);
            if !given_up && builds.wants(entry, &replays.build) {
                replays.owed.insert(entry.id.clone());
            } else {
                replays.owed.remove(&entry.id);
            }
        }
    }

    fn priority(&self, entry: &Entry, stage: Stage) -> Priority {
        let is_liftable = excuses_of(&entry.hit).iter().all(|excuse| excuse.control.is_some());
        let purpose = match (stage, &entry.hit.doubt) {
            _ if self.habits.of(entry).is_some() => Purpose::Aside,
            (Stage::Confirm, _) => Purpose::Verdict,
            (Stage::Shrink, Some(_)) if is_liftable => Purpose::Verdict,
            (Stage::Shrink, None) if entry.control.is_none() => Purpose::Verdict,
            (_, None) => Purpose::Description,
            // Until it has a region, it takes the hits that could bear a control.
            (_, Some(_)) if is_liftable => Purpose::Description,
            (_, Some(_)) => Purpose::Aside,
        };
        Priority {
            purpose,
            attempts: entry.attempts,
            cost: match entry.kind() {
                _ if purpose == Purpose::Verdict => Cost::Call,
                Kind::DeviceFault => Cost::Process,
                Kind::Hang | Kind::StaleCache => Cost::More,
                _ => Cost::Call,
            },
            stage,
            provisional: entry.provisional,
            severity: entry.hit.severity,
            serial: entry.serial,
        }
    }

    pub fn habits(&self) -> &Habits {
        &self.habits
    }

    pub fn is_leased(&self, id: &str) -> bool {
        self.leased.contains_key(id)
    }

    pub fn lease(&mut self, id: &str) {
        self.leased.insert(id.to_owned(), None);
    }

    pub fn release(&mut self, id: &str) {
        self.leased.remove(id);
    }
}
