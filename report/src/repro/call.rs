//! One case as the body of a C++ function, with its control's arguments as alternatives.

use std::fmt::Write;

use npufuzz_model::{Arg, CType, Case, Dtype, Number, Signature, Slot, Tensor};

use super::contents::Fill;
use super::tensor::TensorCall;
use super::{Program, spelling};

/// A longer list is made in a loop.
const MAX_LISTED: usize = 4;

pub(super) fn parameters(signature: &Signature) -> String {
    let own = signature.params.iter();
    let own =
        own.map(|param| format!("{} {}", declared(param.ctype), spelling::variable(&param.name)));
    let last = ["uint64_t* workspaceSize", "aclOpExecutor** executor"].map(str::to_owned);
    spelling::wrapped(own.chain(last), signature.operator.len() + 29, 4)
}

fn declared(ctype: CType) -> &'static str {
    if ctype == CType::Text { "const char*" } else { ctype.name() }
}

/// Such as `IntArray`.
fn handle_name(ctype: CType) -> &'static str {
    ctype.name().trim_start_matches("acl").trim_end_matches('*')
}

impl Program<'_> {
    /// The declarations of the arguments.
    pub(super) fn arguments(&mut self, case: &Case, control: Option<&Case>) -> String {
        let params = &self.contract.signature.params;
        let mut order = Vec::from_iter(0..params.len());
        // What shares memory comes after its input.
        let shares = |case: &Case, param: usize| {
            let mut tensors = case.args[param].members().iter().filter_map(Arg::as_tensor);
            tensors.any(|tensor| tensor.shares().is_some())
        };
        order.sort_by_key(|&param| control.into_iter().chain([case]).any(|it| shares(it, param)));
        let mut text = String::new();
        for param in order {
            let name = spelling::variable(&params[param].name);
            let start = format!("  {} {name} = ", declared(params[param].ctype));
            let value = match control.filter(|control| control.args[param] != case.args[param]) {
                Some(control) => self.either(control, case, param, start.len()),
                None => self.argument(case, param, start.len()),
            };
            let _ = writeln!(text, "{start}{value};");
        }
        text
    }

    pub(super) fn first_phase(&self) -> String {
        let Signature { operator, params } = &self.contract.signature;
        let names = params.iter().map(|param| spelling::variable(&param.name));
        let names = names.chain(["&workspaceSize", "&executor"].map(str::to_owned));
        format!("{operator}GetWorkspaceSize({})", spelling::wrapped(names, operator.len() + 33, 6))
    }

    pub(super) fn releases(&self) -> Vec<String> {
        let params = self.contract.signature.params.iter();
        let handles = params.filter(|param| param.ctype.is_pointer() && param.ctype != CType::Text);
        let release = |param: &npufuzz_model::Param| {
            let name = spelling::variable(&param.name);
            format!("if ({name}) aclDestroy{}({name});", handle_name(param.ctype))
        };
        handles.map(release).collect()
    }

    fn either(&mut self, control: &Case, case: &Case, param: usize, column: usize) -> String {
        if let (Arg::Tensor(good), Arg::Tensor(bad)) = (&control.args[param], &case.args[param]) {
            let slot = Slot { param, member: None };
            let (good, mut bad) = (self.tensor(control, slot, good), self.tensor(case, slot, bad));
            let shape = std::mem::replace(&mut bad.shape, good.shape.clone());
            if good == bad && shape != good.shape {
                bad.shape = format!("control ? Shape{} : Shape{shape}", good.shape);
                return self.spell(&bad, &spelling::string(&case.slot_name(slot)), None, column);
            }
        }
        let [good, bad] = [control, case].map(|case| self.argument(case, param, 8));
        let inline = format!("control ? {good} : {bad}");
        if good == bad {
            self.argument(case, param, column)
        } else if spelling::fits_a_line(&format!("{:column$}{inline};", "")) {
            inline
        } else {
            let [good, bad] = [good, bad].map(|code| code.replace('\n', "\n    "));
            format!("control\n      ? {good}\n      : {bad}")
        }
    }

    fn argument(&mut self, case: &Case, param: usize, column: usize) -> String {
        let ctype = self.contract.signature.params[param].ctype;
        let Arg::List(members) = &case.args[param] else {
            return self.member(case, Slot { param, member: None }, ctype, column);
        };
        let (helper, member_type) = (handle_name(ctype), ctype.member().unwrap_or(ctype));
        self.needs.insert(helper);
        self.needs.extend(members.is_empty().then_some("empty_list"));
        let numbers = || members.iter().filter_map(Arg::as_number);
        let looped = match ctype {
            _ if members.len() <= MAX_LISTED => None,
            CType::IntArray => self.progression("int64_t", numbers()),
            CType::BoolArray => self.progression("uint8_t", numbers()),
            CType::TensorList => self.tensors_from_tables(case, param),
            _ => None,
        };
        let members =
            Vec::from_iter((0..members.len()).map(|member| {
                self.member(case, Slot { param, member: Some(member) }, member_type, 6)
            }));
        let runs = self.runs(case, param, member_type);
        let lists = [Some(spelling::braced(members)), runs, looped].into_iter().flatten();
        let list = lists.min_by_key(String::len).unwrap_or_default();
        self.needs.extend(list.starts_with("Generate").then_some("generate"));
        format!("{helper}({list})")
    }

    /// A loop with one line for each run of equal members.
    fn runs(&mut self, case: &Case, param: usize, member_type: CType) -> Option<String> {
        let members = Some(case.args[param].members()).filter(|it| it.len() > MAX_LISTED)?;
        let codes = Vec::from_iter(members.iter().enumerate().map(|(member, arg)| {
            let slot = Slot { param, member: Some(member) };
            let Some(tensor) = arg.as_tensor() else {
                return self.member(case, slot, member_type, 24);
            };
            let call = self.tensor(case, slot, tensor);
            self.spell(&call, &member_name(case, param), None, 24)
        }));
        let (mut lines, mut end) = (String::new(), 0);
        for run in codes.chunk_by(|left, right| left == right) {
            end += run.len();
            let test = if end < codes.len() { format!("if (i < {end}) ") } else { String::new() };
            let _ = writeln!(lines, "    {test}return {};", run[0]);
        }
        let held = if member_type == CType::Bool { "uint8_t" } else { member_type.name() };
        Some(format!("Generate<{held}>({end}, [](int i) -> {held} {{\n{lines}  }})"))
    }

    /// A loop over tensors that differ in nothing but their shapes and contents.
    fn tensors_from_tables(&mut self, case: &Case, param: usize) -> Option<String> {
        let members = case.args[param].members().iter().enumerate().map(|(member, arg)| {
            Some(self.tensor(case, Slot { param, member: Some(member) }, arg.as_tensor()?))
        });
        let calls: Vec<TensorCall> = members.collect::<Option<_>>()?;
        let mut common = calls.first()?.clone();
        let is_alike = |call: &TensorCall| {
            let mut alike = call.clone();
            (alike.shape, alike.fill) = (common.shape.clone(), common.fill.clone());
            alike == common
        };
        if !calls.iter().all(is_alike) {
            return None;
        }
        let mut tables = String::new();
        if calls.iter().any(|call| call.shape != common.shape) {
            let shapes = spelling::braced(calls.iter().map(|call| call.shape.clone()).collect());
            let _ = writeln!(tables, "    static const Shape shapes[] = {shapes};");
            common.shape = "shapes[i]".to_owned();
        }
        // An empty tensor takes nothing from its fill.
        let fills = Vec::from_iter(calls.iter().filter_map(|call| call.fill.as_ref()));
        let values = if fills.iter().all(|fill| *fill == fills[0]) {
            fills.first().map(|fill| fill.code(None))
        } else if let Some(code) = with_stepping_seed(&calls) {
            Some(code)
        } else {
            let tensor = case.args[param].members()[0].as_tensor()?;
            let held = if super::tensor::is_packed(tensor) { Dtype::Uint8 } else { tensor.dtype };
            let code =
                |call: &TensorCall| call.fill.as_ref().map_or("{}".into(), |it| it.code(None));
            let (held, values) = (spelling::element_type(held), calls.iter().map(code));
            let values = spelling::braced(values.collect());
            let _ = writeln!(tables, "    static const std::vector<{held}> values[] = {values};");
            Some("values[i]".to_owned())
        };
        let tensor = self.spell(&common, &member_name(case, param), values, 11);
        let count = calls.len();
        Some(format!(
            "Generate<aclTensor*>({count}, [](int i) {{\n{tables}    return {tensor};\n  }})"
        ))
    }

    fn member(&mut self, case: &Case, slot: Slot, ctype: CType, column: usize) -> String {
        let arg = &case.args[slot.param];
        match slot.member.map_or(arg, |member| &arg.members()[member]) {
            // No list holds another.
            Arg::Null | Arg::List(_) => "nullptr".to_owned(),
            Arg::Bool(value) => value.to_string(),
            Arg::Int(value) => spelling::integer(*value),
            Arg::Float(value) if ctype == CType::Float => spelling::float(*value as f32),
            Arg::Float(value) => spelling::double(*value),
            Arg::Text(name) if ctype == CType::DataType => {
                spelling::dtype(name.parse().unwrap_or(Dtype::Undefined))
            }
            Arg::Text(text) => spelling::string(text),
            Arg::Scalar(scalar) => self.scalar(scalar.dtype, scalar.value),
            Arg::Tensor(tensor) => {
                let call = self.tensor(case, slot, tensor);
                self.spell(&call, &spelling::string(&case.slot_name(slot)), None, column)
            }
        }
    }

    fn scalar(&mut self, dtype: Dtype, value: Number) -> String {
        self.needs.insert("scalar");
        let bytes = Tensor { values: vec![value], ..Tensor::new(dtype, Vec::new()) }.contents();
        let value = spelling::element(dtype, &bytes) + &spelling::meaning(dtype, &bytes);
        format!("Scalar<{}>({}, {value})", spelling::element_type(dtype), spelling::dtype(dtype))
    }
}

/// The name of member `i`, as C++.
fn member_name(case: &Case, param: usize) -> String {
    let list = case.slot_name(Slot { param, member: None });
    format!("{} + std::to_string(i) + \"]\"", spelling::string(&format!("{list}[")))
}

/// One call of `Random` for all members, if their seeds rise at equal steps.
fn with_stepping_seed(calls: &[TensorCall]) -> Option<String> {
    let seed = |call: &TensorCall| match call.fill {
        Some(Fill::Drawn { seed, .. }) => u32::try_from(seed).ok().map(u64::from),
        _ => None,
    };
    let (first, fill) = (seed(calls.first()?)?, calls[0].fill.as_ref()?);
    let step = seed(calls.get(1)?)?.checked_sub(first).filter(|step| *step < 1 << 16)?;
    let follows = (0..).zip(calls).all(|(at, call)| {
        let expected = fill.code(Some(&(first + at * step).to_string()));
        call.fill.as_ref().is_some_and(|own| own.code(None) == expected)
    });
    let formula = if step == 1 { format!("{first} + i") } else { format!("{first} + {step} * i") };
    follows.then(|| fill.code(Some(&formula)))
}
