//! Rules for the reports that mssanitizer is known to make up.

use serde::Deserialize;

use super::record::Record;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Artefacts {
    #[serde(rename = "artefact")]
    pub(super) rules: Vec<Artefact>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Artefact {
    pub name: String,
    pub reason: String,
    kind: String,
    space: Option<String>,
    operator: Option<String>,
    /// The size is no multiple of this, and another report of that size lies one padded row away.
    rows_padded_to: Option<std::num::NonZeroU64>,
}

/// What a rule makes of one report.
pub(super) enum Fit {
    Yes,
    /// Only if there is a like report at this distance.
    WithNeighbour {
        step: u64,
    },
}

impl Artefacts {
    pub fn shipped() -> Self {
        toml::from_str(include_str!("../../artefacts.toml")).expect("the shipped rules parse")
    }

    /// Adds a user's rules, written like the shipped ones.
    pub fn extend_from(&mut self, text: &str) -> Result<(), toml::de::Error> {
        self.rules.extend(toml::from_str::<Self>(text)?.rules);
        Ok(())
    }
}

impl Artefact {
    pub fn fit(&self, record: &Record, operator: &str) -> Option<Fit> {
        let allows = |wanted: &Option<String>, found: &str| {
            wanted.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(found))
        };
        if !self.kind.eq_ignore_ascii_case(&record.kind)
            || !allows(&self.space, record.space.as_deref().unwrap_or_default())
            || !allows(&self.operator, operator)
        {
            return None;
        }
        let Some(block) = self.rows_padded_to else { return Some(Fit::Yes) };
        let step = record.size?.checked_next_multiple_of(block.get())?;
        (Some(step) != record.size && record.address.is_some())
            .then_some(Fit::WithNeighbour { step })
    }
}
