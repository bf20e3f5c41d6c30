//! From a first phase's registers and stack to a [`Call`].

use std::ffi::{CStr, c_char};
use std::sync::atomic::Ordering::Relaxed;

use super::handles::Object;
use super::{Call, Operand};
use crate::linking::Frame;
use crate::state::State;
use crate::wire::{Class, Parameter, Plan, Ring, put_bytes, put_number};

/// Linux maps nothing below this, so a smaller word is no pointer.
const LOWEST_POINTER: u64 = 1 << 16;
const MISFIT: &str =
    "its arguments do not fit its signature, or were not made by aclCreate functions";
const TOO_LARGE: &str = "its arguments are too large for a case";

/// Gives the call, and where the first phase will put its executor.
///
/// Under the signature of another release, words are taken for what they are not. So handles are
/// only looked up, and strings are read once all handles have been found.
pub fn decode(state: &State, plan: &Plan, frame: &Frame) -> Result<(Call, u64), &'static str> {
    let mut call = Call { description: Vec::with_capacity(256), operands: Vec::with_capacity(8) };
    put_number(&mut call.description, plan.operator);
    put_number(&mut call.description, state.device.is_deterministic.into());
    let (mut arguments, mut texts) = (frame.arguments(), Vec::new());
    for &parameter in &plan.parameters {
        let is_float = matches!(parameter.class, Class::Float | Class::Double);
        let word = if is_float { arguments.float() } else { arguments.integer() };
        match parameter.class {
            Class::Int8 => put_number(&mut call.description, (word as u8).into()),
            Class::Int32 | Class::Float => put_number(&mut call.description, (word as u32).into()),
            Class::Int64 | Class::Double => put_number(&mut call.description, word),
            Class::Text => texts.push((call.description.len(), word)),
            _ => describe(state, &mut call, parameter, word)?,
        }
    }
    let results = [arguments.integer(), arguments.integer()];
    let mut pointers = texts.iter().map(|text| text.1).chain(results);
    if pointers.any(|pointer| (1..LOWEST_POINTER).contains(&pointer)) {
        return Err(MISFIT);
    }
    for &(position, pointer) in texts.iter().rev() {
        let mut text = vec![u8::from(pointer != 0)];
        if pointer != 0 {
            // SAFETY: the first phase is about to read the same C string.
            put_bytes(&mut text, unsafe { CStr::from_ptr(pointer as *const c_char) }.to_bytes());
        }
        call.description.splice(position..position, text);
    }
    if call.description.len() > Ring::MAX_PUSH / 4 {
        Err(TOO_LARGE)
    } else {
        Ok((call, results[1]))
    }
}

fn describe(
    state: &State,
    call: &mut Call,
    parameter: Parameter,
    handle: u64,
) -> Result<(), &'static str> {
    call.description.push((handle != 0).into());
    if handle == 0 {
        return Ok(());
    }
    match state.objects.get(&handle).ok_or(MISFIT)? {
        Object::Tensor(tensor) if parameter.class == Class::Tensor => {
            call.description.extend_from_slice(&tensor.description);
            call.operands.push(Operand {
                tensor: tensor.clone(),
                address: tensor.address.load(Relaxed),
                is_read: parameter.is_read,
                is_written: parameter.is_written,
            });
        }
        Object::Value(class, description) if *class == parameter.class => {
            call.description.extend_from_slice(description);
        }
        Object::List(class, members) if *class == parameter.class => {
            put_number(&mut call.description, members.len() as u64);
            let class = if *class == Class::TensorList { Class::Tensor } else { Class::Scalar };
            for &member in members {
                describe(state, call, Parameter { class, ..parameter }, member)?;
            }
        }
        Object::TooLong => return Err(TOO_LARGE),
        _ => return Err(MISFIT),
    }
    Ok(())
}
