//! How the library is to describe an operator's calls, and the case that a description stands for.

use npufuzz_model::{Arg, CType, Case, Direction, Dtype, Format, Scalar, Signature, Slot, Tensor};
use npufuzz_recorder_preload::wire::{Class, Parameter, Plan, Reader};

use crate::declarations::Declaration;

const DAMAGED: &str = "the program has damaged the recorder's memory";

pub(crate) struct Described {
    pub case: Case,
    /// What the call had that a case cannot say.
    pub loss: Option<&'static str>,
}

pub(crate) fn plan(operator: usize, declaration: &Declaration) -> Plan {
    let parameters = declaration.signature.params.iter().map(|param| Parameter {
        class: class_of(param.ctype),
        is_read: param.direction != Direction::Out,
        is_written: param.direction != Direction::In || declaration.has_unknown_outputs,
    });
    Plan { operator: operator as u64, parameters: parameters.collect() }
}

/// `signatures` are by the numbers in their plans.
pub(crate) fn signature_of<'s>(
    description: &[u8],
    signatures: &'s [Signature],
) -> Option<&'s Signature> {
    signatures.get(Reader(description).number()? as usize)
}

pub(crate) fn read(description: &[u8], signatures: &[Signature]) -> Result<Described, String> {
    let signature = signature_of(description, signatures).ok_or(DAMAGED)?;
    let mut decoder = Decoder { reader: Reader(description), loss: None };
    decoder.number()?;
    let (operator, deterministic) = (signature.operator.clone(), decoder.number()? != 0);
    let mut case = Case { operator, deterministic, ..Case::default() };
    for param in &signature.params {
        let arg = decoder.argument(param.ctype);
        let arg = arg.map_err(|problem| format!("argument `{}`: {problem}", param.name))?;
        case.args.insert(param.name.clone(), arg);
    }
    signature.conform(&mut case).map_err(|error| error.to_string())?;
    let slots: Vec<_> = case.tensors().map(|(slot, _)| slot).collect();
    while !decoder.reader.0.is_empty() {
        let mut slot = || Ok::<_, String>(*slots.get(decoder.number()? as usize).ok_or(DAMAGED)?);
        let (output, input) = (slot()?, slot()?);
        if share(&mut case, output, input, decoder.number()? as i64).is_none() {
            decoder.loss = Some("an output overlaps an input in a way that a case cannot say");
        }
    }
    Ok(Described { case, loss: decoder.loss })
}

/// Shared storage starts at one address, so an output that starts later gets an offset.
fn share(case: &mut Case, output: Slot, input: Slot, distance: i64) -> Option<()> {
    let name = case.slot_name(input);
    let tensor = case.tensor_mut(output)?;
    let (bits, element_bits) = (distance.checked_mul(8)?, i64::from(tensor.dtype.bits()));
    let offset = tensor.offset.checked_add(bits / element_bits).filter(|&offset| offset >= 0)?;
    (bits % element_bits == 0).then(|| {
        tensor.offset = offset;
        tensor.set_shares(Some(&name));
    })
}

fn class_of(ctype: CType) -> Class {
    match ctype {
        CType::Tensor => Class::Tensor,
        CType::TensorList => Class::TensorList,
        CType::Scalar => Class::Scalar,
        CType::ScalarList => Class::ScalarList,
        CType::IntArray => Class::IntArray,
        CType::FloatArray => Class::FloatArray,
        CType::BoolArray => Class::BoolArray,
        CType::Text => Class::Text,
        CType::Bool | CType::Int8 => Class::Int8,
        CType::DataType | CType::Int32 | CType::Int => Class::Int32,
        CType::Int64 | CType::Uint64 => Class::Int64,
        CType::Float => Class::Float,
        CType::Double => Class::Double,
    }
}

struct Decoder<'a> {
    reader: Reader<'a>,
    loss: Option<&'static str>,
}

impl<'a> Decoder<'a> {
    fn argument(&mut self, ctype: CType) -> Result<Arg, String> {
        if ctype.is_pointer() && self.number()? == 0 {
            return Ok(Arg::Null);
        }
        if let Some(dtype) = ctype.dtype() {
            return Ok(value(dtype, self.number()?));
        }
        Ok(match (ctype, ctype.member(), ctype.member().and_then(CType::dtype)) {
            (_, _, Some(dtype)) => {
                let bytes = self.bytes()?;
                let members = 0..bytes.len() * 8 / dtype.bits() as usize;
                Arg::List(members.map(|at| value(dtype, dtype.read(bytes, at))).collect())
            }
            (_, Some(member), _) => {
                let members = (0..self.number()?).map(|_| self.argument(member));
                Arg::List(members.collect::<Result<_, _>>()?)
            }
            (CType::Tensor, ..) => Arg::Tensor(self.tensor()?),
            (CType::Scalar, ..) => Arg::Scalar(self.scalar()?),
            (CType::DataType, ..) => self.dtype()?.into(),
            _ => Arg::Text(str::from_utf8(self.bytes()?).or(Err("it is not UTF-8"))?.to_owned()),
        })
    }

    fn tensor(&mut self) -> Result<Tensor, String> {
        let (dtype, code, offset) = (self.dtype()?, self.number()? as i32, self.number()? as i64);
        let format = Format::ALL.iter().copied().find(|format| format.code() == code);
        let format = format.ok_or_else(|| format!("format {code} is unknown"))?;
        let (shape, strides) = (self.lengths()?, self.lengths()?);
        let is_plain = strides.is_empty() || strides == Tensor::contiguous_strides(&shape);
        let strides = (!is_plain).then_some(strides);
        Ok(Tensor { format, strides, offset, ..Tensor::new(dtype, shape) })
    }

    fn scalar(&mut self) -> Result<Scalar, String> {
        let (dtype, bytes) = (self.dtype()?, self.bytes()?);
        let (part, count) = (dtype.component(), if dtype.is_complex() { 2 } else { 1 });
        if part.bits() < 8 || bytes.len() < count * part.bits() as usize / 8 {
            return Err(format!("a scalar cannot have dtype {dtype}"));
        }
        if dtype.is_complex() && part.decode(part.read(bytes, 1)).as_f64() != 0.0 {
            self.loss = Some("a case has only the real part of a complex scalar");
        }
        let value = value(part, part.read(bytes, 0)).as_number().ok_or(DAMAGED)?;
        Ok(Scalar { dtype, value })
    }

    fn dtype(&mut self) -> Result<Dtype, String> {
        let code = self.number()? as i32;
        Dtype::from_code(code.into()).ok_or_else(|| format!("dtype {code} is unknown"))
    }

    fn lengths(&mut self) -> Result<Vec<i64>, String> {
        Ok(self.bytes()?.as_chunks().0.iter().map(|&length| i64::from_le_bytes(length)).collect())
    }

    fn number(&mut self) -> Result<u64, &'static str> {
        self.reader.number().ok_or(DAMAGED)
    }

    fn bytes(&mut self) -> Result<&'a [u8], &'static str> {
        self.reader.bytes().ok_or(DAMAGED)
    }
}

fn value(dtype: Dtype, bits: u64) -> Arg {
    match dtype {
        Dtype::Bool => Arg::Bool(bits != 0),
        // As the program's source has it: 0.1, and not 0.10000000149011612.
        Dtype::Float32 => {
            let exact = f32::from_bits(bits as u32);
            let short = exact.to_string().parse().ok().filter(|&short: &f64| short as f32 == exact);
            Arg::Float(short.unwrap_or(exact.into()))
        }
        _ => dtype.decode(bits).into(),
    }
}
