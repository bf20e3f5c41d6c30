//! All that a coordinator knows, as a state machine that never waits.
//!
//! Every change marks its records, and [`Farm::cut_group`] takes them all at once. So a report's
//! counts, its findings and the end of its lease always share one transaction.

mod campaigns;
mod dispatch;
mod drops;
mod fleet;
mod given;
mod given_contents;
mod leases;
mod memory;
mod paperwork;
mod reports;
mod reproducers;
mod seeds;
mod witnesses;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use npufuzz_contract::{Contract, Coverage};
use npufuzz_corpus::Corpus;
use npufuzz_model::{Case, HitSignature, Kind, Soc};
use npufuzz_policy::Dropped;
use serde::{Deserialize, Serialize};

use self::dispatch::Overdue;
use self::drops::DropKey;
pub(crate) use self::fleet::Session;
use self::fleet::{Enrolment, Fleet, Receipt};
pub(crate) use self::given::GivenCall;
use self::given::{Backlog, CallKey};
use self::leases::Lease;
pub(crate) use self::memory::{Parent, Totals};
pub(crate) use self::reports::Outcome;
pub(crate) use self::seeds::Seeds;
use self::seeds::Taught;
use crate::JobsConfig;
use crate::campaign::{Campaign, Selection};
use crate::findings::{self, Ledger, Site};
use crate::schedule::{Arm, TriageCredit};
use crate::store::{Change, Records, Table};

const LEDGER_TABLE: &str = "findings";
const FARM_ID: &str = "id";
/// A longer gap between ticks is a stall of this process, and counts against no budget or lease.
const LONGEST_TICK: Duration = Duration::from_secs(1);

pub(crate) struct Farm {
    stored: Stored,
    corpus: Arc<Corpus>,
    config: JobsConfig,
    fleet: Fleet,
    checkers: reproducers::Checkers,
    pools: HashMap<PoolKey, Pool>,
    /// The campaigns that are not over.
    active: BTreeMap<u64, Activity>,
    /// How long this process has served; leases and agents age by it.
    clock: Duration,
    last_tick: Option<Instant>,
    /// When each open lease expires.
    deadlines: HashMap<u64, Duration>,
    receipts: Vec<Receipt>,
    witnesses: witnesses::Witnesses,
    /// Whether only the triage of given calls is handed out.
    leaves_other_triage: bool,
}

/// What outlives the process.
pub(crate) struct Stored {
    meta: Table<String, u64>,
    campaigns: Table<u64, Campaign>,
    selections: Table<u64, Selection>,
    /// For each campaign of given calls, the ledger's next serial at its start.
    first_serials: Table<u64, u64>,
    given_calls: Table<CallKey, GivenCall>,
    /// For each operator of given calls or seeds, whether any had contents.
    given_contents: Table<String, bool>,
    /// By campaign and operator, until the campaign is over.
    seeds: Table<(u64, String), Seeds>,
    taught: Table<String, Taught>,
    arms: Table<ArmKey, Arm>,
    leases: Table<u64, Lease>,
    parents: Table<(Soc, String), Vec<Parent>>,
    pub counts: Table<(Soc, String), npufuzz_model::Counts>,
    pub totals: Table<Soc, Totals>,
    pub filings: Table<String, npufuzz_report::Filing>,
    /// For each operator with findings, the text of its contract, so that drafts need no `--corpus`.
    contracts: Table<String, String>,
    pub coverage: Table<(Soc, String), Coverage>,
    drop_counts: Table<DropKey, u64>,
    drop_samples: Table<DropKey, Arc<Dropped>>,
    agents: Table<String, Enrolment>,
    ledger: Ledger,
}

/// Devices that can stand in for each other.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
struct PoolKey {
    soc: Soc,
    build: String,
    host_only: bool,
    /// Their agents read only format 1 of contracts and cases.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_outdated: bool,
}

#[derive(Default)]
struct Pool {
    missing_operators: HashSet<String>,
    triage_credit: TriageCredit,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct ArmKey {
    campaign: u64,
    pool: PoolKey,
    operator: String,
}

/// What a campaign needs only while it runs, and can rebuild.
#[derive(Default)]
struct Activity {
    /// For each pool, its operators in the order of their turns.
    queues: HashMap<PoolKey, BTreeSet<(u64, String)>>,
    /// For each pool, the device that had an operator's last job, and so has it loaded.
    homes: HashMap<PoolKey, HashMap<String, String>>,
    /// The calls that hurried jobs have cut off. A hang that a restart forgets comes again.
    overdue: BTreeMap<ArmKey, Overdue>,
    /// By operator, the hashes of its behaviours.
    seen: HashMap<(Soc, String), HashSet<u64>>,
    last_served: Option<Instant>,
    /// Of a campaign of given calls, which fuzzes nothing.
    backlog: Option<Backlog>,
}

impl Stored {
    pub fn load(records: &Records) -> Result<Self, String> {
        let ledger: Vec<(String, findings::Record)> = records.table(LEDGER_TABLE)?;
        Ok(Self {
            meta: Table::load("farm", records)?,
            campaigns: Table::load("campaigns", records)?,
            selections: Table::load("selections", records)?,
            first_serials: Table::load("first-serials", records)?,
            given_calls: Table::load("given-calls", records)?,
            given_contents: Table::load("given-contents", records)?,
            seeds: Table::load("seeds", records)?,
            taught: Table::load("taught", records)?,
            arms: Table::load("progress", records)?,
            leases: Table::load("leases", records)?,
            parents: Table::load("parents", records)?,
            counts: Table::load("counts", records)?,
            totals: Table::load("totals", records)?,
            filings: Table::load("filings", records)?,
            contracts: Table::load("contracts", records)?,
            coverage: Table::load("coverage", records)?,
            drop_counts: Table::load("drop-counts", records)?,
            drop_samples: Table::load("drop-samples", records)?,
            agents: Table::load("agents", records)?,
            ledger: Ledger::restore(ledger.into_iter().map(|(_, record)| record)),
        })
    }

    fn take_changes(&mut self) -> Vec<Change> {
        let ledger = self.ledger.take_changed();
        let ledger =
            ledger.iter().map(|(key, record)| Change::new(LEDGER_TABLE, key, record.as_ref()));
        let mut changes = ledger.collect();
        self.meta.take_changes(&mut changes);
        self.campaigns.take_changes(&mut changes);
        self.selections.take_changes(&mut changes);
        self.first_serials.take_changes(&mut changes);
        self.given_calls.take_changes(&mut changes);
        self.given_contents.take_changes(&mut changes);
        self.seeds.take_changes(&mut changes);
        self.taught.take_changes(&mut changes);
        self.arms.take_changes(&mut changes);
        self.leases.take_changes(&mut changes);
        self.parents.take_changes(&mut changes);
        self.counts.take_changes(&mut changes);
        self.totals.take_changes(&mut changes);
        self.filings.take_changes(&mut changes);
        self.contracts.take_changes(&mut changes);
        self.coverage.take_changes(&mut changes);
        self.drop_counts.take_changes(&mut changes);
        self.drop_samples.take_changes(&mut changes);
        self.agents.take_changes(&mut changes);
        changes
    }
}

impl Farm {
    pub fn new(mut stored: Stored, corpus: Arc<Corpus>, config: JobsConfig) -> Self {
        if !stored.meta.contains_key(FARM_ID) {
            stored.meta.insert(FARM_ID.into(), npufuzz_proto::random_id());
        }
        let unfinished = stored.campaigns.iter().filter(|(_, campaign)| !campaign.state.is_over());
        let mut farm = Self {
            active: unfinished.map(|(id, _)| (*id, Activity::default())).collect(),
            deadlines: stored.leases.keys().map(|id| (*id, config.lease)).collect(),
            stored,
            corpus,
            config,
            fleet: Fleet::default(),
            checkers: Default::default(),
            pools: HashMap::new(),
            clock: Duration::ZERO,
            last_tick: None,
            receipts: Vec::new(),
            witnesses: witnesses::Witnesses::default(),
            leaves_other_triage: false,
        };
        for campaign in Vec::from_iter(farm.active.keys().copied()) {
            farm.load_backlog(campaign);
        }
        farm.note_earlier_contents();
        farm
    }

    pub fn tick(&mut self, now: Instant) {
        let last = self.last_tick.replace(now).unwrap_or(now);
        let elapsed = now.duration_since(last).min(LONGEST_TICK);
        self.clock += elapsed;
        self.take_roll_call();
        self.expire_leases();
        self.offer_to_idle_devices();
        self.advance_campaigns(elapsed);
    }

    /// The records that changed since the last group, and the receipts that wait for them.
    pub fn cut_group(&mut self) -> (Vec<Change>, Vec<Receipt>) {
        (self.stored.take_changes(), std::mem::take(&mut self.receipts))
    }

    pub fn ledger(&self) -> &Ledger {
        &self.stored.ledger
    }

    pub fn ledger_mut(&mut self) -> &mut Ledger {
        &mut self.stored.ledger
    }

    pub fn stored(&self) -> &Stored {
        &self.stored
    }
}

impl PoolKey {
    fn of(site: &Site, session: &Session) -> Self {
        let Site { build, host_only, .. } = site;
        let is_outdated = session.is_outdated;
        Self { soc: build.soc, build: build.id.clone(), host_only: *host_only, is_outdated }
    }

    fn reads_contract(&self, contract: &Contract) -> bool {
        !self.is_outdated || contract.spec.format == 1
    }

    fn reads_case(&self, case: &Case) -> bool {
        !self.is_outdated || !case.is_extended()
    }

    /// An outdated agent has only PyTorch's own references. It would replay a hit of any other
    /// clean, and so have a live bug marked as fixed.
    fn can_judge(&self, contract: &Contract, hit: &HitSignature) -> bool {
        let lacks_reference = self.is_outdated
            && hit.kind == Kind::WrongValue
            && hit.cause.starts_with("reference")
            && contract.references().any(|it| !it.function.starts_with("torch."));
        self.reads_contract(contract) && !lacks_reference
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outdated_agent_judges_no_hit_of_a_reference_that_it_lacks() {
        for (is_outdated, function, cause, can_judge) in [
            (true, "torch.abs", "reference", true),
            (true, "user.own.absolute", "reference", false),
            (true, "user.own.absolute", "layout", true),
            (false, "user.own.absolute", "reference", true),
        ] {
            let text = format!(
                "format = 1\noperator = 'aclnnAbs'\noutputs = ['out']\n\
                 signature = ['aclTensor* self', 'aclTensor* out']\n\
                 [reference]\nfunction = '{function}'\nargs = ['self']\n"
            );
            let contract = Contract::parse("abs.toml", &text).unwrap();
            let (operator, kind) = ("aclnnAbs".into(), Kind::WrongValue);
            let hit = HitSignature { operator, kind, cause: cause.into() };
            let pool =
                PoolKey { soc: Soc::Ascend950, build: "b".into(), host_only: false, is_outdated };
            assert_eq!(pool.can_judge(&contract, &hit), can_judge, "{function} {cause}");
        }
    }
}
