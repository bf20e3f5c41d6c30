//! Lays a case out: where each tensor lies in the arena, and the arguments that point there.
//!
//! ```text
//! | front | input | tail | front | input | tail | front | output |   tail   | unchecked slack
//! ```
//! Inputs come first, so no overrun of an output, however long, can pass for a changed input.
//! An input whose memory an output shares is placed as one that is updated in place.

use std::ffi::CString;
use std::ops::Range;
use std::time::Duration;

use npufuzz_model::{
    Arg, CType, CallOptions, Case, Depth, Direction, Dtype, Signature, Slot, Tensor,
};

use crate::protocol::{Call, Descriptor, Value};
use crate::{SandboxError, poison};

/// Of every storage, and the width of the guard before it.
pub(crate) const ALIGNMENT: usize = 512;
const INPUT_TAIL: usize = 512;
/// The tail of a written tensor grows with it between these bounds.
const OUTPUT_TAIL: Range<usize> = 16 << 10..256 << 10;
/// Long lists share this much, at no less than an input's tail each.
const ALL_OUTPUT_TAILS: usize = 1 << 20;

#[derive(Debug, Default)]
pub(crate) struct Layout {
    /// In the order of `Case::tensors`.
    pub tensors: Vec<Placed>,
    pub bytes: usize,
    /// Where the outputs begin.
    inputs_end: usize,
}

#[derive(Debug)]
pub(crate) struct Placed {
    pub slot: Slot,
    pub direction: Direction,
    /// The geometry, without contents.
    pub view: Tensor,
    pub storage: Range<usize>,
    /// Where the guard after the storage ends.
    pub end: usize,
    /// For an output in an input's memory, that input's index. Both have the same storage.
    pub shares: Option<usize>,
}

impl Layout {
    /// Says why, if the case must not be allocated.
    pub fn plan(
        signature: &Signature,
        case: &Case,
        depth: Depth,
        limit: u64,
    ) -> Result<Self, String> {
        let overflow = || "the size of a tensor overflows".to_owned();
        let mut layout = Self::default();
        let mut total = 0u64;
        for (slot, tensor) in case.tensors() {
            let stored = tensor.allocated_bytes().ok_or_else(overflow)?;
            let packed = tensor.numel().and_then(|count| tensor.dtype.bytes_of(count));
            total = total.saturating_add(stored.max(packed.ok_or_else(overflow)?));
            let view = Tensor {
                format: tensor.format,
                strides: tensor.strides.clone(),
                offset: tensor.offset,
                ..Tensor::new(tensor.dtype, tensor.shape.clone())
            };
            let direction =
                signature.params.get(slot.param).map_or(Direction::In, |param| param.direction);
            let bytes = if depth == Depth::Descriptors { 0 } else { stored as usize };
            layout.tensors.push(Placed {
                slot,
                direction,
                view,
                storage: 0..bytes,
                end: 0,
                shares: None,
            });
        }
        layout.join_shared(case);
        if depth != Depth::Descriptors && total > limit {
            return Err(format!("the tensors need {total} bytes; the memory limit is {limit}"));
        }
        layout.place(depth);
        Ok(layout)
    }

    fn join_shared(&mut self, case: &Case) {
        for output in 0..self.tensors.len() {
            let Placed { slot, direction: Direction::Out, .. } = self.tensors[output] else {
                continue;
            };
            let Some(slot) = case.shared_input(slot) else { continue };
            let is_input =
                |placed: &Placed| placed.slot == slot && placed.direction != Direction::Out;
            let Some(input) = self.tensors.iter().position(is_input) else { continue };
            let bytes = self.tensors[input].storage.end.max(self.tensors[output].storage.end);
            (self.tensors[input].direction, self.tensors[input].storage) =
                (Direction::InOut, 0..bytes);
            self.tensors[output].shares = Some(input);
        }
    }

    fn place(&mut self, depth: Depth) {
        let written =
            self.tensors.iter().filter(|placed| placed.direction != Direction::In).count();
        let share = (ALL_OUTPUT_TAILS / written.max(1)).max(INPUT_TAIL);
        for direction in [Direction::In, Direction::InOut, Direction::Out] {
            self.inputs_end = self.bytes;
            let owners = self.tensors.iter_mut().filter(|placed| placed.shares.is_none());
            for placed in owners.filter(|placed| placed.direction == direction) {
                let bytes = placed.storage.len();
                let (front, tail) = match (depth, direction) {
                    (Depth::Descriptors | Depth::FirstPhase, _) => (0, 64),
                    (_, Direction::In) => (ALIGNMENT, INPUT_TAIL),
                    _ => (
                        ALIGNMENT,
                        (bytes / 16).clamp(OUTPUT_TAIL.start, OUTPUT_TAIL.end).min(share),
                    ),
                };
                placed.storage = self.bytes + front..self.bytes + front + bytes;
                placed.end = (placed.storage.end + tail).next_multiple_of(ALIGNMENT);
                self.bytes = placed.end;
            }
        }
        for output in 0..self.tensors.len() {
            if let Some(input) = self.tensors[output].shares.map(|input| &self.tensors[input]) {
                (self.tensors[output].storage, self.tensors[output].end) =
                    (input.storage.clone(), input.end);
            }
        }
    }

    /// How much of the arena a call of this depth can read.
    pub fn image_bytes(&self, depth: Depth) -> usize {
        match depth {
            Depth::Descriptors => 0,
            Depth::FirstPhase => self.inputs_end,
            Depth::Launch => self.bytes,
        }
    }

    /// Writes the arena as it is before the call.
    pub fn fill(&self, case: &Case, poison: u8, image: &mut [u8]) {
        if image.is_empty() {
            return;
        }
        let inputs = || {
            let all = self.tensors.iter().zip(case.tensors());
            all.filter(|(placed, _)| placed.direction != Direction::Out)
        };
        let mut dense: Vec<_> = inputs()
            .filter(|(placed, _)| placed.is_dense())
            .map(|(placed, _)| placed.storage.clone())
            .collect();
        dense.sort_unstable_by_key(|storage| storage.start);
        dense.push(image.len()..image.len());
        let mut from = 0;
        for storage in dense {
            poison::fill(&mut image[from..storage.start], from, poison);
            from = storage.end;
        }
        for (placed, (_, tensor)) in inputs() {
            tensor.write_allocation(&mut image[placed.storage.clone()]);
        }
    }

    pub fn call<'a>(
        &self,
        signature: &'a Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<Call<'a>, SandboxError> {
        let mut places = self.tensors.iter();
        let args = signature.params.iter().enumerate().map(|(position, param)| {
            let arg = case.args.get_index(position).filter(|(name, _)| **name == param.name);
            arg.and_then(|(_, arg)| value(param.ctype, arg, &mut places)).ok_or_else(|| {
                SandboxError::Mismatch {
                    operator: signature.operator.clone(),
                    param: param.name.clone(),
                }
            })
        });
        Ok(Call {
            operator: &signature.operator,
            args: args.collect::<Result<_, _>>()?,
            arena_bytes: self.bytes,
            depth: options.depth,
            poison: options.poison,
            poison_workspace: options.poison_workspace,
            deterministic: case.deterministic,
            timeout: options.timeout,
            load_time: Duration::ZERO,
            is_known_good: false,
        })
    }
}

impl Placed {
    /// Whether every bit of the storage belongs to exactly one element.
    pub fn is_dense(&self) -> bool {
        let view = &self.view;
        view.offset == 0
            && view.numel().is_some_and(|count| {
                count.wrapping_mul(view.dtype.bits().into()) == 8 * self.storage.len() as u64
            })
            && view.is_contiguous()
            && (!view.format.is_blocked() || view.has_blocked_view())
    }

    fn descriptor(&self) -> Option<Descriptor> {
        let view = &self.view;
        let mut dims = Vec::with_capacity(3 * view.rank() + 2);
        dims.extend(&view.shape);
        dims.extend(view.effective_strides());
        dims.extend(view.storage_shape());
        Some(Descriptor {
            dtype: view.dtype.code(),
            format: view.format.code(),
            rank: view.rank(),
            dims,
            offset: view.offset,
            start: self.storage.start,
            bytes: self.storage.len(),
        })
    }
}

fn value(ctype: CType, arg: &Arg, places: &mut std::slice::Iter<Placed>) -> Option<Value> {
    fn all<T>(members: &[Arg], convert: impl FnMut(&Arg) -> Option<T>) -> Option<Vec<T>> {
        members.iter().map(convert).collect()
    }
    let integer = |arg: &Arg| arg.as_number().map(|number| number.as_i128() as i64);
    let float = |arg: &Arg| arg.as_number().map(|number| number.as_f64());
    Some(match (ctype, arg) {
        (_, Arg::Null) if ctype.is_pointer() => Value::Null,
        (CType::Tensor, Arg::Tensor(_)) => Value::Tensor(places.next()?.descriptor()?),
        (CType::Scalar, Arg::Scalar(scalar)) => {
            Value::Scalar { dtype: scalar.dtype.code(), bits: scalar.dtype.encode(scalar.value) }
        }
        (CType::TensorList, Arg::List(members)) => {
            Value::TensorList(all(members, |member| value(CType::Tensor, member, places))?)
        }
        (CType::ScalarList, Arg::List(members)) => {
            Value::ScalarList(all(members, |member| value(CType::Scalar, member, places))?)
        }
        (CType::IntArray, Arg::List(members)) => Value::IntArray(all(members, integer)?),
        (CType::FloatArray, Arg::List(members)) => {
            Value::FloatArray(all(members, |member| Some(float(member)? as f32))?)
        }
        (CType::BoolArray, Arg::List(members)) => {
            Value::BoolArray(all(members, |member| Some(integer(member)? != 0))?)
        }
        (CType::Text, Arg::Text(text)) => Value::Text(CString::new(text.as_str()).ok()?),
        (CType::DataType, Arg::Text(name)) => Value::Int32(name.parse::<Dtype>().ok()?.code()),
        (CType::Bool, _) => Value::Bool(integer(arg)? != 0),
        (CType::Int8, _) => Value::Int8(integer(arg)? as i8),
        (CType::Int32 | CType::Int, _) => Value::Int32(integer(arg)? as i32),
        (CType::Int64 | CType::Uint64, _) => Value::Int64(integer(arg)?),
        (CType::Float, _) => Value::Float(float(arg)? as f32),
        (CType::Double, _) => Value::Double(float(arg)?),
        _ => return None,
    })
}
