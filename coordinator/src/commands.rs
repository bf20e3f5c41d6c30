//! What users ask of the ledger, beyond the actions of protocol 1.

use base64::prelude::{BASE64_STANDARD, Engine};
use npufuzz_model::{BlobId, Kind};
use npufuzz_proto::{Scope, from_json, to_json};
use serde::{Deserialize, Serialize};

use crate::findings::{Action, Suppression};
use crate::{Coordinator, Error};

/// Travels as the JSON of an action does.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Command {
    /// Replies with lines for the user.
    Perform(Action),
    /// Removes the suppressions with this expression, of these operators and kinds if any are given.
    /// A kind of null picks those that are for every kind. Replies with lines for the user.
    RemoveSuppressions { expression: String, operators: Option<String>, kinds: Vec<Option<Kind>> },
    /// Replies with an `ExcuseView` for each excuse.
    ListExcuses {},
    /// Replies with a `CoverageView`.
    ShowCoverage { operator: String },
    /// Takes the next piece of a blob, in Base64. Replies with null.
    StoreBlob { id: BlobId, offset: u64, piece: String, is_last: bool },
    /// Replies with the blob's bytes, which are no JSON.
    FetchBlob { id: BlobId },
    /// `calls` is a stored blob with a JSON array of `RecordedCall`. Replies with a `Seeded`.
    StartWithSeeds { scope: Scope, calls: BlobId },
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum ActionOrCommand {
    Action(Action),
    Command(Command),
}

impl Coordinator {
    pub(crate) fn obey(&self, request: ActionOrCommand) -> Result<Vec<u8>, Error> {
        Ok(match request {
            ActionOrCommand::Action(action) => to_json(&self.perform(action).map(drop)?),
            ActionOrCommand::Command(Command::Perform(action)) => to_json(&self.perform(action)?),
            ActionOrCommand::Command(Command::RemoveSuppressions {
                expression,
                operators,
                kinds,
            }) => {
                let is_meant = |known: &Suppression| {
                    operators.as_ref().is_none_or(|operators| *operators == known.operators)
                        && (kinds.is_empty() || kinds.contains(&known.kind))
                };
                let removed = self.farm().ledger_mut().unsuppress(&expression, is_meant);
                let removed = removed.map_err(Error::refused)?;
                self.commit()?;
                to_json(&Vec::from_iter(removed.iter().map(
                    |Suppression { operators, kind, .. }| {
                        format!(
                            "Removed it for `{operators}` and {}.",
                            kind.map_or("any kind", Kind::name)
                        )
                    },
                )))
            }
            ActionOrCommand::Command(Command::StoreBlob { id, offset, piece, is_last }) => {
                let piece = BASE64_STANDARD.decode(piece).map_err(Error::refused)?;
                to_json(&self.blobs().receive(&id, offset, &piece, is_last)?)
            }
            ActionOrCommand::Command(Command::FetchBlob { id }) => self.blobs().read(&id)?,
            ActionOrCommand::Command(Command::StartWithSeeds { scope, calls }) => {
                let calls = from_json("the seeds", &self.blobs().read(&calls)?)?;
                to_json(&self.start_with_seeds(&scope, calls)?)
            }
            ActionOrCommand::Command(Command::ListExcuses {}) => to_json(&self.excuses()),
            ActionOrCommand::Command(Command::ShowCoverage { operator }) => {
                to_json(&self.coverage(&operator)?)
            }
        })
    }

    /// Gives what the user should know of the outcome.
    pub(crate) fn perform(&self, action: Action) -> Result<Vec<String>, Error> {
        if let Action::Suppress(suppression) = &action {
            suppression.check(&self.ledger(), self.corpus()).map_err(Error::refused)?;
        }
        let note = self.farm().ledger_mut().perform(action).map_err(Error::refused)?;
        self.commit()?;
        Ok(Vec::from_iter(note))
    }
}
