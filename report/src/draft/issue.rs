//! The text of a report.

use std::collections::BTreeSet;

use npufuzz_contract::{Contract, Expr};
use npufuzz_model::{Assessed, Evidence, Hit, Phase, Soc};
use serde_json::{Value, json};

use super::rules::{Page, page_link};
use super::{Contracts, DraftError, Issue, Language, Template};
use super::{arguments, group, outcome, source, title, wording};
use crate::repro::{Reproducer, SCRIPT, SOURCE};
use crate::templates::{self, prose};
use crate::{description, hit_text, region_note};

const MAX_VARIANTS: usize = 4;
const MAX_REGION: usize = 600;
const MAX_TTK: usize = 1500;
/// GitHub takes 65,536 characters in all.
const MAX_SOURCES: usize = 28_000;
const MAX_TABLE: usize = 16_000;

/// What both languages and both templates tell of.
pub(super) struct Facts<'a> {
    pub finding: &'a Assessed,
    /// The other findings that the report stands for.
    pub group: &'a [&'a Assessed],
    pub contract: Option<&'a Contract>,
    pub contracts: Contracts<'a>,
    pub reproducer: Option<&'a Reproducer>,
    pub ttk: Option<&'a str>,
}

impl Facts<'_> {
    pub fn issue(&self, language: Language, template: Template) -> Result<Issue, DraftError> {
        let mut variables = self.variables(language);
        variables["headings"] = wording::headings(self.repository(), template).into();
        variables["documentation"] = (template == Template::Documentation).into();
        let body = templates::render(language.pick("issue.zh", "issue.en"), variables)?;
        Ok(Issue {
            title: title::title(self.finding, self.group, "", language, template),
            label: wording::marks(template).1.to_owned(),
            body: if language == Language::Zh { wording::tidy_chinese(&body) } else { body },
        })
    }

    pub fn email(&self) -> Result<String, DraftError> {
        let mut variables = self.variables(Language::En);
        let title = title::title(self.finding, self.group, "", Language::En, Template::Bug);
        variables["subject"] = title.trim_start_matches(wording::marks(Template::Bug).0).into();
        variables["description"] = description(self.finding, Language::En).into();
        let case = self.finding.case.as_ref();
        variables["call"] = case.map(|it| arguments::differences(it, None, Language::En)).into();
        Ok(templates::render("email", variables)?)
    }

    fn variables(&self, language: Language) -> Value {
        let (finding, page) = (self.finding, self.page());
        let (hit, run) = (finding.hit.as_ref(), finding.assessment.reproducer_run.as_ref());
        let shown = Vec::from_iter(finding.evidence.iter().filter(|evidence| evidence.shown()));
        let own_log = shown.iter().map(|it| it.log.as_str()).find(|log| !log.is_empty());
        let own_log = own_log.filter(|_| !finding.assessment.log_is_shared);
        let control = hit.zip(finding.control.as_ref()).map(|(hit, control)| {
            outcome::of_control(
                hit,
                control,
                run.and_then(|run| run.control.as_ref()),
                page,
                language,
            )
        });
        let arguments = finding
            .case
            .as_ref()
            .map(|case| arguments::table(case, finding.control.as_ref(), language));
        let (rows, unlisted) = self.table(language);
        let mut variables = json!({
            "id": finding.id,
            "operator": finding.operator,
            "description": prose(&description(finding, language)),
            "simulated": finding.simulated,
            "model": finding.is_from_model(),
            "clean_chip": finding.clean_hardware().map(|build| &build.chip),
            "stray": hit.is_some_and(wording::is_stray),
            "host_only": finding.host_only,
            "ends_on_host": hit.is_some_and(|hit| hit_text::phase(hit) == Some(Phase::First)),
            "divides_by_zero": hit.is_some_and(hit_text::model_stopped_at_a_division),
            "region": finding.region.as_deref().filter(|region| is_readable(region)),
            "has_no_condition": finding.region.as_deref() == Some("true"),
            "region_note": region_note(finding, language).as_deref().map(prose),
            "arguments": arguments,
            "control": control,
            "variants": self.variants(language),
            "known_issue": finding.known_issue.as_deref().filter(|it| is_plain_address(it)),
            "hits": shown.iter().map(|evidence| evidence.reliability.hits).sum::<u32>(),
            "runs": shown.iter().map(|evidence| evidence.reliability.runs).sum::<u32>(),
            "operators": group::operators(finding, self.group),
            "group": rows,
            "unlisted": unlisted,
        });
        let more = json!({
            "expected": hit.map(|hit| outcome::expected(hit, page, language)),
            "actual": hit.map(|hit| outcome::actual(hit, language)),
            "context": hit.and_then(|hit| outcome::context(hit, language)),
            "location": hit.and_then(|hit| source::location(hit, language)),
            "log": hit.map(|hit| source::log(hit, own_log.unwrap_or_default())),
            "rules": page.zip(hit).map(|(page, hit)| page.sentences(hit, language)).unwrap_or_default(),
            "page": self.contract.and_then(page_link),
            "repository": self.repository(),
            "revision": self.contract.and_then(|contract| contract.spec.revision.as_ref()),
            "builds": Vec::from_iter(shown.iter().copied().map(build)),
            "command": command(&shown),
            "sources": self.reproducer.map(sources),
            "state": finding.assessment.reproducer,
            "missing": run.and_then(|run| run.missing),
            "output": run.map(|run| source::without_paths(&run.output)),
            "ttk": self.ttk.filter(|table| table.len() < MAX_TTK),
        });
        if let (Some(variables), Value::Object(more)) = (variables.as_object_mut(), more) {
            variables.extend(more);
        }
        variables
    }

    /// Other calls that set it off: by the argument that breaks another rule, or else by all that differ.
    fn variants(&self, language: Language) -> Vec<Value> {
        let (finding, page) = (self.finding, self.page());
        let first_rule = |hit: &Hit| page?.broken(hit).into_iter().next();
        let mut told =
            BTreeSet::from_iter(finding.hit.as_ref().and_then(first_rule).map(|it| it.id));
        let mut seen = BTreeSet::new();
        let variants =
            finding.variants.iter().filter(|hit| hit.doubt.is_none()).filter_map(|hit| {
                let case = page.and_then(|page| page.conformed(&hit.case))?;
                let rule = first_rule(hit).filter(|rule| told.insert(rule.id.clone()));
                let mut base = finding.case.clone()?;
                if let Some(param) = rule.as_ref().and_then(|rule| rule.param) {
                    base.args.shift_remove(case.args.get_index(param)?.0);
                }
                let differences = arguments::differences(&case, Some(&base), language);
                let rule = page.zip(rule).map(|(page, rule)| page.sentence(&case, &rule, language));
                let actual = outcome::actual(hit, language);
                (!differences.is_empty() && seen.insert(differences.clone()))
                    .then(|| json!({ "arguments": differences, "actual": actual, "rule": rule }))
            });
        variants.take(MAX_VARIANTS).collect()
    }

    /// The rows of a group, and the operators for which there is no room.
    fn table(&self, language: Language) -> (Vec<Value>, BTreeSet<&str>) {
        let (mut rows, mut unlisted, mut size) = (Vec::new(), BTreeSet::new(), 0);
        let own = (!self.group.is_empty()).then_some(self.finding);
        for finding in own.into_iter().chain(self.group.iter().copied()) {
            match group::row(finding, self.contracts, language).filter(|_| size < MAX_TABLE) {
                Some(row) => {
                    size += row.to_string().chars().count();
                    rows.push(row);
                }
                None => drop(unlisted.insert(finding.operator.as_str())),
            }
        }
        (rows, unlisted)
    }

    fn page(&self) -> Option<Page<'_>> {
        let soc = self.finding.socs.first().copied().unwrap_or(Soc::Ascend910B);
        self.contract.map(|contract| Page { contract, soc })
    }

    fn repository(&self) -> Option<&str> {
        self.contract?.spec.repository.as_deref()
    }
}

/// Whether a region says something of the arguments, and names no rule by its id.
fn is_readable(region: &str) -> bool {
    let names = |expr: Expr| !expr.names().is_empty() && !expr.names().contains("broken");
    region.len() <= MAX_REGION && Expr::parse(region).is_ok_and(names)
}

fn is_plain_address(address: &str) -> bool {
    address.starts_with("http")
        && !address.contains(|it: char| it.is_whitespace() || "<>".contains(it))
}

fn build(evidence: &Evidence) -> Value {
    let (build, served) = (&evidence.build, &evidence.served_by);
    let kernels = served.kernel_package.as_deref().filter(|_| !served.is_on_the_model());
    json!({
        "on_model": served.is_on_the_model(), "chip": build.chip, "cann": build.cann_version, "driver": build.driver_version,
        "library": served.library.rsplit('/').next(), "sha256": served.library_sha256,
        "vendor": served.vendor, "kernels": kernels.and_then(|it| it.rsplit('/').next()).filter(|it| *it != "opp"),
    })
}

fn command(shown: &[&Evidence]) -> String {
    let vendor = shown.iter().find_map(|evidence| evidence.served_by.vendor.as_deref());
    let flag =
        vendor.map(|name| format!(" --vendor '{}'", templates::line(name).replace('\'', r"'\''")));
    format!("bash {SCRIPT}{}", flag.unwrap_or_default())
}

/// Each file, with its text if the report has room for it.
fn sources(reproducer: &Reproducer) -> Vec<Value> {
    let mut files = Vec::from_iter(&reproducer.files);
    files.sort_by_key(|(name, _)| (*name != SOURCE, *name != SCRIPT));
    let mut room = MAX_SOURCES;
    let file = |(name, text): (&String, &String)| {
        let language = name.rsplit('.').next().filter(|it| *it != "hex").unwrap_or("text");
        let left = room.checked_sub(text.len()).inspect(|left| room = *left);
        json!({ "name": name, "text": left.map(|_| templates::block(text, language)) })
    };
    files.into_iter().map(file).collect()
}
