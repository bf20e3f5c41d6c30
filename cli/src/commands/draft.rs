use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use npufuzz_proto::request::Body;
use npufuzz_proto::{ReviewFinding, ShowDraft};
use npufuzz_report::Draft;

use crate::store::StoreArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The finding, as `findings` lists it
    id: String,
    #[command(flatten)]
    store: StoreArgs,
    /// The folder to write; it is created if need be
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// From now on report the page as wrong, instead of the library; `--documentation=false` undoes it
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    documentation: Option<bool>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { id, store, out, documentation } = args;
    let mut store = if documentation.is_some() { store.open()? } else { store.read()? };
    if documentation.is_some() {
        store.ask::<()>(Body::ReviewFinding(ReviewFinding {
            id: id.clone(),
            approved: None,
            documentation,
        }))?;
    }
    let draft: Draft = store.ask(Body::ShowDraft(ShowDraft { id }))?;
    draft.write_to(&out)?;
    for name in draft.files.keys() {
        writeln!(std::io::stdout(), "{}", out.join(name).display())?;
    }
    Ok(ExitCode::SUCCESS)
}
