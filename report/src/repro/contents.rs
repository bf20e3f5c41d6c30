//! An input's contents as the shortest C++ that gives its bytes, or plain ones where they do not
//! matter.

use npufuzz_model::{Dtype, Number, PATTERN_LENGTH, Tensor, pattern_fraction};

use super::{Program, spelling};

/// A list of up to so many elements reads better than a formula.
const FEW: usize = 8;
/// A longer list goes to a file.
const MAX_SPELT_CHARS: usize = 900;
const MAX_PERIOD: usize = 4096;

/// A `std::vector` whose elements repeat to fill a tensor.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Fill {
    Code(String),
    /// A call of `Random`, with the seed apart so that a loop can vary it.
    Drawn {
        element_type: String,
        seed: u64,
        rest: String,
    },
}

impl Fill {
    pub fn code(&self, other_seed: Option<&str>) -> String {
        match self {
            Self::Code(code) => code.clone(),
            Self::Drawn { element_type, seed, rest } => {
                let own = spelling::integer((*seed).into());
                format!("Random<{element_type}>({}, {rest})", other_seed.unwrap_or(&own))
            }
        }
    }
}

/// Whether its contents are pseudo-random within a range, and not chosen.
pub(super) fn is_drawn(tensor: &Tensor) -> bool {
    tensor.values.is_empty() && (tensor.range.is_none() || tensor.bounds().is_some())
}

/// The tensor with one round value of its range in every element.
pub(super) fn plain(tensor: &Tensor) -> Tensor {
    let [low, high] = tensor.effective_range().map(Number::as_f64);
    let round = [1.0, 0.5, 2.0, -1.0, 0.0].into_iter().find(|it| (low..=high).contains(it));
    let value = round.unwrap_or(low.midpoint(high));
    Tensor {
        values: vec![tensor.dtype.round(value.into())],
        range: None,
        seed: 0,
        ..tensor.clone()
    }
}

impl Program<'_> {
    /// For a tensor with elements, each of whole bytes.
    pub(super) fn elements(&mut self, tensor: &Tensor) -> Fill {
        let (dtype, mut source) = (tensor.dtype, distinct(tensor));
        let length = source.pattern_length();
        if tensor.recipe().is_none() && source.strides.is_none() {
            source.shape = vec![length as i64];
        } else if length > PATTERN_LENGTH
            && source.strides.is_none()
            && let Some(computed) = self.computed(&source)
        {
            return computed;
        }
        let bytes = source.contents();
        let width = dtype.bits() as usize / 8;
        // One period of longer contents may itself repeat, but must then end on a whole repetition.
        let is_whole = source.numel() == distinct(tensor).numel();
        let bytes = period(&bytes, width, is_whole);
        let [low, high] = tensor.effective_range().map(Number::as_f64);
        let bounds = [low, if dtype.integer_range().is_some() { high + 1.0 } else { high }];
        let drawn = (bytes.len() > FEW * width && is_drawn(tensor))
            .then(|| self.drawn(dtype, tensor.seed, bounds, bytes));
        drawn.flatten().unwrap_or_else(|| self.of_bytes(dtype, bytes))
    }

    /// For a tensor whose elements are tiled or smaller than a byte: the bytes of its storage.
    pub(super) fn storage(&mut self, tensor: &Tensor) -> Fill {
        let mut memory = vec![0; tensor.allocated_bytes().unwrap_or(0) as usize];
        tensor.write_allocation(&mut memory);
        self.of_bytes(Dtype::Uint8, period(&memory, 1, true))
    }

    /// The same for plain contents, which may fill the padding too.
    pub(super) fn plain_storage(&mut self, tensor: &Tensor) -> Fill {
        let row = Tensor { values: plain(tensor).values, ..Tensor::new(tensor.dtype, vec![8]) };
        self.of_bytes(Dtype::Uint8, period(&row.contents(), 1, false))
    }

    /// `Random`, if it gives these bytes.
    pub(super) fn drawn(
        &mut self,
        dtype: Dtype,
        seed: u64,
        [low, high]: [f64; 2],
        bytes: &[u8],
    ) -> Option<Fill> {
        let (conversion, helper) = match dtype {
            Dtype::Float16 => (", Float16", "float16"),
            Dtype::Bfloat16 => (", Bfloat16", "bfloat16"),
            Dtype::Float32 | Dtype::Float64 => ("", "random"),
            _ if dtype.integer_range().is_some() => ("", "random"),
            _ => return None,
        };
        let count = bytes.len() * 8 / dtype.bits() as usize;
        let is_given = |at: usize| {
            let value = low + pattern_fraction(seed, at as u64) * (high - low);
            let bits = match dtype {
                Dtype::Float16 => short_float(value, 10, 14),
                Dtype::Bfloat16 => short_float(value, 7, 126),
                _ if dtype.is_float() => dtype.encode(value.into()),
                _ => dtype.encode(value.floor().into()),
            };
            bits == dtype.read(bytes, at)
        };
        if count > PATTERN_LENGTH || !(0..count).all(is_given) {
            return None;
        }
        self.needs.extend(["random", helper]);
        let rest = format!("{low:?}, {high:?}{conversion}");
        Some(Fill::Drawn { element_type: spelling::element_type(dtype), seed, rest })
    }

    pub(super) fn of_bytes(&mut self, dtype: Dtype, bytes: &[u8]) -> Fill {
        let (width, element_type) = (dtype.bits() as usize / 8, spelling::element_type(dtype));
        if dtype.is_integer()
            && let Some(code) = self.progression(&element_type, dtype.decode_all(bytes))
        {
            return Fill::Code(code);
        }
        let is_short = bytes.len() <= FEW * width;
        let spell = |element: &[u8]| {
            let meaning = if is_short { spelling::meaning(dtype, element) } else { String::new() };
            spelling::element(dtype, element) + &meaning
        };
        let spelt = Vec::from_iter(bytes.chunks(width).take(MAX_SPELT_CHARS).map(spell));
        if spelt.iter().map(|element| element.len() + 2).sum::<usize>() <= MAX_SPELT_CHARS {
            return Fill::Code(spelling::braced(spelt));
        }
        let text = String::from_iter(bytes.chunks(48).map(|line| hex::encode(line) + "\n"));
        let known = self.data.iter().position(|known| *known == text);
        let position = known.unwrap_or_else(|| {
            self.data.push(text);
            self.data.len() - 1
        });
        self.needs.insert("load");
        Fill::Code(format!("Load<{element_type}>(\"{}\")", super::data_file(position)))
    }

    /// A loop, if these are many whole numbers at equal steps.
    pub(super) fn progression(
        &mut self,
        element_type: &str,
        numbers: impl Iterator<Item = Number>,
    ) -> Option<String> {
        let mut numbers = numbers.map(Number::as_i128);
        let (first, second) = (numbers.next()?, numbers.next()?);
        let step = second - first;
        let count = numbers.try_fold(2, |at, it| (it == first + at * step).then_some(at + 1))?;
        let is_modest = [first, step].iter().all(|&it| i32::try_from(it).is_ok());
        if count <= FEW as i128 || !is_modest {
            return None;
        }
        let formula = match (first, step) {
            (_, 0) => return Some(format!("std::vector<{element_type}>({count}, {first})")),
            (0, 1) => "i".to_owned(),
            (_, 1) => format!("{first} + i"),
            _ => format!("{first} + i * {step}"),
        };
        self.needs.insert("generate");
        Some(format!("Generate<{element_type}>({count}, [](int64_t i) {{ return {formula}; }})"))
    }
}

/// The elements that are filled: an expanded axis has one. It stays a view only if its elements
/// overlap otherwise, since later ones then overwrite earlier ones.
fn distinct(tensor: &Tensor) -> Tensor {
    let axes = tensor.shape.iter().zip(tensor.effective_strides());
    let shape = axes.map(|(&length, stride)| if stride == 0 { length.min(1) } else { length });
    let view = Tensor { shape: shape.collect(), offset: 0, ..tensor.clone() };
    if view.overlaps_itself() { view } else { Tensor { strides: None, ..view } }
}

/// The shortest start that gives all the bytes when it is repeated.
fn period(bytes: &[u8], width: usize, may_end_midway: bool) -> &[u8] {
    let mut lengths = (width..bytes.len()).step_by(width).take(MAX_PERIOD);
    let repeats = |length: &usize| {
        (may_end_midway && 2 * length <= bytes.len() || bytes.len().is_multiple_of(*length))
            && bytes[*length..] == bytes[..bytes.len() - length]
    };
    &bytes[..lengths.find(repeats).unwrap_or(bytes.len())]
}

/// What the reproducer's `Float16` and `Bfloat16` compute.
fn short_float(value: f64, fraction_bits: i32, bias: i32) -> u64 {
    let exponent = (((value.to_bits() >> 52) & 0x7ff) as i32 - 1023).max(-bias);
    let fraction = (value.abs() * 2f64.powi(fraction_bits - exponent)).round_ties_even() as u64;
    u64::from(value < 0.0) << 15 | ((((exponent + bias) as u64) << fraction_bits) + fraction)
}
