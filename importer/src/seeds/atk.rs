//! ATK case files. Their inputs follow the reference function, so names and order may differ from
//! the C signature, and outputs are left out.

use npufuzz_contract::{Contract, Expr, Scope};
use npufuzz_model::{Arg, CType, Case, Direction, Number, Scalar, Soc, Tensor};
use serde::Deserialize;
use serde_json::Value;

use super::{Contracts, Entries, complete, dtype_named, fill, plain_arg};
use crate::reading::Names;

#[derive(Deserialize)]
struct Entry {
    aclnn_name: String,
    inputs: Vec<Input>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Input {
    List(Vec<Item>),
    One(Item),
}

#[derive(Deserialize)]
struct Item {
    name: Option<String>,
    #[serde(rename = "type")]
    kind: String,
    dtype: Option<String>,
    shape: Option<Vec<i64>>,
    #[serde(default)]
    range_values: Value,
}

pub fn read(text: &str, contracts: Contracts<'_>) -> Result<Entries, String> {
    let entries: Vec<Value> = serde_json::from_str(text)
        .map_err(|error| format!("not a JSON array of ATK cases: {error}"))?;
    let case_of = |entry: &Value| {
        let entry = Entry::deserialize(entry).map_err(|error| error.to_string())?;
        let contract =
            contracts(&format!("aclnn{}", entry.aclnn_name.trim_start_matches("aclnn")))?;
        let mut given = place_inputs(&entry.inputs, &contract)?;
        derive_outputs(&mut given, &contract);
        complete(&contract, given)
    };
    Ok((1..)
        .zip(&entries)
        .map(|(number, entry)| (format!("case {number}"), case_of(entry)))
        .collect())
}

/// An input goes to the parameter of its name, or else to the first free one of its kind.
fn place_inputs(inputs: &[Input], contract: &Contract) -> Result<Vec<Option<Arg>>, String> {
    let params = &contract.signature.params;
    let names =
        Names::new(&params.iter().map(|param| param.name.clone()).zip(0..).collect::<Vec<_>>());
    let by_name = |input: &Input| {
        names
            .position(input.items().first()?.name.as_ref()?)
            .filter(|&param| input.fits(params[param].ctype))
    };
    let named: Vec<_> = inputs.iter().map(by_name).collect();
    let mut given = vec![None; params.len()];
    for (number, (input, place)) in (1..).zip(inputs.iter().zip(&named)) {
        let is_free = |&param: &usize| {
            given[param].is_none()
                && !named.contains(&Some(param))
                && input.fits(params[param].ctype)
        };
        let place = place.or_else(|| (0..params.len()).find(is_free));
        // The reference function may have settings that the operator lacks.
        if place.is_none() && input.items().iter().all(|item| item.kind.starts_with("attr")) {
            continue;
        }
        let place = place.ok_or_else(|| {
            format!("input {number} fits no parameter of {}", contract.operator())
        })?;
        given[place] = Some(input.arg(params[place].ctype)?);
    }
    Ok(given)
}

impl Input {
    fn items(&self) -> &[Item] {
        match self {
            Self::List(items) => items,
            Self::One(item) => std::slice::from_ref(item),
        }
    }

    fn fits(&self, ctype: CType) -> bool {
        let Some(item) = self.items().first() else { return ctype.member().is_some() };
        let is_list = matches!(self, Self::List(_));
        let member = ctype.member().unwrap_or(ctype);
        let dtype = item.dtype.as_deref().unwrap_or_default();
        let is_word = item.range_values.as_str().is_some_and(|text| text.parse::<f64>().is_err());
        dtype != "non_param"
            && (!is_list || ctype.member().is_some())
            && match member {
                _ if item.kind.starts_with("tensor") => member == CType::Tensor,
                CType::Tensor => false,
                CType::Text | CType::DataType => is_word || item.range_values.is_null(),
                CType::Scalar => item.kind.starts_with("scalar") || !is_word,
                CType::Bool => dtype.contains("bool"),
                CType::Float | CType::Double => !is_word && !dtype.contains("bool"),
                _ => dtype.contains("int"),
            }
    }

    fn arg(&self, ctype: CType) -> Result<Arg, String> {
        let member = ctype.member().unwrap_or(ctype);
        let mut args =
            self.items().iter().map(|item| item.arg(member)).collect::<Result<Vec<_>, _>>()?;
        let is_list = ctype.member().is_some() && args != [Arg::Null];
        Ok(if is_list { Arg::List(args) } else { args.pop().unwrap_or(Arg::Null) })
    }
}

impl Item {
    fn arg(&self, ctype: CType) -> Result<Arg, String> {
        let dtype = || dtype_named(self.dtype.as_deref().unwrap_or_default());
        // Of a range, or a range of means, the lower end is taken.
        let value = self.range_values.get("mean").unwrap_or(&self.range_values);
        let value = value.get(0).unwrap_or(value);
        let is_absent = matches!(value.as_str(), Some("null" | "default" | "None"));
        Ok(match (ctype, &self.shape) {
            _ if is_absent && ctype != CType::Text => Arg::Null,
            (CType::Tensor, None) => Arg::Null,
            (CType::Tensor, Some(shape)) => {
                let mut tensor = Tensor::new(dtype()?, shape.clone());
                fill(&mut tensor, &self.range_values);
                Arg::Tensor(tensor)
            }
            (CType::Scalar, _) if !value.is_null() => {
                let value = Number::deserialize(value).map_err(|error| error.to_string())?;
                Arg::Scalar(Scalar { dtype: dtype()?, value })
            }
            (CType::DataType, _) => dtype_named(value.as_str().unwrap_or_default())?.into(),
            _ => plain_arg(value)?,
        })
    }
}

/// From the contract's rules or, failing those, like the input that it resembles in the known-good call.
fn derive_outputs(given: &mut [Option<Arg>], contract: &Contract) {
    let params = &contract.signature.params;
    for &position in contract.build_order() {
        let param = &params[position];
        if param.direction != Direction::Out || given[position].is_some() {
            continue;
        }
        let usual = |name: &String| {
            contract.example()?.args.get(name).filter(|usual| usual.as_number().is_some())
        };
        let known = params.iter().zip(&*given).filter_map(|(param, arg)| {
            Some((param.name.clone(), arg.as_ref().or(usual(&param.name))?.clone()))
        });
        let partial = Case { args: known.collect(), ..Case::default() };
        let scope = contract.scope(&partial, Soc::Ascend910B);
        let member =
            |at| output(contract, position, &partial, scope.at_member(at), at).map(Arg::Tensor);
        let listed = partial.args.values().find(|arg| matches!(arg, Arg::List(list) if list.iter().any(|one| one.as_tensor().is_some())));
        given[position] = match (param.ctype, listed) {
            (CType::TensorList, Some(list)) => {
                (0..list.members().len()).map(member).collect::<Option<_>>().map(Arg::List)
            }
            _ => member(0),
        };
    }
}

fn output(
    contract: &Contract,
    position: usize,
    partial: &Case,
    scope: Scope<'_>,
    member: usize,
) -> Option<Tensor> {
    let facets = contract.facets(position, &scope);
    let in_example =
        |name: &String| contract.example()?.args.get(name)?.members().first()?.as_tensor();
    let own = in_example(&contract.signature.params[position].name);
    let alike = |is_alike: fn(&Tensor, &Tensor) -> bool| {
        let inputs = partial.args.iter().filter(|(name, _)| {
            in_example(name).zip(own).is_some_and(|(input, own)| is_alike(input, own))
        });
        inputs.filter_map(|(_, arg)| arg.members().get(member)?.as_tensor()).next()
    };
    let shape = match &facets.shape {
        Some(derived) => derived.eval(&scope).ok()?.ints().ok()?,
        None => alike(|input, own| input.shape == own.shape)?.shape.clone(),
    };
    let evaluated = |expr: &Option<Expr>| expr.as_ref()?.eval(&scope).ok()?.dtype().ok();
    let is_listed = |dtype: &_| facets.dtypes.as_ref().is_none_or(|listed| listed.contains(dtype));
    let inherited = evaluated(&facets.cast_from)
        .or(alike(|input, own| input.dtype == own.dtype).map(|input| input.dtype));
    let dtype =
        evaluated(&facets.dtype).or(inherited.filter(is_listed)).or(own.map(|own| own.dtype))?;
    Some(Tensor::new(dtype, shape))
}
