//! `npufuzz doctor`.

use std::io::{self, Write};
use std::process::ExitCode;

use npufuzz_agent::doctor::{self, Check, Grade};

use crate::corpus::CorpusArgs;
use crate::target::TargetArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// Print the checks as a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (located, corpus) = (args.target.locate()?, args.corpus.load()?);
    let (mut checks, mut printed) = (Vec::new(), Ok(()));
    doctor::examine(&located.target, &located.devices, &corpus, &mut |check| {
        if !args.json && printed.is_ok() {
            printed = print(&check);
        }
        checks.push(check);
    });
    printed?;
    let failed = checks.iter().filter(|check| check.grade == Grade::Failed).count();
    if args.json {
        writeln!(io::stdout(), "{}", serde_json::to_string(&checks)?)?;
    } else if failed == 0 {
        writeln!(io::stdout(), "\nThis host is ready to fuzz.")?;
    }
    match checks.iter().find(|check| check.grade == Grade::Failed) {
        Some(first) => {
            anyhow::bail!("{failed} of {} checks failed, first `{}`", checks.len(), first.topic)
        }
        None => Ok(ExitCode::SUCCESS),
    }
}

fn print(check: &Check) -> io::Result<()> {
    let remedy = check.remedy.as_ref().map(|remedy| format!("\n-> {remedy}")).unwrap_or_default();
    let text = format!("{}{remedy}", check.detail).replace('\n', &format!("\n{:22}", ""));
    writeln!(io::stdout(), "{:8}{:14}{text}", check.grade, check.topic)
}
