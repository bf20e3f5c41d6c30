//! Following findings from build to build.

use npufuzz_model::{Build, Evidence, Reliability, Soc};
use serde::{Deserialize, Serialize};

use super::entry::Entry;

/// The chance of calling a finding fixed that is only hiding.
const RISK: f64 = 0.001;
const CLEAN_RUNS: std::ops::RangeInclusive<u32> = 3..=1000;

/// The ids of all builds, in the order in which they appeared.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Builds(Vec<String>);

/// Builds that succeed each other. Hardware, the simulator and the vector core model run other
/// code, so none says anything of a fix on another.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Lineage {
    soc: Soc,
    simulated: bool,
    on_the_model: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Fate<'a> {
    Open,
    Fixed(&'a Evidence),
    Regressed(&'a Evidence),
}

pub(super) fn clean_runs_needed(reliability: Reliability) -> u32 {
    // The rule of succession: a few hits in as many runs do not make a certainty.
    let chance = (f64::from(reliability.hits) + 1.0) / (f64::from(reliability.runs) + 2.0);
    let runs = (RISK.ln() / (1.0 - chance).ln()).ceil() as u32;
    runs.clamp(*CLEAN_RUNS.start(), *CLEAN_RUNS.end())
}

impl Builds {
    pub fn knows(&self, build: &Build) -> bool {
        self.0.contains(&build.id)
    }

    pub fn add(&mut self, build: &Build) {
        self.0.push(build.id.clone());
    }

    /// Later builds are greater: by CANN release, and within one by when they appeared.
    fn age(&self, build: &Build) -> (Vec<u32>, usize) {
        let version = build.cann_version.as_deref().unwrap_or_default();
        let release = version.split(['.', '-', '+']).map_while(|part| part.parse().ok()).collect();
        (release, self.0.iter().position(|id| *id == build.id).unwrap_or(usize::MAX))
    }

    /// Whether an entry should be replayed on a build.
    pub fn wants(&self, entry: &Entry, build: &Build) -> bool {
        let evidence = &entry.tally.evidence;
        let settled = entry.tally.shown_on(build)
            || evidence.iter().any(|e| e.build.id == build.id && e.clean);
        let tried = entry.next.is_some() || entry.reliability.runs > 0;
        let listed = entry.merged_into.is_some() || !entry.provisional;
        let open = entry.dismissed.is_none() && entry.obsolete.is_none() && entry.shows_alone();
        if !tried || !listed || !open || settled {
            return false;
        }
        let variants = [evidence.as_slice()];
        let shown = Lineage::all(build.soc, build.simulated).flat_map(|l| shown_on(&variants, l));
        match shown.map(|shown| self.age(&shown.build)).min() {
            Some(first) => first < self.age(build),
            // Hardware does not wait for a simulator, whose agent may have left.
            None => entry.next.is_none() || !build.simulated && !entry.tally.shown_on_hardware(),
        }
    }

    /// Whether a real or a simulated SoC has shown it, and no later build of its lineage is clean.
    pub fn is_open(&self, evidence: &[Evidence], soc: Soc, simulated: bool) -> bool {
        Lineage::all(soc, simulated).any(|lineage| {
            let fate = self.fate_on(&[evidence], lineage);
            matches!(fate, Some(Fate::Open | Fate::Regressed(_)))
        })
    }

    /// What has become of a finding, from the evidence of each of its variants. Once hardware has
    /// shown it, hardware alone decides.
    pub fn fate<'a>(&self, variants: &[&'a [Evidence]]) -> Fate<'a> {
        let simulated = variants.iter().copied().flat_map(proofs).all(|e| e.build.simulated);
        let lineages = Soc::ALL.iter().flat_map(|&soc| Lineage::all(soc, simulated));
        let fates: Vec<_> = lineages
            .filter_map(|lineage| Some((lineage, self.fate_on(variants, lineage)?)))
            .collect();
        if let Some((_, fate)) = fates.iter().find(|(_, fate)| matches!(fate, Fate::Regressed(_))) {
            return *fate;
        }
        let fixes = fates.iter().filter_map(|(_, fate)| match fate {
            Fate::Fixed(fix) => Some(*fix),
            _ => None,
        });
        let Some(fix) = fixes.max_by_key(|fix| self.age(&fix.build)) else { return Fate::Open };
        let mut open = fates.iter().filter(|(_, fate)| *fate == Fate::Open);
        if open.all(|(lineage, _)| self.is_latecomer(variants, *lineage, fix)) {
            Fate::Fixed(fix)
        } else {
            Fate::Open
        }
    }

    /// Whether a SoC appeared only after the fix, with packages that are known to predate it.
    fn is_latecomer(&self, variants: &[&[Evidence]], lineage: Lineage, fix: &Evidence) -> bool {
        let same_packages = |a: &Evidence, b: &Evidence| {
            a.build.cann_version == b.build.cann_version && a.served_by == b.served_by
        };
        shown_on(variants, lineage).all(|late| {
            self.age(&late.build).1 > self.age(&fix.build).1
                && shown_on(variants, Lineage::of(fix)).any(|old| same_packages(old, late))
        })
    }

    /// `None` if the lineage has never shown it.
    fn fate_on<'a>(&self, variants: &[&'a [Evidence]], lineage: Lineage) -> Option<Fate<'a>> {
        let all = || variants.iter().copied().flatten();
        let last = shown_on(variants, lineage).max_by_key(|shown| self.age(&shown.build))?;
        let fixes_all = |fix: &&Evidence| {
            let age = self.age(&fix.build);
            let mut older = variants
                .iter()
                .filter(|variant| shown_on(&[**variant], lineage).any(|e| self.age(&e.build) < age))
                .peekable();
            let clean = |e: &Evidence| e.clean && e.build.id == fix.build.id;
            older.peek().is_some() && older.all(|variant| variant.iter().any(clean))
        };
        let mut fixes: Vec<_> =
            all().filter(|e| e.clean && Lineage::of(e) == lineage).filter(fixes_all).collect();
        fixes.sort_by_key(|fix| self.age(&fix.build));
        Some(match fixes.iter().find(|fix| self.age(&fix.build) > self.age(&last.build)) {
            Some(fix) => Fate::Fixed(fix),
            None if fixes.is_empty() => Fate::Open,
            None => Fate::Regressed(last),
        })
    }
}

impl Lineage {
    pub fn of(evidence: &Evidence) -> Self {
        let Build { soc, simulated, .. } = evidence.build;
        Self { soc, simulated, on_the_model: simulated && evidence.served_by.is_on_the_model() }
    }

    /// A build alone does not tell whether an operator's kernels run on the model.
    fn all(soc: Soc, simulated: bool) -> impl Iterator<Item = Self> {
        [false, true].into_iter().map(move |on_the_model| Self { soc, simulated, on_the_model })
    }
}

/// The builds that have shown an entry. If it began on a simulated build, a device's hits may be of
/// other cases, and count only once a device has shown it by the entry's own.
pub(super) fn proofs(evidence: &[Evidence]) -> impl Iterator<Item = &Evidence> {
    let is_real = evidence.first().is_some_and(|first| !first.build.simulated)
        || evidence.iter().any(|e| !e.build.simulated && e.reliability.hits > 0);
    evidence.iter().filter(move |e| e.shown() && (e.build.simulated || is_real))
}

fn shown_on<'a>(
    variants: &[&'a [Evidence]],
    lineage: Lineage,
) -> impl Iterator<Item = &'a Evidence> {
    variants.iter().copied().flat_map(proofs).filter(move |e| Lineage::of(e) == lineage)
}
