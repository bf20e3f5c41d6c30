//! `replay`: run cases under every oracle.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use npufuzz_agent::lab::{
    Device, Examination, Lab, LabSettings, Notebook, Thoroughness, describe_ending,
};
use npufuzz_corpus::{Corpus, read_calls};
use npufuzz_model::{Case, Ending};
use npufuzz_policy::reasons;
use npufuzz_sandbox::Sandbox;
use serde_json::json;

use crate::corpus::CorpusArgs;
use crate::target::TargetArgs;

/// As the vendor's reproducers do.
pub(super) const REPRODUCED: u8 = 42;

#[derive(clap::Args)]
pub struct Args {
    /// A file of JSON cases, one a line; - is standard input
    cases: PathBuf,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// Print one JSON object for each case
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let lines = read_calls(&args.cases, args.target.memory_limit)?;
    let corpus = args.corpus.load()?;
    let open = args.target.open()?;
    let device = *open.devices.first().context("the installation has no device")?;
    let mut bench = Bench {
        sandbox: Sandbox::start(&open.target, device)?,
        settings: LabSettings::from(&open.target),
        notebook: Notebook::default(),
        corpus,
    };
    let (mut out, mut reproduced, mut failed) = (io::stdout().lock(), false, false);
    for line in lines {
        let replayed = line.map_err(anyhow::Error::from).and_then(|mut call| {
            let place = format!("{}:{}", args.cases.display(), call.line);
            let replay = bench.examine(&mut call.case).with_context(|| place.clone())?;
            Ok((format!("{place}: {}", call.case.operator), replay))
        });
        reproduced |= replayed.as_ref().is_ok_and(|(_, replay)| !replay.seen.kinds().is_empty());
        failed |= replayed.is_err();
        match (replayed, args.json) {
            (Ok((_, replay)), true) => writeln!(out, "{}", replay.to_json())?,
            (Ok((title, replay)), false) => replay.write(&mut out, &title)?,
            (Err(error), true) => writeln!(out, "{}", json!({ "error": format!("{error:#}") }))?,
            (Err(error), false) => eprintln!("error: {error:#}"),
        }
    }
    Ok(ExitCode::from(if reproduced { REPRODUCED } else { failed.into() }))
}

struct Bench {
    corpus: Corpus,
    sandbox: Sandbox,
    settings: LabSettings,
    notebook: Notebook,
}

struct Replay {
    seen: Examination,
    note: Option<&'static str>,
}

impl Bench {
    fn examine(&mut self, case: &mut Case) -> anyhow::Result<Replay> {
        let contract = self.corpus.conform(case)?;
        self.sandbox.served_by(&contract.signature)?.map_err(|why| anyhow!(why))?;
        let mut lab = Lab::new(&mut self.sandbox, contract, &self.settings, &mut self.notebook);
        let seen = lab.examine(case, Thoroughness::Everything)?;
        if let Ending::NotRun { reason } = &seen.observation.ending {
            anyhow::bail!("not run: {reason}");
        }
        let note =
            "past --memory-limit: only the first phase ran, with no memory behind the tensors";
        Ok(Replay { seen, note: (!lab.fits_in_memory(case)).then_some(note) })
    }
}

impl Replay {
    fn to_json(&self) -> serde_json::Value {
        let mut line = json!({ "kinds": self.seen.kinds() });
        if let Some(note) = self.note {
            line["note"] = note.into();
        }
        line
    }

    fn write(&self, out: &mut impl Write, title: &str) -> io::Result<()> {
        let Examination { observation, judgement, hits } = &self.seen;
        let kinds: Vec<_> = self.seen.kinds().iter().map(|kind| kind.name()).collect();
        let kinds = if kinds.is_empty() { "behaves".to_owned() } else { kinds.join(", ") };
        let (verdict, ending) = (judgement.verdict, describe_ending(&observation.ending));
        writeln!(out, "{title}: {kinds} ({verdict} call; {ending})")?;
        if let Some(said) = observation.message.lines().next() {
            writeln!(out, "  message:  {}", said.escape_debug())?;
        }
        for hit in hits {
            writeln!(out, "  expected: {}\n  actual:   {}", hit.expected, hit.actual)?;
            writeln!(out, "  cause:    {}", hit.signature.cause)?;
            hit.doubt
                .iter()
                .try_for_each(|doubt| writeln!(out, "  suspect:  {}", reasons(doubt)))?;
        }
        self.note.iter().try_for_each(|note| writeln!(out, "  note:     {note}"))
    }
}
