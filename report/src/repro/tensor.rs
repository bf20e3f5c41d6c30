//! A tensor as a call of the reproducer's `Tensor`, which has only the parameters that some need.

use npufuzz_contract::Contents;
use npufuzz_model::{Case, Direction, Dtype, Format, Slot, Soc, Tensor};

use super::contents::{self, Fill};
use super::{Program, spelling};

/// The arguments after the name, kept apart so that a list or a control can vary one.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct TensorCall {
    /// With its template argument.
    function: String,
    dtype: String,
    pub shape: String,
    pub fill: Option<Fill>,
    /// Up to the last one that is not the default.
    layout: Vec<String>,
}

/// Whether C++ cannot address its elements, so that it is filled as the bytes of its storage.
pub(super) fn is_packed(tensor: &Tensor) -> bool {
    !tensor.dtype.bits().is_multiple_of(8) || tensor.is_tiled()
}

fn is_view(tensor: &Tensor) -> bool {
    let plain = Tensor::contiguous_strides(&tensor.shape);
    tensor.offset != 0
        || plain.contains(&i64::MAX)
        || tensor.effective_strides() != plain
        || tensor.storage_shape() != tensor.shape
}

impl Program<'_> {
    /// Notes the parameters of `Tensor` that a case needs. All cases come before any is spelt.
    pub(super) fn survey(&mut self, case: &Case) {
        for (_, tensor) in case.tensors() {
            let has_memory = self.needs.contains("memory");
            let is_expanded = tensor.strides.as_ref().is_some_and(|strides| strides.contains(&0));
            let needs = [
                ("format", tensor.format != Format::Nd),
                ("view", is_view(tensor)),
                ("expanded", is_expanded && has_memory),
                ("packed", is_packed(tensor) && has_memory),
                ("sharing", tensor.shares().is_some() && has_memory),
                ("buffers", tensor.shares().is_some() && has_memory),
                ("images", tensor.shares().is_some() && has_memory),
            ];
            self.needs.extend(needs.into_iter().filter(|need| need.1).map(|need| need.0));
        }
    }

    pub(super) fn tensor(&mut self, case: &Case, slot: Slot, tensor: &Tensor) -> TensorCall {
        let has = |need: &str| self.needs.contains(need);
        let (is_view, is_packed) = (is_view(tensor), is_packed(tensor));
        let shared = case.shared_input(slot).map(|input| spelling::string(&case.slot_name(input)));
        let mut layout = Vec::new();
        if has("format") {
            layout.push((tensor.format != Format::Nd, spelling::format(tensor.format)));
        }
        if has("view") {
            let [strides, storage] = [tensor.effective_strides(), tensor.storage_shape()];
            let [strides, storage] = [strides, storage].map(|it| spelling::lengths(&it));
            let view = [
                format!("/*strides=*/{strides}"),
                format!("/*offset=*/{}", tensor.offset),
                format!("/*storage=*/{storage}"),
            ];
            layout.extend(view.map(|part| (is_view, part)));
        }
        if has("packed") {
            let bytes = tensor.allocated_bytes().filter(|_| is_packed).unwrap_or(0);
            layout.push((is_packed, format!("/*packedBytes=*/{bytes}")));
        }
        if let Some(input) = shared.filter(|_| has("sharing")) {
            layout.push((true, format!("/*memoryOf=*/{input}")));
        }
        layout.truncate(layout.iter().rposition(|part| part.0).map_or(0, |last| last + 1));
        let function = match has("memory") {
            true if is_packed => "Tensor<uint8_t>".to_owned(),
            true => format!("Tensor<{}>", spelling::element_type(tensor.dtype)),
            false => "Tensor".to_owned(),
        };
        TensorCall {
            function,
            dtype: spelling::dtype(tensor.dtype),
            shape: spelling::lengths(&tensor.shape),
            fill: self.fill(case, slot, tensor),
            layout: layout.into_iter().map(|part| part.1).collect(),
        }
    }

    fn fill(&mut self, case: &Case, slot: Slot, tensor: &Tensor) -> Option<Fill> {
        let is_output = self.contract.signature.params[slot.param].direction == Direction::Out;
        if is_output || tensor.is_empty() || !self.needs.contains("memory") {
            return None;
        }
        let is_plain =
            !self.is_exact && contents::is_drawn(tensor) && self.is_data(case, slot, tensor);
        Some(match (is_packed(tensor), is_plain) {
            (true, true) => self.plain_storage(tensor),
            (true, false) => self.storage(tensor),
            (false, true) => self.elements(&contents::plain(tensor)),
            (false, false) => self.elements(tensor),
        })
    }

    /// Indices, counts and masks steer a kernel, whatever the finding is.
    fn is_data(&self, case: &Case, slot: Slot, tensor: &Tensor) -> bool {
        let scope = self.contract.scope(case, Soc::Ascend910B);
        match self.contract.facets(slot.param, &scope).contents {
            Some(Contents::Index | Contents::Count) => false,
            _ if tensor.dtype == Dtype::Bool => false,
            Some(_) => true,
            None => !tensor.dtype.is_integer() || tensor.dtype.bits() <= 16,
        }
    }

    /// `name` and `values` are C++; the call starts at `column`.
    pub(super) fn spell(
        &self,
        call: &TensorCall,
        name: &str,
        values: Option<String>,
        column: usize,
    ) -> String {
        let name = self.needs.contains("buffers").then(|| name.to_owned());
        let unfilled = self.needs.contains("memory") && !call.layout.is_empty();
        let values = values.or_else(|| Some(call.fill.as_ref()?.code(None)));
        let values = values.or_else(|| unfilled.then(|| "{}".to_owned()));
        let arguments = name.into_iter().chain([call.dtype.clone(), call.shape.clone()]);
        let arguments = arguments.chain(values).chain(call.layout.iter().cloned());
        let start = column + call.function.len() + 1;
        format!("{}({})", call.function, spelling::wrapped(arguments, start, 6))
    }
}

/// Where an element lies in its tensor's storage. A complex element counts as two.
pub(super) fn place(tensor: &Tensor, element: u64) -> u64 {
    let parts = if tensor.dtype.is_complex() { 2 } else { 1 };
    let (mut rest, mut at) = (element / parts, tensor.offset as u64);
    for (&length, stride) in tensor.shape.iter().zip(tensor.effective_strides()).rev() {
        let length = length.max(1) as u64;
        (at, rest) = (at + rest % length * stride as u64, rest / length);
    }
    if let Some((width, &[rows, columns])) =
        tensor.tile_width().zip(tensor.shape.last_chunk()).filter(|_| tensor.is_tiled())
    {
        let stored = if tensor.is_transposed_matrix() { [columns, rows] } else { [rows, columns] };
        let ([rows, columns], width) = (stored.map(|it| it.max(1) as u64), width as u64);
        let (matrix, row, column) = (at / columns / rows, at / columns % rows, at % columns);
        let strip = matrix * columns.div_ceil(width) + column / width;
        at = (strip * rows.next_multiple_of(16) + row) * width + column % width;
    }
    at * parts + element % parts
}
