//! A stand-alone C++ program for a finding, and the script that builds and runs it.

mod call;
mod check;
mod contents;
mod recipes;
mod spelling;
mod tensor;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use npufuzz_contract::{Contract, Facet, Tag};
use npufuzz_model::{Case, Depth, Hit, Kind, Phase, Reliability, Tensor};
use serde_json::json;

use crate::draft::{symptom_of, write_files};
use crate::{DraftError, hit_text, templates};
use check::{Check, Method};

pub(crate) const SOURCE: &str = "repro.cpp";
pub(crate) const SCRIPT: &str = "build_and_run_repro.sh";
/// Starts each line that the program and its script print.
const TAG: &str = "[repro] ";
const MAX_ATTEMPTS: u32 = 50;
const MAX_OWN_LINES: usize = 30;

#[derive(Debug, PartialEq)]
pub struct Reproducer {
    /// The source, the script and any data, by file name.
    pub(crate) files: BTreeMap<String, String>,
}

/// The program as it is being written.
struct Program<'a> {
    contract: &'a Contract,
    /// Whether every input must hold the case's own bytes.
    is_exact: bool,
    /// The parts of the template that the calls use.
    needs: BTreeSet<&'static str>,
    /// The texts of the data files.
    data: Vec<String>,
}

/// The calls that the program makes, conformed.
struct Calls {
    earlier: Vec<Case>,
    trigger: Case,
    control: Option<Case>,
    counterpart: Option<Case>,
}

impl Reproducer {
    /// The script's exit status if the finding shows.
    pub const REPRODUCED: i32 = 42;

    /// Inputs get plain contents where their bytes seem not to matter, unless `is_exact`.
    pub fn new(
        contract: &Contract,
        hit: &Hit,
        control: Option<&Case>,
        reliability: Reliability,
        is_exact: bool,
    ) -> Result<Self, DraftError> {
        let (kind, check) = (hit.signature.kind, Check::of(hit));
        let calls = Calls::new(contract, hit, control, check.counterpart)?;
        let mut program = Program::new(contract, hit, &calls, &check, is_exact);
        calls.all().for_each(|case| program.survey(case));
        let earlier = Vec::from_iter(calls.earlier.iter().map(|it| program.arguments(it, None)));
        let counterpart = calls.counterpart.as_ref().map(|it| program.arguments(it, None));
        let arguments = program.arguments(&calls.trigger, calls.control.as_ref());
        let deterministic = [calls.control.as_ref().unwrap_or(&calls.trigger), &calls.trigger];
        let spelt = [earlier.concat(), counterpart.clone().unwrap_or_default(), arguments.clone()];
        let spells = |word: &str| spelt.iter().any(|code| code.contains(word));
        let is_released = hit_text::phase(hit) == Some(Phase::Release);
        let context = json!({
            "operator": contract.operator(),
            "symptom": symptom_of(hit),
            "parameters": call::parameters(&contract.signature),
            "first_phase": program.first_phase(),
            "releases": if is_released { program.releases() } else { Vec::new() },
            "has_special_numbers": spells("NAN") || spells("INFINITY"),
            "has_complex": spells("std::complex"),
            "earlier": earlier,
            "counterpart": counterpart,
            "arguments": arguments,
            "has_control": calls.control.is_some(),
            // A missing kernel would otherwise pass for the refusal that is reported.
            "control_must_pass": kind == Kind::ValidRejected,
            "deterministic": match deterministic.map(|case| case.deterministic) {
                [false, false] => None,
                [true, true] => Some("1"),
                [true, false] => Some("control"),
                [false, true] => Some("!control"),
            },
            "has_error_text": !hit.message.is_empty() && kind != Kind::HostCrash,
            "hangs": kind == Kind::Hang,
            "uses_cache": kind == Kind::StaleCache,
            "guard_bytes": guard_bytes(hit, &calls, check.check),
            "attempts": attempts(reliability),
            "verdict": check,
            "needs": program.needs,
        });
        let code = [(SOURCE, "repro"), (SCRIPT, "script")]
            .into_iter()
            .map(|(name, template)| Ok((name.to_owned(), templates::render(template, &context)?)));
        let data = program.data.into_iter().enumerate().map(|(at, text)| Ok((data_file(at), text)));
        Ok(Self { files: code.chain(data).collect::<Result<_, DraftError>>()? })
    }

    /// Gives the script's path.
    pub fn write_to(&self, folder: &Path) -> Result<PathBuf, DraftError> {
        write_files(&self.files, folder).map(|()| folder.join(SCRIPT))
    }

    /// The last lines of its own in what the script printed. The library's may tell of other calls.
    pub fn own_lines(output: &str) -> String {
        let lines = Vec::from_iter(output.lines().filter(|line| line.starts_with(TAG)));
        let last = lines[lines.len().saturating_sub(MAX_OWN_LINES)..].iter();
        last.map(|line| format!("{}\n", &line[..line.floor_char_boundary(400)])).collect()
    }
}

impl Calls {
    /// Names reach the source only through the contract, which has checked them.
    fn new(
        contract: &Contract,
        hit: &Hit,
        control: Option<&Case>,
        counterpart: Option<&Case>,
    ) -> Result<Self, DraftError> {
        let conform = |case: &Case| {
            let mut case = case.clone();
            contract.signature.conform(&mut case).map(|()| case)
        };
        let (earlier, trigger) = match hit.compared_with.first() {
            Some(later) if hit_text::harms_later_calls(hit) => (Some(&hit.case), later),
            primer => (primer.filter(|_| hit.signature.kind == Kind::StaleCache), &hit.case),
        };
        let history = hit.history.iter().filter(|case| case.operator == trigger.operator);
        Ok(Self {
            earlier: history.chain(earlier).map(conform).collect::<Result<_, _>>()?,
            trigger: conform(trigger)?,
            control: control.map(conform).transpose()?,
            counterpart: counterpart.map(conform).transpose()?,
        })
    }

    fn all(&self) -> impl Iterator<Item = &Case> {
        self.earlier.iter().chain([&self.trigger]).chain(&self.control).chain(&self.counterpart)
    }

    fn control_differs_in_contents(&self) -> bool {
        let differs = |(slot, tensor): (_, &Tensor)| {
            self.trigger.tensor(slot).is_some_and(|own| {
                (own.dtype, &own.shape) == (tensor.dtype, &tensor.shape)
                    && (own.range, own.seed, &own.values)
                        != (tensor.range, tensor.seed, &tensor.values)
            })
        };
        self.control.iter().flat_map(Case::tensors).any(differs)
    }
}

impl<'a> Program<'a> {
    fn new(
        contract: &'a Contract,
        hit: &Hit,
        calls: &Calls,
        check: &Check<'_>,
        is_exact: bool,
    ) -> Self {
        let (kind, method) = (hit.signature.kind, check.check);
        let breaks_contents = hit.broken.iter().any(|id| {
            let names = hit.case.args.keys().map(String::as_str);
            Facet::of_rule(id, names).is_some_and(|(_, facet)| facet == Facet::Contents)
        });
        let contents_matter = is_exact
            || check.compares_values()
            || method == Method::Input
            || breaks_contents
            || contract.has_tag(Tag::HostRead)
            || calls.control_differs_in_contents();
        let ends_early = hit_text::phase(hit) == Some(Phase::First) && calls.earlier.is_empty();
        let launches = hit.stopped_at.is_none() && !ends_early;
        let has_memory = launches || contents_matter && hit.stopped_at != Some(Depth::Descriptors);
        let checks_guards = method == Method::Guards || launches && !hit.overruns.is_empty();
        let has_images = checks_guards || matches!(method, Method::Input | Method::Unwritten);
        let overruns_workspace = hit.overruns.iter().any(|(name, _)| name == "workspace");
        // A first phase may read its two results before it writes them, and the sandbox's are not 0.
        let has_unset_results = is_exact
            || hit_text::unwritten_result(hit).is_some()
            || kind == Kind::UnwrittenOutput && hit.mismatch.is_none()
            || kind == Kind::HostCrash && hit.broken.is_empty();
        let needs = [
            ("launch", launches),
            ("memory", has_memory),
            ("buffers", has_memory && (has_images || check.compares_values())),
            ("images", has_memory && has_images),
            ("guards", has_memory && checks_guards),
            ("refill", matches!(method, Method::Unwritten | Method::Rerun)),
            ("filled_workspace", method == Method::Rerun || checks_guards && overruns_workspace),
            ("unset_results", has_unset_results),
        ];
        let needs = needs.into_iter().filter(|need| need.1).map(|need| need.0).collect();
        Self { contract, is_exact: contents_matter, needs, data: Vec::new() }
    }
}

fn data_file(position: usize) -> String {
    format!("repro_data{}.hex", position + 1)
}

/// Wide enough for the overrun that was seen and for an output in a smaller input's memory, and
/// narrow where the access must leave mapped memory. mssanitizer needs to see the true bounds.
fn guard_bytes(hit: &Hit, calls: &Calls, method: Method) -> u64 {
    let reach = hit.overruns.iter().map(|(_, overrun)| {
        (-overrun.first).max(overrun.last - overrun.storage_bytes as i64).max(0).unsigned_abs()
    });
    let excess = calls.all().flat_map(|case| {
        case.tensors().filter_map(|(slot, output)| {
            let input = case.tensor(case.shared_input(slot)?)?;
            output.allocated_bytes()?.checked_sub(input.allocated_bytes()?)
        })
    });
    let width = match (hit.signature.kind, method) {
        (_, Method::Sanitizer) => 0,
        (Kind::DeviceFault | Kind::Sanitizer, _) => 512,
        _ => (reach.max().unwrap_or(0) + 1).next_multiple_of(64 << 10),
    };
    width + excess.max().unwrap_or(0).next_multiple_of(512)
}

/// Enough that a finding as reliable as measured is missed less than once in a hundred times.
fn attempts(Reliability { hits, runs }: Reliability) -> u32 {
    if (1..runs).contains(&hits) {
        runs.saturating_mul(5).div_ceil(hits).min(MAX_ATTEMPTS)
    } else {
        1
    }
}
