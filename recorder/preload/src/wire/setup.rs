//! What the recorder tells the library: its settings, and how to read each operator's arguments.

use super::{Reader, put_number};

#[derive(Debug)]
pub struct Settings {
    /// Whether to wait for the device around each launch.
    pub synchronises: bool,
    /// The most elements of a control tensor.
    pub control_limit: u64,
    /// The most bytes of one call's inputs that are saved.
    pub save_limit: u64,
    /// A bit for each `aclFormat` in which shape and strides describe the storage.
    pub plain_formats: u64,
    /// By `aclDataType`.
    pub element_types: Vec<ElementType>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct ElementType {
    pub bits: u64,
    /// Whether a small tensor of it is a control tensor.
    pub is_control: bool,
}

/// How to read the arguments of one operator.
#[derive(Debug)]
pub struct Plan {
    /// The recorder's number for the operator.
    pub operator: u64,
    pub parameters: Vec<Parameter>,
}

#[derive(Debug, Clone, Copy)]
pub struct Parameter {
    pub class: Class,
    pub is_read: bool,
    pub is_written: bool,
}

/// How a parameter is passed, and how a call's description has it.
///
/// A pointer is 0 if it is null, or else 1 and what it points to. Bytes come after their count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Dtype, format, offset, the shape's bytes and those of the strides, of which there may be none.
    Tensor,
    /// Dtype and bytes.
    Scalar,
    /// The count, then each member as a pointer.
    TensorList,
    ScalarList,
    /// These four are bytes.
    IntArray,
    FloatArray,
    BoolArray,
    Text,
    /// The rest are their bits, as a number.
    Int8,
    Int32,
    Int64,
    Float,
    Double,
}

impl Class {
    const ALL: [Self; 13] = [
        Self::Tensor,
        Self::Scalar,
        Self::TensorList,
        Self::ScalarList,
        Self::IntArray,
        Self::FloatArray,
        Self::BoolArray,
        Self::Text,
        Self::Int8,
        Self::Int32,
        Self::Int64,
        Self::Float,
        Self::Double,
    ];
}

impl Settings {
    pub fn to_bytes(&self) -> Vec<u8> {
        let own = [self.synchronises.into(), self.control_limit, self.save_limit];
        let types = self.element_types.iter().flat_map(|it| [it.bits, it.is_control.into()]);
        numbers(own.into_iter().chain([self.plain_formats]).chain(types))
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader(bytes);
        Some(Self {
            synchronises: reader.number()? != 0,
            control_limit: reader.number()?,
            save_limit: reader.number()?,
            plain_formats: reader.number()?,
            element_types: std::iter::from_fn(|| {
                Some(ElementType { bits: reader.number()?, is_control: reader.number()? != 0 })
            })
            .collect(),
        })
    }

    /// One that is unknown has no bits.
    pub fn element_type(&self, dtype: u32) -> ElementType {
        self.element_types.get(dtype as usize).copied().unwrap_or_default()
    }
}

impl Plan {
    pub fn to_bytes(&self) -> Vec<u8> {
        let fields = |it: &Parameter| [it.class as u64, it.is_read.into(), it.is_written.into()];
        numbers([self.operator].into_iter().chain(self.parameters.iter().flat_map(fields)))
    }

    /// No bytes mean that the operator has no signature.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader(bytes);
        let operator = reader.number()?;
        let parameters = std::iter::from_fn(|| {
            Some(Parameter {
                class: *Class::ALL.get(reader.number()? as usize)?,
                is_read: reader.number()? != 0,
                is_written: reader.number()? != 0,
            })
        });
        Some(Self { operator, parameters: parameters.collect() })
    }
}

fn numbers(numbers: impl Iterator<Item = u64>) -> Vec<u8> {
    let mut bytes = Vec::new();
    numbers.for_each(|number| put_number(&mut bytes, number));
    bytes
}
