//! The SCOPE flags: what a campaign fuzzes, and for how long.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use npufuzz_coordinator::{CampaignView, Command, Seeded, name_lines};
use npufuzz_model::Blob;
use npufuzz_proto::request::Body;
use npufuzz_proto::{Scope, to_json};

use crate::calls::Calls;
use crate::finding_table::printable;
use crate::store::{Store, is_unknown_command};

/// Well within one message, also in Base64.
const PIECE_BYTES: usize = 4 << 20;

#[derive(clap::Args)]
pub struct ScopeArgs {
    /// Names or patterns, such as aclnnAdd,aclnnForeach* [default: all that are installed]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub operators: Vec<String>,
    /// Stop after this many cases over all operators, triage runs aside
    #[arg(long, value_name = "N")]
    pub cases: Option<u64>,
    /// Stop after this long, such as 90s or 12h
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub duration: Option<Duration>,
    /// Selects the cases [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Fuzz the operators of this recording or file of cases, at its calls and near them
    #[arg(long, value_name = "FILE", conflicts_with = "from_scratch")]
    pub seeds: Option<PathBuf>,
    /// Use no saved case and no tile hint
    #[arg(long)]
    pub from_scratch: bool,
    /// After a limit is reached, wait at most this long for triage
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = humantime::parse_duration)]
    pub triage_time: Duration,
}

impl ScopeArgs {
    pub fn read_seeds(&self, memory_limit: u64) -> anyhow::Result<Option<Calls>> {
        self.seeds.as_deref().map(|path| Calls::read(path, memory_limit)).transpose()
    }

    pub fn to_scope(&self) -> Scope {
        let millis = |time: Duration| time.as_millis().try_into().unwrap_or(u64::MAX);
        Scope {
            operators: self.operators.clone(),
            cases: self.cases,
            duration_millis: self.duration.map(millis),
            seed: self.seed,
            from_scratch: self.from_scratch,
            triage_millis: millis(self.triage_time),
            ..Scope::default()
        }
    }
}

pub fn start_campaign(
    store: &mut Store,
    scope: Scope,
    seeds: Option<Calls>,
) -> anyhow::Result<CampaignView> {
    let Some(Calls { calls, .. }) = seeds else { return store.ask(Body::StartCampaign(scope)) };
    let seeded: Seeded = match store {
        Store::Local(coordinator) => coordinator.start_with_seeds(&scope, calls)?,
        Store::Remote(..) => {
            let list = Blob::new(to_json(&calls));
            let blobs = calls.iter().flat_map(|call| &call.blobs).chain([&list]);
            let distinct = BTreeMap::from_iter(blobs.map(|blob| (blob.id(), blob)));
            let sent = distinct.into_values().try_for_each(|blob| upload(store, blob));
            if sent.as_ref().is_err_and(is_unknown_command) {
                anyhow::bail!("the coordinator is too old for --seeds; upgrade it");
            }
            sent?;
            let start = Command::StartWithSeeds { scope, calls: list.id().clone() };
            store.ask(Body::ActJson(to_json(&start)))?
        }
    };
    let mut lines_by_reason = BTreeMap::<_, Vec<_>>::new();
    for (line, reason) in &seeded.unusable {
        lines_by_reason.entry(reason).or_default().push(*line);
    }
    for (reason, lines) in lines_by_reason {
        tracing::warn!("left out of the seeds, {}: {}", name_lines(&lines), printable(reason));
    }
    Ok(seeded.campaign)
}

fn upload(store: &mut Store, blob: &Blob) -> anyhow::Result<()> {
    let bytes = blob.bytes().unwrap_or_default();
    for (offset, piece) in (0..).step_by(PIECE_BYTES).zip(bytes.chunks(PIECE_BYTES)) {
        let is_last = offset as usize + piece.len() == bytes.len();
        let (id, piece) = (blob.id().clone(), BASE64_STANDARD.encode(piece));
        store.ask::<()>(Body::ActJson(to_json(&Command::StoreBlob {
            id,
            offset,
            piece,
            is_last,
        })))?;
    }
    Ok(())
}
