//! The first phases that the vendor's build tools generate from a definition.

use std::collections::BTreeSet;

use npufuzz_model::{CType, Direction, Dtype, Signature};

use super::{Attribute, Definition, Operand, Passing, Presence};
use crate::prototype::{self, Prototype, SUFFIX};

/// One function for each version: inputs, then attributes, then outputs.
pub fn generated(definition: &Definition) -> Vec<(String, Result<Prototype, String>)> {
    let operands = definition.operands.iter().map(|operand| operand.version);
    let attributes = definition.attributes.iter().map(|attribute| attribute.version);
    let versions: BTreeSet<_> = operands.chain(attributes).chain([0]).collect();
    let function = |version| {
        let suffix = if version == 0 { String::new() } else { format!("V{version}") };
        let operator = format!("aclnn{}{suffix}", definition.name);
        let prototype = of_version(definition, &operator, version);
        (operator, prototype)
    };
    versions.into_iter().map(function).collect()
}

fn of_version(definition: &Definition, operator: &str, version: i64) -> Result<Prototype, String> {
    let operands = |is_output| {
        let all = definition
            .operands
            .iter()
            .filter(move |one| one.is_output == is_output && one.version <= version);
        all.filter(|one| !(one.is_output && is_updated(definition, one)))
            .map(|one| operand(definition, one))
    };
    if definition.operands.is_empty() {
        return Err("none of its inputs and outputs was understood".into());
    }
    let attributes = definition.attributes.iter().filter(|one| one.version <= version);
    let params = operands(false).chain(attributes.map(attribute)).chain(operands(true));
    let params = params.collect::<Result<Vec<_>, _>>()?.join(", ");
    let text =
        format!("{operator}{SUFFIX}({params}, uint64_t* workspaceSize, aclOpExecutor** executor)");
    let found = prototype::find(&text, operator).ok_or("its names make no prototype")?;
    found.map_err(|error| error.to_string())
}

/// An input and an output of one name are one parameter.
fn is_updated(definition: &Definition, operand: &Operand) -> bool {
    definition
        .operands
        .iter()
        .any(|other| other.name == operand.name && other.is_output != operand.is_output)
}

fn operand(definition: &Definition, operand: &Operand) -> Result<String, String> {
    let is_updated = is_updated(definition, operand);
    let mut name = camel_case(&operand.name);
    if is_updated {
        name += "Ref";
    } else if is_sole_output(definition, operand) {
        name = "out".into();
    } else if operand.is_output {
        name += "Out";
    }
    if operand.presence == Presence::Optional {
        name += "Optional";
    }
    let ctype = match (operand.passing, operand.dtypes.members().first()) {
        (Passing::Scalar, _) => "aclScalar",
        (Passing::ScalarList, _) => "aclScalarList",
        (Passing::HostArray, None) => {
            return Err(format!("`{}` is an array of unknown dtype", operand.name));
        }
        (Passing::HostArray, Some(Dtype::Float32)) => "aclFloatArray",
        (Passing::HostArray, Some(Dtype::Bool)) => "aclBoolArray",
        (Passing::HostArray, _) => "aclIntArray",
        _ if operand.presence == Presence::Dynamic => "aclTensorList",
        _ => "aclTensor",
    };
    Ok(format!("{}{ctype}* {name}", if is_updated { "" } else { "const " }))
}

fn is_sole_output(definition: &Definition, operand: &Operand) -> bool {
    operand.is_output && definition.operands.iter().filter(|one| one.is_output).count() == 1
}

fn attribute(attribute: &Attribute) -> Result<String, String> {
    let ctype = attribute
        .ctype
        .ok_or_else(|| format!("`{}` has no type that a first phase takes", attribute.name))?;
    let suffix = if attribute.is_optional && ctype.ends_with('*') { "Optional" } else { "" };
    Ok(format!("{ctype} {}{suffix}", camel_case(&attribute.name)))
}

fn camel_case(name: &str) -> String {
    let word = |(at, word): (usize, &str)| {
        let (first, rest) = word.split_at(word.ceil_char_boundary(1));
        (if at == 0 { first.to_lowercase() } else { first.to_uppercase() }) + rest
    };
    name.split('_').enumerate().map(word).collect()
}

/// The parameter of this name, whatever its letter case, its underscores and a final "Optional".
pub fn named(signature: &Signature, name: &str) -> Option<usize> {
    let key =
        |name: &str| name.replace('_', "").to_lowercase().trim_end_matches("optional").to_owned();
    let position = |is_same: &dyn Fn(&str) -> bool| {
        signature.params.iter().position(|param| is_same(&param.name))
    };
    position(&|own| own == name).or_else(|| position(&|own| key(own) == key(name)))
}

/// The parameter that stands for an operand.
pub fn position(
    signature: &Signature,
    definition: &Definition,
    operand: &Operand,
) -> Option<usize> {
    let ending = |suffix: &str| named(signature, &format!("{}{suffix}", operand.name));
    let as_output = || ending("Out").filter(|_| operand.is_output);
    let as_sole = || named(signature, "out").filter(|_| is_sole_output(definition, operand));
    as_output().or_else(|| ending("")).or_else(|| ending("Ref")).or_else(as_sole)
}

/// A parameter that stands for no operand is an output if its name says so.
pub fn set_directions(prototype: &mut Prototype, definition: &Definition) {
    let signature = prototype.signature.clone();
    for (at, param) in prototype.signature.params.iter_mut().enumerate() {
        let is_used = |is_output| {
            let mut operands = definition.operands.iter().filter(|one| one.is_output == is_output);
            operands.any(|one| position(&signature, definition, one) == Some(at))
        };
        param.direction = match (is_used(false), is_used(true)) {
            _ if !matches!(param.ctype, CType::Tensor | CType::TensorList) => Direction::In,
            (true, true) => Direction::InOut,
            (true, false) => Direction::In,
            (false, true) => Direction::Out,
            _ if param.name.ends_with("Ref") => Direction::InOut,
            _ if crate::pattern!("^out(put)?([A-Z]|$)|(^y|Out|Output)(Optional)?$")
                .is_match(&param.name) =>
            {
                Direction::Out
            }
            _ => Direction::In,
        };
    }
}
