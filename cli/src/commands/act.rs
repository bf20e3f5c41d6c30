//! The commands that change findings.

use std::io::Write;
use std::process::ExitCode;

use npufuzz_coordinator::Command as Request;
use npufuzz_coordinator::findings::{Action, Suppression};
use npufuzz_model::Kind;
use npufuzz_proto::request::Body;
use npufuzz_proto::to_json;

use crate::store::{StoreArgs, is_unknown_command};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Mark a finding as no bug
    Dismiss {
        /// The finding, as `findings` lists it
        id: String,
        /// Why; it is shown with the finding
        #[arg(long)]
        reason: String,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// Take a dismissal back
    Reopen {
        /// The finding, as `findings` lists it
        id: String,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// Make a finding a variant of another of the same operator
    Merge {
        /// The finding, as `findings` lists it
        id: String,
        /// The finding that stays
        #[arg(long, value_name = "ID")]
        into: String,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// Make a merged finding or variant a finding of its own
    Unmerge {
        /// The finding, as `findings` lists it
        id: String,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// Dismiss every finding, present or future, whose cases satisfy an expression
    Suppress {
        /// Such as "self.rank == 0"
        expression: String,
        /// Only in these operators; `*` and `?` match any letters
        #[arg(long, default_value = "*", value_name = "PATTERN")]
        operators: String,
        /// Only of this kind
        #[arg(long)]
        kind: Option<Kind>,
        /// Why; it is shown with each finding
        #[arg(long)]
        reason: String,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// Remove the suppressions that have this expression
    Unsuppress {
        /// As it was given to `suppress`
        expression: String,
        /// Only the one for this pattern of operators, as it was given to `suppress`
        #[arg(long, value_name = "PATTERN")]
        operators: Option<String>,
        /// Only the one for this kind
        #[arg(long)]
        kind: Option<Kind>,
        #[command(flatten)]
        store: StoreArgs,
    },
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    let (store, action) = match command {
        Command::Dismiss { id, reason, store } => (store, Action::Dismiss { id, reason }),
        Command::Reopen { id, store } => (store, Action::Reopen { id }),
        Command::Merge { id, into, store } => (store, Action::Merge { id, into }),
        Command::Unmerge { id, store } => (store, Action::Unmerge { id }),
        Command::Suppress { expression, operators, kind, reason, store } => {
            (store, Action::Suppress(Suppression { expression, operators, kind, reason }))
        }
        Command::Unsuppress { expression, operators, kind, store } => {
            let is_for_all = operators.is_none() && kind.is_none();
            let plain = is_for_all.then(|| Action::Unsuppress { expression: expression.clone() });
            let kinds = Vec::from_iter(kind.map(Some));
            let request = Request::RemoveSuppressions { expression, operators, kinds };
            return send(&store, &request, plain);
        }
    };
    send(&store, &Request::Perform(action.clone()), Some(action))
}

/// A coordinator of the first release knows only the `plain` action. After any other error the
/// request may have been carried out, so it is not repeated.
fn send(store: &StoreArgs, request: &Request, plain: Option<Action>) -> anyhow::Result<ExitCode> {
    let mut store = store.open()?;
    let notes: Vec<String> = match (store.ask(Body::ActJson(to_json(request))), plain) {
        (Err(error), Some(plain)) if is_unknown_command(&error) => {
            store.ask_raw(Body::ActJson(to_json(&plain))).map(|_| Vec::new())?
        }
        (notes, _) => notes?,
    };
    for note in notes {
        writeln!(std::io::stdout(), "{note}")?;
    }
    Ok(ExitCode::SUCCESS)
}
