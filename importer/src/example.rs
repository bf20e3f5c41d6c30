//! The known-good call of an example program.
//!
//! Examples compute their shapes and build their tensors in helpers of their own, so the program
//! is interpreted up to the operator's first phase. Nothing of it is compiled or run.

mod expressions;
mod library;
mod statements;
mod tokens;
mod value;

use npufuzz_model::{Arg, CType, Case, Direction, Number, Param, Signature, Tensor};

use statements::Machine;
pub use tokens::{Token, comma_separated, mentions, tokenize};
use value::Value;

/// More values than this are given by their range.
const MAX_LISTED_VALUES: usize = 64;

/// The program's first call of the operator, if every argument of it is known.
pub fn call_in(source: &str, signature: &Signature) -> Option<Case> {
    let wanted = format!("{}GetWorkspaceSize", signature.operator);
    let program = tokenize(source.contains(&wanted).then_some(source)?)?;
    let mut machine = Machine::load(&program, wanted.clone());
    let mut entries: Vec<_> = machine.functions.clone().into_iter().collect();
    // Where `main` is lost on the way, the function with the call may need nothing from it.
    entries.retain(|(name, overloads)| {
        &**name == "main" || overloads.iter().any(|one| mentions(&one.body, &|word| word == wanted))
    });
    entries.sort_by_key(|(name, _)| (&**name != "main", name.clone()));
    entries.iter().find_map(|(_, overloads)| {
        machine.call(overloads, &[]).ok();
        case_of(&machine.arguments.take()?, signature)
    })
}

fn case_of(values: &[Value], signature: &Signature) -> Option<Case> {
    if values.len() != signature.params.len() + 2 {
        return None;
    }
    let args = signature.params.iter().zip(values);
    let args = args.map(|(param, value)| Some((param.name.clone(), arg_of(param, value)?)));
    let operator = signature.operator.clone();
    let mut case = Case { operator, args: args.collect::<Option<_>>()?, ..Case::default() };
    signature.conform(&mut case).ok()?;
    // With no tensor at all, a helper that builds them was not followed.
    let has_tensors = case.tensors().next().is_some();
    has_tensors.then_some(case)
}

fn arg_of(param: &Param, value: &Value) -> Option<Arg> {
    let ctype = match value {
        Value::List(_) => param.ctype,
        _ => param.ctype.member().unwrap_or(param.ctype),
    };
    Some(match (ctype, value) {
        (_, Value::Null) if param.ctype.is_pointer() => Arg::Null,
        (_, Value::Null) => Arg::Int(0),
        (CType::Tensor | CType::Text, Value::Int(0)) => Arg::Null,
        (CType::Text, _) => Arg::Text(value.text()?),
        (_, Value::List(members)) => {
            Arg::List(members.iter().map(|member| arg_of(param, member)).collect::<Option<_>>()?)
        }
        (_, Value::Scalar(scalar)) => Arg::Scalar(*scalar),
        (_, Value::Tensor(tensor, memory)) => {
            let mut tensor = tensor.borrow().clone();
            if param.direction != Direction::Out {
                describe_contents(&mut tensor, &memory.get().elements());
            }
            Arg::Tensor(tensor)
        }
        (CType::Bool, _) => Arg::Bool(value.truth()?),
        (CType::Float | CType::Double, _) => value.number()?.into(),
        _ => Arg::Int(value.number()?.as_i128()),
    })
}

/// Integers may be indices or lengths, so they are kept as they are; of floats the range will do.
fn describe_contents(tensor: &mut Tensor, data: &[Value]) -> Option<()> {
    let count = usize::try_from(tensor.numel()?).ok()?;
    let mut numbers: Vec<_> = data.iter().take(count).map(Value::number).collect::<Option<_>>()?;
    if let Some((least, greatest)) = tensor.dtype.integer_range() {
        numbers = numbers.iter().map(|number| Number::Int(number.as_i128())).collect();
        numbers.iter().all(|number| (least..=greatest).contains(&number.as_i128())).then_some(())?;
    } else if numbers.iter().all(|number| matches!(number, Number::Int(_))) {
        // These are bit patterns.
        return None;
    }
    let by_size = |left: &&Number, right: &&Number| left.as_f64().total_cmp(&right.as_f64());
    let (low, high) = (*numbers.iter().min_by(by_size)?, *numbers.iter().max_by(by_size)?);
    if low == high {
        tensor.values = vec![low];
    } else if tensor.dtype.integer_range().is_some() && numbers.len() <= MAX_LISTED_VALUES {
        tensor.values = numbers;
    } else if (high.as_f64() - low.as_f64()).is_finite() {
        tensor.range = Some([low, high]);
    }
    Some(())
}
