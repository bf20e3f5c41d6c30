//! The text of a report.

use npufuzz_contract::{Consequence, Contract, Expr};
use npufuzz_model::{Arg, Case, Evidence, Finding, Format, Hit, Tensor};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{DraftError, Issue, Language, SCRIPT, Subject, Template, wording};
use crate::repro::Reproducer;
use crate::templates;

const MAX_TITLE_CONDITION: usize = 110;
const MAX_LOG: usize = 6000;
const MAX_NOTE: usize = 400;
const MAX_NOTES: usize = 8;
const MAX_ARGUMENTS: usize = 1500;
/// GitHub takes 65,536 characters in all.
const MAX_SOURCES: usize = 40_000;
const URL_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');

/// What both languages and both templates say.
pub(super) struct Facts<'a> {
    finding: &'a Finding,
    repository: Option<&'a str>,
    /// When it happens, for the title.
    condition: Option<String>,
    variables: Value,
}

impl<'a> Facts<'a> {
    pub fn new(
        subject: &Subject<'a>,
        contract: Option<&'a Contract>,
        reproducer: Option<&Reproducer>,
        ttk: Option<&str>,
    ) -> Self {
        let (finding, hit) = (subject.finding, subject.finding.hit.as_ref());
        let shown: Vec<_> = finding.evidence.iter().filter(|evidence| evidence.shown()).collect();
        let repository = contract.and_then(|contract| contract.spec.repository.as_deref());
        let page = contract.and_then(page_link);
        let trigger = finding.case.as_ref().map(|case| arguments(case, None));
        let variant = |hit: &Hit| json!({ "arguments": arguments(&hit.case, finding.case.as_ref()), "actual": hit.actual });
        let variables = json!({
            "id": finding.id,
            "operator": finding.operator,
            "simulated": finding.simulated,
            "model": finding.is_from_model(),
            "clean_chip": finding.clean_hardware().map(|build| &build.chip),
            "stray": wording::is_stray(finding),
            "notes": hit.iter().flat_map(|hit| hit.model_notes()).map(|note| shorten(note, MAX_NOTE)).take(MAX_NOTES).collect::<Vec<_>>(),
            "host_only": finding.host_only,
            "region": finding.region,
            "trigger": trigger.as_deref().unwrap_or("-"),
            "control": finding.control.as_ref().map(|control| arguments(control, finding.case.as_ref())),
            "variants": finding.variants.iter().map(variant).collect::<Vec<_>>(),
            "expected": hit.map_or("no report", |hit| &hit.expected),
            "actual": hit.map_or(&finding.cause, |hit| &hit.actual),
            "hits": shown.iter().map(|evidence| evidence.reliability.hits).sum::<u32>(),
            "runs": shown.iter().map(|evidence| evidence.reliability.runs).sum::<u32>(),
            "group": subject.group().map(|other| &other.operator).collect::<Vec<_>>(),
            "builds": shown.iter().copied().map(build).collect::<Vec<_>>(),
            "repository": repository,
            "revision": contract.and_then(|contract| contract.spec.revision.as_ref()),
            "rules": contract.map(|contract| rules(contract, finding, page.as_deref())).unwrap_or_default(),
            "page": page,
            "log": log(hit, &shown),
            "script": reproducer.is_some(),
            "command": command(&shown),
            "sources": reproducer.map(sources),
            "ttk": ttk.filter(|table| table.len() < MAX_ARGUMENTS),
        });
        let reads_the_call =
            |region: &String| !Expr::parse(region).is_ok_and(|it| it.names().is_empty());
        let condition = finding.region.clone().filter(reads_the_call).or(trigger);
        Self { finding, repository, condition, variables }
    }

    pub fn issue(&self, language: Language, template: Template) -> Result<Issue, DraftError> {
        let (prefix, label) = wording::marks(template);
        let symptom = wording::symptom(self.finding, language);
        let simulated = match (self.finding.is_from_model(), self.finding.simulated) {
            (true, _) => language.pick("[Vector 核模型] ", "[vector core model] "),
            (false, true) => language.pick("[模拟] ", "[simulated] "),
            (false, false) => "",
        };
        let when = self.condition.as_ref().map(|condition| {
            format!(
                "{}{}",
                language.pick("，条件：", " when "),
                shorten(condition, MAX_TITLE_CONDITION)
            )
        });
        let operator = shorten(&self.finding.operator, 80);
        let title = format!("{prefix}{simulated}{operator} {symptom}{}", when.unwrap_or_default());
        let mut variables = self.with_symptom(language);
        variables["headings"] = wording::headings(self.repository, template).into();
        variables["documentation"] = (template == Template::Documentation).into();
        let body = templates::render(language.pick("issue.zh", "issue.en"), variables)?;
        Ok(Issue { title: templates::line(&title), label: label.to_owned(), body })
    }

    pub fn email(&self) -> Result<String, DraftError> {
        Ok(templates::render("email", self.with_symptom(Language::En))?)
    }

    fn with_symptom(&self, language: Language) -> Value {
        let mut variables = self.variables.clone();
        variables["symptom"] = wording::symptom(self.finding, language).into();
        variables
    }
}

/// The address of the page that a contract was made from.
pub fn page_link(contract: &Contract) -> Option<String> {
    let spec = &contract.spec;
    let revision = spec.revision.as_deref().unwrap_or("master");
    let path = format!("{}/blob/{revision}/{}", spec.repository.as_ref()?, spec.page.as_ref()?);
    Some(format!("https://gitcode.com/cann/{}", utf8_percent_encode(&path, URL_PATH)))
}

fn rules(contract: &Contract, finding: &Finding, page: Option<&str>) -> Vec<Value> {
    let (Some(case), Some(&soc)) = (&finding.case, finding.socs.first()) else { return Vec::new() };
    let broken = contract.judge(case, soc).broken;
    let described = broken.into_iter().filter_map(|rule| {
        let Consequence::Rejected(code) = rule.consequence else { return None };
        let link = page.zip(rule.line).map(|(page, line)| format!("{page}#L{line}"));
        Some(json!({ "id": rule.id, "code": code, "link": link }))
    });
    described.collect()
}

fn build(evidence: &Evidence) -> Value {
    let (build, served) = (&evidence.build, &evidence.served_by);
    json!({
        "chip": build.chip, "cann": build.cann_version, "driver": build.driver_version,
        "library": served.library, "sha256": served.library_sha256,
        "vendor": served.vendor, "kernels": served.kernel_package,
    })
}

fn command(shown: &[&Evidence]) -> String {
    let vendor = shown.iter().find_map(|evidence| evidence.served_by.vendor.as_deref());
    let flag =
        vendor.map(|name| format!(" --vendor '{}'", templates::line(name).replace('\'', r"'\''")));
    format!("bash {SCRIPT}{}", flag.unwrap_or_default())
}

fn sources(reproducer: &Reproducer) -> String {
    let files = [("repro.cpp", "cpp", &reproducer.source), (SCRIPT, "sh", &reproducer.script)];
    let folded = files.into_iter().filter(|file| file.2.len() < MAX_SOURCES).map(
        |(name, language, text)| {
            format!(
                "<details><summary>{name}</summary>\n\n{}\n\n</details>",
                templates::block(text, language)
            )
        },
    );
    folded.collect::<Vec<_>>().join("\n")
}

/// The error text, the frames and the end of CANN's log.
fn log(hit: Option<&Hit>, shown: &[&Evidence]) -> String {
    let frames = hit.iter().flat_map(|hit| hit.frames.iter().enumerate()).map(|(depth, frame)| {
        format!(
            "#{depth} {} ({}+{:#x})",
            frame.symbol.as_deref().unwrap_or("?"),
            frame.library,
            frame.offset
        )
    });
    let message = hit.map(|hit| shorten(&hit.message, MAX_LOG));
    let tail = shown.iter().map(|evidence| evidence.log.as_str()).find(|log| !log.is_empty());
    let tail =
        tail.map(|log| log[log.ceil_char_boundary(log.len().saturating_sub(MAX_LOG))..].to_owned());
    let parts =
        message.into_iter().chain(frames.take(16).map(|frame| shorten(&frame, 300))).chain(tail);
    parts.filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join("\n")
}

/// The arguments in short, leaving out those that `base` has too.
fn arguments(case: &Case, base: Option<&Case>) -> String {
    let differs = |name: &String, arg: &Arg| base.and_then(|base| base.args.get(name)) != Some(arg);
    let listed = case.args.iter().filter(|(name, arg)| differs(name, arg));
    let mut parts: Vec<_> = listed.map(|(name, arg)| format!("{name}={}", argument(arg))).collect();
    if case.deterministic != base.is_some_and(|base| base.deterministic) {
        parts.push(format!("deterministic={}", case.deterministic));
    }
    shorten(&parts.join(", "), MAX_ARGUMENTS)
}

fn argument(arg: &Arg) -> String {
    match arg {
        Arg::Tensor(described) => tensor(described),
        Arg::Scalar(scalar) => format!("{}({})", scalar.dtype, scalar.value),
        Arg::List(members) => {
            format!("[{}]", members.iter().map(argument).collect::<Vec<_>>().join(", "))
        }
        plain => json!(plain).to_string(),
    }
}

fn tensor(tensor: &Tensor) -> String {
    let details = [
        (tensor.format != Format::Nd).then(|| format!(" {}", tensor.format)),
        tensor.strides.as_ref().map(|strides| format!(" strides {strides:?}")),
        (tensor.offset != 0).then(|| format!(" offset {}", tensor.offset)),
        tensor.recipe().map(|recipe| format!(" of {}", json!(recipe))),
        tensor.shares().map(|input| format!(" in the memory of {input}")).or_else(|| {
            (1..=4).contains(&tensor.values.len()).then(|| format!(" of {}", json!(tensor.values)))
        }),
    ];
    format!(
        "{}{:?}{}",
        tensor.dtype,
        tensor.shape,
        details.into_iter().flatten().collect::<String>()
    )
}

fn shorten(text: &str, letters: usize) -> String {
    text.char_indices()
        .nth(letters)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
