//! A third party's operators, from the `OpDef` classes that register their kernels.

mod facets;
mod prototype;
mod source;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use npufuzz_contract::{Contract, Origin, Spec};
use npufuzz_model::{Case, Dtype, Format};

use crate::prototype::Prototype;
use crate::tree::{self, Headers};
use crate::{Import, ImportError, draft, package, pattern};

#[derive(Default)]
struct Definition {
    name: String,
    operands: Vec<Operand>,
    attributes: Vec<Attribute>,
    /// The name of each SoC, with the operands that are defined anew for it.
    configs: Vec<(String, Vec<Operand>)>,
    not_understood: Vec<String>,
}

/// An input or output of the kernel.
#[derive(Clone, Default)]
struct Operand {
    name: String,
    is_output: bool,
    presence: Presence,
    passing: Passing,
    dtypes: Listing<Dtype>,
    formats: Listing<Format>,
    /// The input whose dtype it has, and the one whose shape it has.
    dtype_of: Option<String>,
    shape_of: Option<String>,
    /// The first version of the function that has it.
    version: i64,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Presence {
    #[default]
    Required,
    Optional,
    Dynamic,
}

/// What the first phase takes for an input.
#[derive(Clone, Copy, Default, PartialEq)]
enum Passing {
    #[default]
    Tensor,
    Scalar,
    ScalarList,
    HostArray,
}

#[derive(Clone, Default)]
enum Listing<T> {
    #[default]
    Unknown,
    /// One member for each way to call the kernel.
    Column(Vec<T>),
    /// Any member goes with any way.
    Choice(Vec<T>),
}

#[derive(Default)]
struct Attribute {
    name: String,
    is_optional: bool,
    ctype: Option<&'static str>,
    default: Option<npufuzz_model::Arg>,
    version: i64,
}

impl<T> Listing<T> {
    fn members(&self) -> &[T] {
        match self {
            Self::Unknown => &[],
            Self::Column(members) | Self::Choice(members) => members,
        }
    }
}

/// Adds a contract for each defined operator that has no page, and fills the gaps of those that
/// have one. Whatever gives nothing is listed as skipped. Gives the defined operators.
pub fn import(
    files: &[PathBuf],
    headers: &Headers,
    cases: &[Case],
    import: &mut Import,
) -> Result<BTreeSet<String>, ImportError> {
    let mut found = Vec::new();
    for path in files.iter().filter(|path| may_define(path) && !tree::is_vendors(path)) {
        let text = tree::read_text(path).map_err(|error| error.to_string());
        match text.and_then(|text| source::definitions(&text)) {
            Ok(own) if !own.is_empty() => found.extend(own.into_iter().map(|one| (path, one))),
            _ if !tree::is_named(path, pattern!(r"(?i)_def\.cpp$")) => {}
            Ok(_) => import.skip(path, "it has no class that derives from OpDef"),
            Err(problem) => import.skip(path, problem),
        }
    }
    let mut done = BTreeSet::new();
    for (path, definition) in &found {
        for problem in &definition.not_understood {
            import.skip(path, format!("a part of {}: {problem}", definition.name));
        }
        let is_alone =
            found.iter().filter(|(other, _)| folder_of(other) == folder_of(path)).count() == 1;
        for (operator, function) in functions(definition, path, is_alone, headers, import) {
            let case = cases.iter().find(|case| case.operator == operator);
            let added = match done.insert(operator.clone()) {
                true => function.and_then(|function| add(definition, function, case, path, import)),
                false => Err("an earlier file defines it too".into()),
            };
            match added {
                Err(problem) if case.is_some() && !import.contracts.contains_key(&operator) => {
                    return Err(ImportError::Case { operator, problem });
                }
                Err(problem) => import.skip(path, format!("{operator}: {problem}")),
                Ok(()) => {}
            }
        }
    }
    Ok(done)
}

fn may_define(path: &Path) -> bool {
    let is_host_code = path.parent().is_some_and(|folder| folder.ends_with("op_host"));
    tree::is_named(
        path,
        if is_host_code { pattern!(r"(?i)\.cpp$") } else { pattern!(r"(?i)_def\.cpp$") },
    )
}

/// The folder that holds all of an operator, or all of a small project.
fn folder_of(definition: &Path) -> &Path {
    let host = definition.ancestors().find(|folder| folder.ends_with("op_host"));
    host.unwrap_or(definition).parent().unwrap_or(definition)
}

struct Function {
    prototype: Prototype,
    /// One that is written by hand may convert its arguments, and so take more than the kernel.
    is_generated: bool,
}

/// The first phases that lead to the kernel: those that headers or a page declare, else the
/// generated ones.
fn functions(
    definition: &Definition,
    path: &Path,
    is_alone: bool,
    headers: &Headers,
    import: &Import,
) -> Vec<(String, Result<Function, String>)> {
    let name = format!("aclnn{}", definition.name);
    let declared = headers.iter().filter(|(operator, _)| !operator.starts_with("aclnnInner"));
    let declared = declared.filter_map(|(operator, paths)| {
        let beside = paths.iter().find(|header| is_alone && header.starts_with(folder_of(path)));
        let header = beside.or(paths.first().filter(|_| *operator == name))?;
        Some((operator.clone(), declared_function(operator, header)))
    });
    let declared: Vec<_> = declared.collect();
    if !declared.is_empty() {
        return declared;
    }
    if let Some(of_page) = import.contracts.get(&name).filter(|spec| spec.page.is_some()) {
        let function =
            Contract::from_spec(of_page.clone()).map(|Contract { signature, spec, .. }| Function {
                prototype: Prototype { signature, declarations: spec.signature },
                is_generated: false,
            });
        return vec![(name, function)];
    }
    let build = tree::read_text(&path.with_file_name("CMakeLists.txt")).unwrap_or_default();
    if is_alone && pattern!(r"(?m)^[^#\n]*ACLNNTYPE\s+aclnn_(exclude|inner)").is_match(&build) {
        return vec![(
            name,
            Err("its build generates no public first phase, and no header declares one".into()),
        )];
    }
    let generated = prototype::generated(definition).into_iter();
    let function = |prototype| Function { prototype, is_generated: true };
    generated.map(|(operator, prototype)| (operator, prototype.map(function))).collect()
}

fn declared_function(operator: &str, header: &Path) -> Result<Function, String> {
    let text = tree::read_text(header).map_err(|error| error.to_string())?;
    let found = crate::prototype::find(&text, operator).ok_or("its header has no prototype")?;
    let prototype = found.map_err(|error| error.to_string())?;
    Ok(Function { prototype, is_generated: text.contains("generated automatically") })
}

fn add(
    definition: &Definition,
    Function { mut prototype, is_generated }: Function,
    case: Option<&Case>,
    path: &Path,
    import: &mut Import,
) -> Result<(), String> {
    let operator = prototype.signature.operator.clone();
    prototype::set_directions(&mut prototype, definition);
    let mut spec = draft::outline(&prototype, Origin::Package);
    let mut gaps = facets::describe(&mut spec, &prototype.signature, definition, is_generated);
    match import.contracts.get(&operator) {
        Some(of_page) => {
            spec = filled(of_page.clone(), &spec);
            gaps.clear();
        }
        None => {
            case.map_or(Ok(()), |case| package::adopt(&mut spec, &prototype.signature, case))?
        }
    }
    import.contracts.insert(operator.clone(), Contract::from_spec(spec)?.spec);
    gaps.iter().for_each(|gap| import.skip(path, format!("a part of {operator}: {gap}")));
    Ok(())
}

/// The page wins wherever it says anything.
fn filled(mut of_page: Spec, defined: &Spec) -> Spec {
    if of_page.socs.is_empty() {
        of_page.socs = defined.socs.clone();
    }
    let mut has_dtypes = false;
    for (name, known) in &defined.args {
        let Some(arg) = of_page.args.get_mut(name) else { continue };
        if facets::is_typed(arg) {
            has_dtypes = true;
        } else if arg.line.is_none() {
            *arg = known.clone();
        } else if facets::is_typed(known) {
            facets::copy_dtypes(known, arg);
        }
    }
    if !has_dtypes {
        of_page.rules.extend(defined.rules.clone());
    }
    of_page
}
