use std::io::{BufWriter, Write};
use std::process::ExitCode;

use anyhow::ensure;
use npufuzz_corpus::{Generator, Settings};
use npufuzz_model::{Case, Soc, Strategy};
use serde::Serialize;

use crate::corpus::{CorpusArgs, MAX_STEPS_PER_CASE, afford};
use crate::target::parse_size;

/// So many indices in a row without a case mean that none will come.
const MAX_GAP: u64 = 1000;
/// What expressions may take for an index on average, so that no rule just within the limit for
/// one case takes a second for each.
const STEPS_PER_INDEX: usize = 500_000;

#[derive(clap::Args)]
pub struct Args {
    /// Such as aclnnRepeat; several may be joined by commas
    #[arg(required = true, value_delimiter = ',', value_name = "OPERATOR")]
    operators: Vec<String>,
    /// How many cases to print for each operator
    #[arg(long, value_name = "N", default_value_t = 20)]
    cases: usize,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// 910b, 910_93, 950 or 310p
    #[arg(long, default_value = "910b")]
    soc: Soc,
    /// Only calls that are meant to be valid
    #[arg(long)]
    valid: bool,
    /// Also calls whose effect is undefined, such as an index out of range
    #[arg(long, conflicts_with = "valid")]
    undefined: bool,
    /// Only calls in all of these modes, or in any of those that share a group
    #[arg(long = "mode", value_delimiter = ',', value_name = "MODE")]
    modes: Vec<String>,
    /// Add the key `modes` to each case
    #[arg(long)]
    show_modes: bool,
    /// search, uniform (the baseline) or slow (sizes past 2^31)
    #[arg(long, default_value = "search")]
    strategy: Strategy,
    /// The most memory that one call's tensors may take
    #[arg(long, value_name = "SIZE", default_value = "16MiB", value_parser = parse_size)]
    memory_limit: u64,
    /// The mix for a campaign of first-phase calls, with descriptors too large to allocate
    #[arg(long)]
    host_only: bool,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// Print JSON, which this command always does
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    case: &'a Case,
    #[serde(skip_serializing_if = "Option::is_none")]
    modes: Option<Vec<&'a str>>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let corpus = args.corpus.load()?;
    let contracts = args.operators.iter().map(|name| corpus.contract(name));
    let mut out = BufWriter::new(std::io::stdout().lock());
    for contract in contracts.collect::<Result<Vec<_>, _>>()? {
        let (operator, soc) = (contract.operator().to_owned(), args.soc);
        ensure!(
            contract.supports(soc) != Some(false),
            "the {soc} does not support {operator}; `npufuzz operators {operator}` shows what to pass as --soc"
        );
        let mut steps = MAX_STEPS_PER_CASE;
        let new = || Generator::new(contract.clone(), soc, args.settings());
        let mut generator = afford(&contract, &mut steps, new)?;
        let modes = Vec::from_iter(args.modes.iter().map(String::as_str));
        generator.limit_to_modes(&modes).map_err(anyhow::Error::msg)?;
        let (mut printed, mut gap, mut indices) = (0, 0, 0..);
        while let Some(index) = indices.next().filter(|_| printed < args.cases) {
            steps = MAX_STEPS_PER_CASE.min(steps + STEPS_PER_INDEX);
            let generated = afford(&contract, &mut steps, || generator.case(args.seed, index))?;
            let wanted = generated.filter(|generated| {
                (generated.meant_valid || !args.valid)
                    && (args.host_only || !generated.descriptors_only)
                    && generator.is_in_its_modes(&generated.case)
            });
            gap = if wanted.is_some() { 0 } else { gap + 1 };
            ensure!(
                gap < MAX_GAP,
                "{operator} yields no such case; raise --memory-limit, or see `npufuzz check`"
            );
            if let Some(generated) = wanted {
                let case = &generated.case;
                let modes = args.show_modes.then(|| contract.modes_of(case, soc));
                writeln!(out, "{}", serde_json::to_string(&Line { case, modes })?)?;
                printed += 1;
            }
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn settings(&self) -> Settings {
        Settings {
            strategy: self.strategy,
            max_bytes: self.memory_limit,
            host_only: self.host_only,
            undefined: self.undefined,
            ..Settings::default()
        }
    }
}
