use std::process::ExitCode;

use npufuzz_proto::ReviewFinding;
use npufuzz_proto::request::Body;

use crate::store::StoreArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The finding, as `findings` lists it
    id: String,
    #[command(flatten)]
    store: StoreArgs,
    /// Take the approval back
    #[arg(long)]
    undo: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let review = ReviewFinding { id: args.id, approved: Some(!args.undo), documentation: None };
    args.store.open()?.ask::<()>(Body::ReviewFinding(review))?;
    if !args.undo {
        tracing::info!(
            "approved; on GitHub its issue will be public, even if it may be a vulnerability"
        );
    }
    Ok(ExitCode::SUCCESS)
}
