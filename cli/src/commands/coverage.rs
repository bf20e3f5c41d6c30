use std::io::{self, Write};
use std::process::ExitCode;

use npufuzz_coordinator::{Command, CoverageView, SocCoverage};
use npufuzz_proto::request::Body;
use npufuzz_proto::to_json;

use crate::finding_table::printable;
use crate::store::StoreArgs;
use crate::table::table;

#[derive(clap::Args)]
pub struct Args {
    operator: String,
    #[command(flatten)]
    store: StoreArgs,
    /// Print JSON, which also lists what was tried
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let request = Body::ActJson(to_json(&Command::ShowCoverage { operator: args.operator }));
    let view: CoverageView = args.store.read()?.ask(request)?;
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&view)?)?;
    } else if view.socs.is_empty() {
        writeln!(out, "No coverage has been recorded for {}.", view.operator)?;
    } else {
        for on_soc in &view.socs {
            writeln!(out, "{} on the {}: {} cases", view.operator, on_soc.gaps.soc, on_soc.cases)?;
            write_tables(&mut out, on_soc)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn write_tables(out: &mut impl Write, SocCoverage { gaps, .. }: &SocCoverage) -> io::Result<()> {
    if !gaps.modes.is_empty() {
        let rows = (gaps.modes.iter())
            .map(|mode| [mode.name.clone(), mode.calls.to_string(), mode.accepted.to_string()]);
        writeln!(out, "\n{}", table(["MODE", "CALLS", "ACCEPTED"], rows))?;
    }

    let of_arguments = gaps.arguments.iter().flat_map(|argument| {
        argument.aspects().map(|(aspect, split)| (format!("{}: {aspect}", argument.name), split))
    });
    let others = [("rules never broken", &gaps.rules), ("oracles", &gaps.oracles)];
    let untried = of_arguments
        .chain(others.map(|(what, split)| (what.to_owned(), split)))
        .filter(|(_, split)| !split.untried.is_empty())
        .map(|(what, split)| [what, printable(&split.untried.join(", "))]);
    writeln!(out, "\n{}", table(["NOT TRIED", ""], untried))?;

    let sizes =
        gaps.arguments.iter().filter(|argument| argument.most_elements > 0).map(|argument| {
            let (elements, axis) = (argument.most_elements, argument.longest_axis);
            [argument.name.clone(), elements.to_string(), axis.to_string()]
        });
    writeln!(out, "\n{}\n", table(["TENSOR", "MOST ELEMENTS", "LONGEST AXIS"], sizes))?;

    writeln!(out, "Oracles that applied: {}", printable(&gaps.oracles.tried.join(", ")))?;
    for (kernel, keys) in &gaps.tiling_keys {
        let keys = Vec::from_iter(keys.iter().map(u64::to_string)).join(", ");
        writeln!(out, "Tiling keys of {}: {keys}", printable(kernel))?;
    }
    writeln!(out)
}
