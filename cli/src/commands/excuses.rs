use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use npufuzz_coordinator::{Command, ExcuseView};
use npufuzz_model::nearest;
use npufuzz_proto::request::Body;
use npufuzz_proto::to_json;

use crate::finding_table::printable;
use crate::store::StoreArgs;
use crate::table::table;

#[derive(clap::Args)]
pub struct Args {
    /// List this excuse's drops by operator, each with one case, and its suspect findings
    id: Option<String>,
    #[command(flatten)]
    store: StoreArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let request = Body::ActJson(to_json(&Command::ListExcuses {}));
    let all: Vec<ExcuseView> = args.store.read()?.ask(request)?;
    let one = args.id.as_deref().map(|id| find(&all, id)).transpose()?;
    let mut out = io::stdout().lock();
    match (one, args.json) {
        (Some(one), true) => writeln!(out, "{}", serde_json::to_string(one)?)?,
        (None, true) => writeln!(out, "{}", serde_json::to_string(&all)?)?,
        (Some(one), false) => write_one(&mut out, one)?,
        (None, false) => write_all(&mut out, &all)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn find<'a>(all: &'a [ExcuseView], id: &str) -> anyhow::Result<&'a ExcuseView> {
    all.iter().find(|excuse| excuse.id.eq_ignore_ascii_case(id)).with_context(|| {
        let meant = nearest(id, all.iter().map(|excuse| excuse.id.as_str())).unwrap_or_default();
        format!("no excuse has the id {id:?}; did you mean `{meant}`?")
    })
}

fn write_all(out: &mut impl Write, all: &[ExcuseView]) -> io::Result<()> {
    let rows = all.iter().map(|excuse| {
        let dropped: u64 = excuse.dropped.values().map(|dropped| dropped.count).sum();
        let suspects: usize = excuse.suspects.values().map(Vec::len).sum();
        let (id, effect) = (excuse.id.clone(), excuse.effect.to_string());
        [id, effect, dropped.to_string(), suspects.to_string(), excuse.summary.clone()]
    });
    writeln!(out, "{}", table(["EXCUSE", "EFFECT", "DROPPED", "SUSPECTS", "WHEN"], rows))
}

fn write_one(out: &mut impl Write, excuse: &ExcuseView) -> io::Result<()> {
    writeln!(out, "{} ({}): {}", excuse.id, excuse.effect, excuse.summary)?;
    for (operator, dropped) in &excuse.dropped {
        let (count, kind, actual) = (dropped.count, dropped.kind, printable(&dropped.actual));
        writeln!(out, "\n{operator}: {count} dropped, such as {kind}: {actual}")?;
        dropped.case.iter().try_for_each(|case| writeln!(out, "{case}"))?;
    }
    for (operator, findings) in &excuse.suspects {
        writeln!(out, "{operator}: {}", findings.join(" "))?;
    }
    if excuse.dropped.is_empty() && excuse.suspects.is_empty() {
        writeln!(out, "It has not applied to anything.")?;
    }
    Ok(())
}
