//! `npufuzz doctor`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use npufuzz_agent::doctor::{self, Check, Grade};
use npufuzz_sandbox::Target;

use crate::corpus::CorpusArgs;
use crate::target::{NO_TARGET, TargetArgs, exit_without_target};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// Print the checks as a JSON array
    #[arg(long)]
    json: bool,
    /// Also write the checks, versions and settings, less any secret, for a bug report on npufuzz
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let cannot_write = |path: &Path| format!("cannot write the report to {}", path.display());
    // Before the checks, which may take minutes.
    let create =
        |path| File::create(path).map(|file| (file, path)).with_context(|| cannot_write(path));
    let report = args.report.as_deref().map(create).transpose()?;
    let write_report = |target: Option<&Target>, checks: &[Check]| {
        let Some((mut file, path)) = report.as_ref().map(|(file, path)| (file, *path)) else {
            return Ok(());
        };
        let text = doctor::bug_report(target, checks);
        file.write_all(text.as_bytes()).with_context(|| cannot_write(path))?;
        writeln!(
            io::stderr(),
            "The report is in {}; read it before you attach it.",
            path.display()
        )
        .ok();
        anyhow::Ok(())
    };

    let (located, corpus) = match (args.target.try_locate(), args.corpus.load()) {
        (Ok(Some(located)), Ok(corpus)) => (located, corpus),
        (Ok(None), _) => {
            write_report(None, &[Check::failed("installation", "none was found", NO_TARGET)])?;
            exit_without_target()
        }
        (Err(error), _) => return give_up(error, None, write_report),
        (Ok(Some(located)), Err(error)) => {
            return give_up(error.into(), Some(&located.target), write_report);
        }
    };
    let (mut checks, mut printed) = (Vec::new(), Ok(()));
    doctor::examine(&located.target, &located.devices, &corpus, &mut |check| {
        if !args.json && printed.is_ok() {
            printed = writeln!(io::stdout(), "{check}");
        }
        checks.push(check);
    });
    write_report(Some(&located.target), &checks)?;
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

/// A failure before the first check belongs in the report as well.
fn give_up(
    error: anyhow::Error,
    target: Option<&Target>,
    write_report: impl Fn(Option<&Target>, &[Check]) -> anyhow::Result<()>,
) -> anyhow::Result<ExitCode> {
    let check = Check { grade: Grade::Failed, ..Check::ok("start", format!("{error:#}")) };
    write_report(target, &[check])?;
    Err(error)
}
