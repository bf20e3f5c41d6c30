//! `npufuzz triage`: from a user's own calls to findings and drafts.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use npufuzz_coordinator::listing::title;
use npufuzz_coordinator::{ShownFinding, TriageView, name_lines};
use npufuzz_model::Status;
use npufuzz_proto::request::Body;
use npufuzz_proto::{Scope, ShowDraft};
use npufuzz_report::Draft;
use serde::Serialize;

use super::replay::REPRODUCED;
use crate::calls::Calls;
use crate::cards::CardArgs;
use crate::corpus::CorpusArgs;
use crate::finding_table::{self, printable};
use crate::local_farm::{self, LocalFarm};
use crate::service;
use crate::store::Store;
use crate::target::TargetArgs;

const DRAFTS_WITHOUT_STATE: &str = "npufuzz-drafts";

#[derive(clap::Args)]
pub struct Args {
    /// A recording, or any file of JSON cases, one a line; - is standard input
    cases: PathBuf,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// Keep findings in this folder, and say which it had already [default: a temporary one]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Write each finding's draft under this folder [default: drafts in --state, or else npufuzz-drafts]
    #[arg(long, value_name = "DIR")]
    drafts: Option<PathBuf>,
    /// After the last case has run, wait at most this long for triage
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = humantime::parse_duration)]
    triage_time: Duration,
    /// Print the findings as a JSON array, and all else on standard error
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cards: CardArgs,
}

#[derive(Serialize)]
struct Drafted<'a> {
    #[serde(flatten)]
    shown: &'a ShownFinding,
    title: String,
    /// Its folder, unless that could not be written.
    draft: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let calls = Calls::read(&args.cases, args.target.memory_limit)?;
    let (runtime, interrupted) = service::start()?;
    let (target, mut corpus) = (service::open_target(&args.target)?, args.corpus.load_checked()?);
    calls.complete(&mut corpus, &target.target)?;
    let temporary = tempfile::Builder::new().prefix("npufuzz-state-").tempdir()?;
    let state = args.state.as_deref().unwrap_or(temporary.path());
    let coordinator = local_farm::open(state, args.state.is_some(), corpus)?;
    let mut store = Store::Local(coordinator.clone());

    coordinator.attend_to_given_calls_alone();
    let triage_millis = args.triage_time.as_millis().try_into().unwrap_or(u64::MAX);
    let campaign =
        coordinator.start_triage(&Scope { triage_millis, ..Scope::default() }, calls.calls)?;
    let options = args.cards.agent_options("local".into(), &target, args.target.sim);
    let farm = runtime.block_on(LocalFarm::start(
        coordinator.clone(),
        options,
        args.cards.capacity(),
        None,
    ))?;
    let must_stop = || interrupted.is_cancelled() || farm.has_failed();
    let watched = local_farm::watch(&mut store, &campaign, must_stop);
    runtime.block_on(farm.stop())?;

    let (trouble, view) = (watched?, coordinator.triage_view(campaign.id)?);
    let in_state = args.state.as_ref().map(|state| state.join("drafts"));
    let folder = args.drafts.or(in_state).unwrap_or(DRAFTS_WITHOUT_STATE.into());
    let drafted = view.findings.iter().map(|shown| Drafted {
        shown,
        title: title(&shown.finding),
        draft: write_draft(&mut store, shown, &folder),
    });
    let findings = Vec::from_iter(drafted);
    if args.json {
        writeln!(io::stdout(), "{}", serde_json::to_string(&findings)?)?;
        write_account(&mut io::stderr(), &view, &findings)?;
    } else {
        let listed = Vec::from_iter(view.findings.iter().map(|it| it.finding.clone()));
        finding_table::write_unfolded(&mut io::stdout(), &listed)?;
        write_account(&mut io::stdout(), &view, &findings)?;
    }
    if !findings.is_empty() {
        trouble.unwrap_or_else(|error| tracing::warn!("{error:#}"));
        return Ok(REPRODUCED.into());
    }
    trouble?;
    Ok(u8::from(calls.bad_lines > 0 || view.examined < view.calls).into())
}

/// A draft that cannot be written costs only itself.
fn write_draft(store: &mut Store, shown: &ShownFinding, drafts: &Path) -> Option<String> {
    let id = &shown.finding.id;
    let mut write = || {
        let draft: Draft = store.ask(Body::ShowDraft(ShowDraft { id: id.clone() }))?;
        let folder = std::path::absolute(drafts.join(id))?;
        draft.write_to(&folder)?;
        anyhow::Ok(folder.display().to_string())
    };
    write().inspect_err(|error| tracing::warn!("no draft for {id}: {error:#}; give --drafts")).ok()
}

fn write_account(
    out: &mut impl Write,
    view: &TriageView,
    findings: &[Drafted<'_>],
) -> io::Result<()> {
    for Drafted { shown, draft, .. } in findings {
        let ShownFinding { finding, already_known, lines, .. } = shown;
        let age = match already_known {
            true => "a known finding, which the state already had",
            false => "a new finding",
        };
        writeln!(out, "\n{} ({}, {}) is {age}.", finding.id, finding.operator, name_lines(lines))?;
        if finding.status == Status::Suspect {
            writeln!(
                out,
                "  only a suspect: it may be innocent, so check it before you report it"
            )?;
        }
        if let Some(address) = &finding.known_issue {
            writeln!(out, "  known issue: {address}")?;
        }
        draft.iter().try_for_each(|folder| writeln!(out, "  draft: {folder}"))?;
    }
    for note in &view.notes {
        let text = format!("{}, {}: {}", note.operator, name_lines(&note.lines), note.text);
        writeln!(out, "\n{}", printable(&text))?;
        note.link.iter().try_for_each(|link| writeln!(out, "  see {}", printable(link)))?;
    }
    let noun = if view.calls == 1 { "call" } else { "calls" };
    writeln!(out, "\n{} of {} {noun} ran.", view.examined, view.calls)?;
    write_crashes(out, findings)
}

/// A long recording also shows findings that its program never noticed. The last lines, which stay
/// on the screen, tell the user's crash from those.
fn write_crashes(out: &mut impl Write, findings: &[Drafted<'_>]) -> io::Result<()> {
    let (crashes, others): (Vec<_>, Vec<_>) = findings.iter().partition(|it| it.shown.is_crash);
    for Drafted { shown, title, .. } in &crashes {
        let (id, lines) = (&shown.finding.id, name_lines(&shown.lines));
        writeln!(out, "Your crash is {id} ({lines}): {}", printable(title))?;
    }
    match (crashes.is_empty(), others.len()) {
        (_, 0) => Ok(()),
        (true, _) => writeln!(out, "No finding is a crash of these calls."),
        (false, count) => writeln!(out, "Other findings, which are not that crash: {count}."),
    }
}
