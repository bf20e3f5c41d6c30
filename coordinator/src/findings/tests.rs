//! The ledger against a scripted agent.

mod contracts;
mod folding;
mod habits;
mod life_cycle;
mod model;
mod promises;
mod reproducers;
mod untriaged;
mod users;

use std::collections::BTreeMap;
use std::time::Duration;

use npufuzz_contract::Contract;
use npufuzz_model::{
    Build, Case, Condition, Finding, Hit, HitSignature, Hits, Kind, Pattern, Reliability, ServedBy,
    Soc, Stage, Status, TriageResult, TriageWork, Trigger, Work,
};

use super::{Ledger, Origin, Site};

/// A ledger with its store, and what the scripted agent makes of each case.
#[derive(Default)]
struct Bench {
    ledger: Ledger,
    store: BTreeMap<String, String>,
    triggers: Vec<(Case, Trigger)>,
    /// The ids of the builds on which nothing shows.
    mended: Vec<String>,
    /// The hash of the contract that jobs use.
    contract: String,
}

fn site(build: &str, soc: Soc) -> Site {
    let build = Build {
        id: build.to_owned(),
        soc,
        chip: String::new(),
        cann_version: Some(format!("9.1.0+{build}")),
        driver_version: None,
        simulated: true,
        lacks_deterministic_mode: false,
    };
    let device = format!("card of {}", build.id);
    Site { build, device, host_only: false, timeout: Duration::from_secs(5) }
}

fn base() -> Site {
    site("base", Soc::Ascend910B)
}

/// A hit on a vector of this length.
fn hit(kind: Kind, cause: &str, length: u64) -> Hit {
    let case = serde_json::json!({"operator": "aclnnOp", "args": {
        "self": {"dtype": "float32", "shape": [length]}, "k": 0,
    }});
    serde_json::from_value(serde_json::json!({
        "signature": HitSignature { operator: "aclnnOp".into(), kind, cause: cause.into() },
        "severity": kind.severity(), "case": case, "expected": "", "actual": "",
    }))
    .unwrap()
}

/// `heading` holds top-level keys.
fn contract(heading: &str, ranks: &str) -> Contract {
    let signature = "signature = ['aclTensor *self', 'int64_t k']";
    let text =
        format!("{heading}\noperator = 'aclnnOp'\n{signature}\n[args.self]\nranks = '{ranks}'");
    Contract::parse("op.toml", &text).unwrap()
}

fn lax_rank(length: u64) -> Hit {
    Hit { broken: vec!["self-rank".to_owned()], ..hit(Kind::InvalidAccepted, "self-rank", length) }
}

fn condition(text: &str, pattern: Pattern) -> Condition {
    let term = text.split(' ').next().unwrap().to_owned();
    Condition { text: text.to_owned(), term, pattern }
}

fn tile_tail(period: u64) -> Condition {
    condition(&format!("self.numel % {period} == {}", period - 1), Pattern::Periodic(period))
}

fn from(least: u64) -> Condition {
    condition(&format!("self.numel >= {least}"), Pattern::LengthFrom(least))
}

impl Bench {
    fn see(&mut self, site: &Site, hit: &Hit, conditions: &[Condition]) {
        let trigger = Trigger { conditions: conditions.to_vec(), partial: false };
        self.triggers.push((hit.case.clone(), trigger));
        let hits = Hits { finding: None, count: 1, first_case: 7, samples: vec![hit.clone()] };
        let served_by = ServedBy::default();
        let origin = Origin { contract: &self.contract, ..origin(site, &served_by) };
        self.ledger.record(&origin, 100, vec![hits]);
    }

    fn find(&mut self, hit: &Hit, conditions: &[Condition]) {
        self.see(&base(), hit, conditions);
        self.triage(&base());
    }

    fn lease(&mut self, site: &Site) -> Option<TriageWork> {
        match self.ledger.next_job(site, std::slice::from_ref(site), |_| true)?.work {
            Work::Triage(work) => Some(*work),
            other => panic!("{other:?}"),
        }
    }

    fn answer(&self, site: &Site, work: &TriageWork) -> TriageResult {
        let runs = if work.stage == Stage::Replay { work.runs } else { 5 };
        let result = TriageResult::of(work);
        if self.mended.contains(&site.build.id) {
            return TriageResult { reliability: Reliability { hits: 0, runs }, ..result };
        }
        let trigger = self.triggers.iter().find(|(case, _)| *case == work.hit.case);
        TriageResult {
            hit: Some(work.hit.clone()),
            control: Some(hit(Kind::Hang, "", 1).case),
            reliability: Reliability { hits: runs, runs },
            trigger: trigger.map(|(_, trigger)| trigger.clone()),
            ..result
        }
    }

    fn apply(&mut self, site: &Site, result: TriageResult) {
        let served_by = ServedBy::default();
        self.ledger.apply(&Origin { contract: &self.contract, ..origin(site, &served_by) }, result);
    }

    /// Does all the work there is, and gives its stages.
    fn triage(&mut self, site: &Site) -> Vec<Stage> {
        let mut stages = Vec::new();
        while let Some(work) = self.lease(site) {
            stages.push(work.stage);
            self.apply(site, self.answer(site, &work));
        }
        assert!(!self.ledger.has_work(std::slice::from_ref(site), |_| true));
        self.restart();
        stages
    }

    /// Goes on with a ledger that is rebuilt from the store, which must lose nothing.
    fn restart(&mut self) {
        for (key, record) in self.ledger.take_changed() {
            self.store.insert(key, serde_json::to_string(&record.unwrap()).unwrap());
        }
        let restored =
            Ledger::restore(self.store.values().map(|r| serde_json::from_str(r).unwrap()));
        assert_eq!(restored.findings(), self.ledger.findings());
        self.ledger = restored;
    }

    /// Starts again with another contract.
    fn change_contract(&mut self, contract: &Contract) {
        self.restart();
        contract.meaning_hash().clone_into(&mut self.contract);
        self.ledger.rejudge(contract);
    }

    #[track_caller]
    fn only(&self) -> Finding {
        let [finding] = self.ledger.findings().try_into().unwrap();
        finding
    }

    fn statuses(&self) -> Vec<Status> {
        self.ledger.findings().iter().map(|finding| finding.status).collect()
    }
}

fn origin<'a>(site: &'a Site, served_by: &'a ServedBy) -> Origin<'a> {
    Origin { site, served_by, contract: "", now: 1000 }
}
