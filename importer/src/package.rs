//! Operators of an installed vendor package, which has a generated header and operator
//! information in place of a page.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use npufuzz_contract::{ArgSpec, Consequence, Contract, Expr, Facet, Origin, Rule, Spec};
use npufuzz_model::{CType, Case, Direction, Dtype, Format, Signature, Soc};
use serde::Deserialize;
use serde_json::Value;

use crate::prototype::{self, Prototype};
use crate::reading::{Measure, Names, Terms, list, quoted};
use crate::tree::{self, Headers};
use crate::{Import, ImportError, draft, pattern};

/// An input or output of a kernel. Its lists have one entry for each way to call it.
#[derive(Deserialize)]
pub struct Operand {
    name: String,
    dtype: String,
    #[serde(default)]
    format: String,
    #[serde(default, rename = "paramType")]
    presence: String,
    #[serde(skip)]
    is_output: bool,
}

type Kernel = Vec<Operand>;

/// Adds a contract for each operator of the packages among `files` that has no page.
pub fn import(
    files: &[PathBuf],
    headers: &Headers,
    cases: &[Case],
    defined: &BTreeSet<String>,
    import: &mut Import,
) -> Result<(), ImportError> {
    let is_declared = |operator| headers.contains_key(operator) || defined.contains(operator);
    if let Some(case) = cases.iter().find(|case| !is_declared(&case.operator)) {
        let problem = "no header under these folders declares its first phase".into();
        return Err(ImportError::Case { operator: case.operator.clone(), problem });
    }
    let mut kernels = kernels(files, import);
    for (operator, paths) in headers {
        let case = cases.iter().find(|case| case.operator == *operator);
        let by_soc = kernels.remove(operator).unwrap_or_default();
        if import.contracts.contains_key(operator) || by_soc.is_empty() && case.is_none() {
            continue;
        }
        match contract(operator, &paths[0], &by_soc, case) {
            Ok(spec) => import.add(spec, &paths[0]),
            Err(problem) if case.is_some() => {
                return Err(ImportError::Case { operator: operator.clone(), problem });
            }
            Err(problem) => import.skip(&paths[0], format!("{operator}: {problem}")),
        }
    }
    Ok(())
}

/// By operator and SoC, what the operator information among `files` says.
pub fn kernels(files: &[PathBuf], import: &mut Import) -> BTreeMap<String, BTreeMap<Soc, Kernel>> {
    let is_info = |path: &&PathBuf| tree::is_named(path, pattern!(r"ops-info.*\.json$"));
    let mut kernels: BTreeMap<String, BTreeMap<Soc, Kernel>> = BTreeMap::new();
    for path in files.iter().filter(is_info) {
        let Some(soc) = soc_of(path) else { continue };
        match read_kernels(path) {
            Ok(found) => found.into_iter().for_each(|(name, kernel)| {
                kernels.entry(format!("aclnn{name}")).or_default().insert(soc, kernel);
            }),
            Err(problem) => import.skip(path, problem),
        }
    }
    kernels
}

/// The file lies in a folder that is named after its SoC.
fn soc_of(path: &Path) -> Option<Soc> {
    path.parent()?.file_name()?.to_str()?.parse().ok()
}

fn read_kernels(path: &Path) -> Result<Vec<(String, Kernel)>, String> {
    let text = tree::read_text(path).map_err(|error| error.to_string())?;
    let kernels: IndexMap<String, IndexMap<String, Value>> =
        serde_json::from_str(&text).map_err(|error| error.to_string())?;
    let operands = |fields: &IndexMap<String, Value>| {
        let numbered = |kind: &'static str| {
            let operands = (0..).map_while(move |number| {
                Operand::deserialize(fields.get(&format!("{kind}{number}"))?).ok()
            });
            operands.map(move |operand| Operand { is_output: kind == "output", ..operand })
        };
        numbered("input").chain(numbered("output")).collect()
    };
    Ok(kernels.iter().map(|(name, fields)| (name.clone(), operands(fields))).collect())
}

pub fn contract(
    operator: &str,
    header: &Path,
    by_soc: &BTreeMap<Soc, Kernel>,
    case: Option<&Case>,
) -> Result<Spec, String> {
    let text = tree::read_text(header).map_err(|error| error.to_string())?;
    let found = prototype::find(&text, operator).ok_or("the header has no prototype for it")?;
    let mut prototype = found.map_err(|error| error.to_string())?;
    set_directions(&mut prototype, by_soc.values().next());
    let mut spec = draft::outline(&prototype, Origin::Package);
    for param in &prototype.signature.params {
        let optional = param.name.ends_with("Optional").then_some(true);
        spec.args.insert(param.name.clone(), ArgSpec { optional, ..ArgSpec::default() });
    }
    for (&soc, kernel) in by_soc {
        spec.socs.insert(soc, true);
        let only_on = (by_soc.len() > 1).then_some(soc);
        describe_operands(
            &mut spec,
            Terms(&prototype.signature),
            &placed(&prototype, kernel),
            only_on,
        );
    }
    if let Some(case) = case {
        adopt(&mut spec, &prototype.signature, case)?;
    }
    Ok(Contract::from_spec(spec)?.spec)
}

/// Makes a working call the known-good one.
pub fn adopt(spec: &mut Spec, signature: &Signature, case: &Case) -> Result<(), String> {
    let mut case = case.clone();
    signature.conform(&mut case).map_err(|error| error.to_string())?;
    tie_shapes(spec, Terms(signature), &case);
    spec.example = Some(serde_json::to_string(&case.args).map_err(|error| error.to_string())?);
    Ok(())
}

/// Each operand with its parameter. The generated header calls a sole output `out`.
fn placed<'k>(prototype: &Prototype, kernel: &'k Kernel) -> Vec<(usize, &'k Operand)> {
    let params = &prototype.signature.params;
    let names =
        Names::new(&params.iter().map(|param| param.name.clone()).zip(0..).collect::<Vec<_>>());
    let place = |operand: &Operand| {
        let as_output =
            || names.position(&format!("{}Out", operand.name)).filter(|_| operand.is_output);
        let as_sole = || names.position("out").filter(|_| operand.is_output);
        let position = as_output().or(names.position(&operand.name)).or_else(as_sole)?;
        matches!(params[position].ctype, CType::Tensor | CType::TensorList).then_some(position)
    };
    kernel.iter().filter_map(|operand| Some((place(operand)?, operand))).collect()
}

/// A generated header makes outputs `const` too, so it is the last resort.
fn set_directions(prototype: &mut Prototype, kernel: Option<&Kernel>) {
    let Some(kernel) = kernel else {
        return draft::set_directions(prototype, &vec![None; prototype.declarations.len()]);
    };
    let operands = placed(prototype, kernel);
    for (position, param) in prototype.signature.params.iter_mut().enumerate() {
        let is_used = |as_output| {
            operands.iter().any(|(at, operand)| *at == position && operand.is_output == as_output)
        };
        if is_used(true) {
            param.direction = if is_used(false) { Direction::InOut } else { Direction::Out };
        }
    }
}

fn describe_operands(
    spec: &mut Spec,
    terms: Terms<'_>,
    operands: &[(usize, &Operand)],
    soc: Option<Soc>,
) -> Option<()> {
    let when = soc.and_then(|soc| Expr::parse(&format!("soc == '{soc}'")).ok());
    let mut columns: Vec<(usize, Vec<Dtype>)> = Vec::new();
    for &(param, operand) in operands {
        let column: Vec<Dtype> =
            operand.dtype.split(',').map_while(|name| name.trim().parse().ok()).collect();
        let formats: IndexSet<Format> =
            operand.format.split(',').filter_map(|name| name.trim().parse().ok()).collect();
        let is_known = column.len() == operand.dtype.split(',').count();
        let leader = columns.iter().find(|(other, known)| *known == column && *other != param);
        let distinct: IndexSet<Dtype> = column.iter().copied().collect();
        let facets = ArgSpec {
            optional: (operand.presence == "optional").then_some(true),
            dtype: leader
                .filter(|_| distinct.len() > 1)
                .and_then(|(other, _)| Expr::parse(&terms.of_first(Measure::Dtype, *other)).ok()),
            dtypes: is_known.then(|| distinct.into_iter().collect()),
            formats: formats
                .iter()
                .any(|format| *format != Format::Nd)
                .then(|| formats.into_iter().collect()),
            ..ArgSpec::default()
        };
        let is_free =
            facets.dtype.is_none() && facets.dtypes.as_ref().is_some_and(|listed| listed.len() > 1);
        if is_free && facets.optional.is_none() && columns.iter().all(|(other, _)| *other != param)
        {
            columns.push((param, column));
        }
        let arg = spec.args.get_mut(&terms.0.params[param].name)?;
        match &when {
            Some(when) => arg.variants.push(ArgSpec { when: Some(when.clone()), ..facets }),
            None => *arg = facets,
        }
    }
    // Columns that differ allow only the combinations that they line up to.
    let ways =
        columns.iter().map(|(_, column)| column.len()).min().filter(|_| columns.len() > 1)?;
    let way = |at: usize| {
        list(&quoted(&columns.iter().map(|(_, column)| column[at]).collect::<Vec<_>>()))
    };
    let used: Vec<_> =
        columns.iter().map(|(param, _)| terms.of_first(Measure::Dtype, *param)).collect();
    let holds = Expr::parse(&format!(
        "{} in {}",
        list(&used),
        list(&(0..ways).map(way).collect::<Vec<_>>())
    ))
    .ok()?;
    let id = soc.map_or("dtypes".into(), |soc| format!("dtypes-{soc}"));
    spec.rules.insert(id, Rule { when, holds, otherwise: Consequence::Rejected(None), line: None });
    Some(())
}

/// One case shows which shapes work together, but not that others fail.
fn tie_shapes(spec: &mut Spec, terms: Terms<'_>, case: &Case) {
    let tensors: Vec<_> = case.tensors().filter(|(slot, _)| slot.member.is_none()).collect();
    for (at, (slot, tensor)) in tensors.iter().enumerate() {
        let leader = tensors[..at].iter().find(|(_, earlier)| earlier.shape == tensor.shape);
        let shape = leader
            .and_then(|(earlier, _)| Expr::parse(&terms.of(Measure::Shape, earlier.param)).ok());
        if let Some(arg) =
            spec.args.get_mut(&terms.0.params[slot.param].name).filter(|_| shape.is_some())
        {
            arg.shape = shape;
            arg.otherwise.insert(Facet::Shape, Consequence::Unspecified);
        }
    }
}
