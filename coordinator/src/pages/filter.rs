//! What the query of a list asks for, and the form that makes it.

use std::fmt::Display;

use globset::{GlobBuilder, GlobSet};
use maud::{Markup, html};
use npufuzz_corpus::Corpus;
use npufuzz_model::{Assessed, Kind, Severity, Soc, Status};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::listing::{Since, keep_group};

const MAX_PATTERN_BYTES: usize = 4096;

/// An empty field asks for any value.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Filter {
    #[serde(alias = "operators", skip_serializing_if = "String::is_empty")]
    pub operator: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub severity: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub status: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub soc: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub since: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    /// With any value, every finding has a row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub all: Option<String>,
    /// Of an unfolded list, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<usize>,
}

impl Filter {
    pub fn apply(&self, findings: &mut Vec<Assessed>, corpus: &Corpus) -> Result<(), Error> {
        let (operators, since) = (self.operators(corpus)?, self.since()?);
        let (severity, kind) = (chosen::<Severity>(&self.severity)?, chosen::<Kind>(&self.kind)?);
        let (status, soc) = (chosen::<Status>(&self.status)?, chosen::<Soc>(&self.soc)?);
        if !self.group.is_empty() {
            keep_group(findings, &self.group);
        }
        findings.retain(|finding| {
            operators.is_match(&finding.operator)
                && severity.is_none_or(|severity| severity == finding.severity)
                && kind.is_none_or(|kind| kind == finding.kind)
                && status.is_none_or(|status| status == finding.status)
                && soc.is_none_or(|soc| finding.socs.contains(&soc))
                && since.is_none_or(|since| since.admits(finding))
        });
        Ok(())
    }

    pub fn since(&self) -> Result<Option<Since>, Error> {
        chosen(&self.since)
    }

    /// Names and patterns as `--operators` takes them. Any other word matches a part of a name.
    pub fn operators(&self, corpus: &Corpus) -> Result<GlobSet, Error> {
        if self.operator.len() > MAX_PATTERN_BYTES {
            return Err(Error::Refused(format!(
                "give at most {MAX_PATTERN_BYTES} bytes of operators"
            )));
        }
        let words = self.operator.split([',', '，', ' ']).filter(|word| !word.is_empty());
        let mut patterns = Vec::from_iter(words.map(|word| {
            let is_whole = word.contains(['*', '?', '['])
                || corpus.names().any(|name| name.eq_ignore_ascii_case(word));
            if is_whole { word.to_owned() } else { format!("*{}*", globset::escape(word)) }
        }));
        if patterns.is_empty() {
            patterns.push("*".to_owned());
        }
        let mut set = GlobSet::builder();
        for pattern in &patterns {
            set.add(
                GlobBuilder::new(pattern).case_insensitive(true).build().map_err(Error::refused)?,
            );
        }
        set.build().map_err(Error::refused)
    }

    /// The address of the first page of this list, after a change to the filter.
    pub fn address_with(&self, change: impl FnOnce(&mut Self)) -> String {
        let mut changed = Self { page: None, ..self.clone() };
        change(&mut changed);
        format!("/findings?{}", serde_urlencoded::to_string(changed).unwrap_or_default())
    }

    pub fn operator_field(&self) -> Markup {
        html! { input.wide name="operator" value=(self.operator) placeholder="operators, such as aclnnForeach*" aria-label="operators"; }
    }

    pub fn form(&self) -> Markup {
        html! {
            form.row method="get" action="/findings" {
                (self.operator_field())
                (select("severity", "any severity", Severity::ALL, &self.severity))
                (select("kind", "any kind", Kind::ALL, &self.kind))
                (select("status", "any open status", Status::ALL, &self.status))
                (select("soc", "any SoC", Soc::ALL, &self.soc))
                input name="since" value=(self.since) placeholder="new since: 2h, or a date" aria-label="new since";
                @if !self.group.is_empty() { input type="hidden" name="group" value=(self.group); }
                @if self.all.is_some() { input type="hidden" name="all" value="1"; }
                button { "filter" }
            }
        }
    }
}

fn chosen<T: std::str::FromStr<Err: Display>>(text: &str) -> Result<Option<T>, Error> {
    let text = text.trim();
    (!text.is_empty()).then(|| text.parse().map_err(Error::refused)).transpose()
}

fn select(name: &str, any: &str, options: &[impl Display], chosen: &str) -> Markup {
    html! {
        select name=(name) aria-label=(name) {
            option value="" { (any) }
            @for option in options.iter().map(ToString::to_string) { option selected[option.eq_ignore_ascii_case(chosen)] { (option) } }
        }
    }
}
