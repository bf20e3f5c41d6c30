//! `bench yield`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use npufuzz_bench::device_hour::{Bench, Yield};
use npufuzz_corpus::Corpus;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// The length of both campaigns, of which the last tenth is for triage alone
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = humantime::parse_duration)]
    time: Duration,
    /// What a process takes to start
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = humantime::parse_duration)]
    start_time: Duration,
    /// What an operator's first call in a process takes
    #[arg(long, value_name = "TIME", default_value = "1500ms", value_parser = humantime::parse_duration)]
    load_time: Duration,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (corpus, (simulator, _folder)) = (Corpus::load(&[])?, super::simulator()?);
    let mut bench = Bench::new(&simulator, &corpus);
    (bench.time, bench.seed) = (args.time, args.seed);
    (bench.start_time, bench.load_time) = (args.start_time, args.load_time);
    let [slow, fast] = bench.measure()?;
    let mut out = io::stdout().lock();
    if args.json {
        let rate = slow.confirmed_per_hour();
        let report =
            json!({ "confirmed_per_device_hour": rate, "with_delays": slow, "without": fast });
        writeln!(out, "{report}")?;
    } else {
        write_report(&mut out, &slow, &fast)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write_report(out: &mut impl Write, slow: &Yield, fast: &Yield) -> io::Result<()> {
    writeln!(
        out,
        "{:.0} confirmed bugs per device-hour, with the delays\n",
        slow.confirmed_per_hour()
    )?;
    writeln!(out, "{:<12} {:>8} {:>9} {:>9} {:>6}", "", "seconds", "cases", "confirmed", "mapped")?;
    for (name, run) in [("with delays", slow), ("without", fast)] {
        let Yield { seconds, cases, confirmed, mapped, .. } = run;
        let (confirmed, mapped) = (confirmed.len(), mapped.len());
        writeln!(out, "{name:<12} {seconds:>8.0} {cases:>9} {confirmed:>9} {mapped:>6}")?;
    }
    let all = fast.confirmed.len();
    let [confirmed, mapped] =
        [&slow.confirmed, &slow.mapped].map(|it| it.intersection(&fast.confirmed).count());
    writeln!(
        out,
        "\nOf the {all} confirmed without delays, {confirmed} are confirmed with them, and {mapped} mapped."
    )?;
    for (what, names) in [
        ("Not confirmed", Vec::from_iter(fast.confirmed.difference(&slow.confirmed).copied())),
        ("Confirmed, not mapped", Vec::from_iter(slow.confirmed.difference(&slow.mapped).copied())),
        (
            "Shown by no single bug",
            slow.unexplained.iter().chain(&fast.unexplained).map(String::as_str).collect(),
        ),
    ] {
        if !names.is_empty() {
            writeln!(out, "{what}: {}", names.join(", "))?;
        }
    }
    Ok(())
}
