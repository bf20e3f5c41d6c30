//! Where a [`Tensor`] keeps a recipe, or the name of the input whose memory it shares.
//!
//! Programs build tensors by literal, so the struct cannot gain a field. Both are kept in a `range`
//! that is otherwise refused: two integers beyond 2^120, the greater first. The top two bytes of
//! each are a mark, and the other 28 the payload. The name of a shared input is in `values`, a
//! byte to a number. So code that assigns `range` or `values` replaces a recipe as it would any
//! contents, and `seed` keeps its meaning. Nothing outside this file knows the encoding.

use crate::{Excerpt, MaskStyle, Number, PartitionForm, Recipe, Tensor};

const MARKS: [[u8; 2]; 2] = [[0x52, 0x7e], [0x52, 0x81]];
const HALF: usize = 14;
const SHARES: u8 = 0;

/// The fields that recipes have between them.
#[derive(Default)]
struct Payload {
    kind: u8,
    form: u8,
    percent: u8,
    flag: bool,
    wide: [i64; 2],
    narrow: [u32; 2],
}

impl Tensor {
    /// What computes the contents, unless `values` or a plain `range` give them.
    #[inline]
    pub fn recipe(&self) -> Option<Recipe> {
        self.payload().filter(|_| self.values.is_empty())?.recipe()
    }

    /// Replaces the contents, and keeps the seed.
    pub fn set_recipe(&mut self, recipe: Recipe) {
        (self.values, self.range) = (Vec::new(), Some(Payload::of(recipe).encode()));
    }

    /// For an output, the input whose memory it shares, such as `self` or `tensors[2]`.
    #[inline]
    pub fn shares(&self) -> Option<String> {
        self.payload().filter(|payload| payload.kind == SHARES && !self.values.is_empty())?;
        let bytes: Vec<_> = self.values.iter().map(|byte| byte.as_i128() as u8).collect();
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Gives an output the memory of an input, or its own.
    pub fn set_shares(&mut self, input: Option<&str>) {
        let name = input.unwrap_or_default().bytes();
        self.values = name.map(|byte| Number::Int(byte.into())).collect();
        self.range = input.map(|_| Payload { kind: SHARES, ..Payload::default() }.encode());
    }

    /// `range` if it holds bounds. Read this in place of the field.
    #[inline]
    pub fn bounds(&self) -> Option<[Number; 2]> {
        self.range.filter(|_| self.payload().is_none())
    }

    #[inline]
    fn payload(&self) -> Option<Payload> {
        let Some([Number::Int(first), Number::Int(second)]) = self.range else { return None };
        let halves = [first, second].map(i128::to_le_bytes);
        (halves[0][HALF..] == MARKS[0] && halves[1][HALF..] == MARKS[1])
            .then(|| Payload::decode(halves))
    }
}

impl Payload {
    /// Each half is a wide field, a narrow one, two bytes and the mark.
    fn encode(&self) -> [Number; 2] {
        let bytes = [[self.kind, self.form], [self.percent, self.flag.into()]];
        [0, 1].map(|half| {
            let mut all = [0; 16];
            all[..8].copy_from_slice(&self.wide[half].to_le_bytes());
            all[8..12].copy_from_slice(&self.narrow[half].to_le_bytes());
            all[12..HALF].copy_from_slice(&bytes[half]);
            all[HALF..].copy_from_slice(&MARKS[half]);
            Number::Int(i128::from_le_bytes(all))
        })
    }

    fn decode(halves: [[u8; 16]; 2]) -> Self {
        let words = halves.map(u128::from_le_bytes);
        Self {
            kind: halves[0][12],
            form: halves[0][13],
            percent: halves[1][12],
            flag: halves[1][13] != 0,
            wide: words.map(|word| word as i64),
            narrow: words.map(|word| (word >> 64) as u32),
        }
    }

    fn of(recipe: Recipe) -> Self {
        let (form, narrow) = match recipe.mask_style() {
            None | Some(MaskStyle::Hides) => (0, [0; 2]),
            Some(MaskStyle::Keeps) => (1, [0; 2]),
            Some(MaskStyle::Additive) => (2, [0; 2]),
            Some(MaskStyle::Data(bounds)) => (3, bounds.map(f32::to_bits)),
        };
        let base = Self { form, narrow, ..Self::default() };
        match recipe {
            Recipe::Causal { shift, .. } => Self { kind: 1, wide: [shift, 0], ..base },
            Recipe::Band { before, after, .. } => Self { kind: 2, wide: [before, after], ..base },
            Recipe::Ragged { least, empty, .. } => {
                Self { kind: 3, wide: [least.into(), 0], percent: empty, ..base }
            }
            Recipe::Permutation { whole } => Self { kind: 4, flag: whole, ..base },
            Recipe::Distinct { low, high, whole } => {
                Self { kind: 5, wide: [low, high], flag: whole, ..base }
            }
            Recipe::Partition { total, form, least, most, empty, even } => Self {
                kind: 6,
                form: form as u8,
                percent: empty,
                flag: even,
                wide: [total as i64, most.map_or(-1, i64::from)],
                narrow: [least, 0],
            },
            Recipe::Stored(excerpt) => Self { kind: 7, wide: [excerpt.0 as i64, 0], ..base },
        }
    }

    fn recipe(&self) -> Option<Recipe> {
        let style = match self.form {
            0 => MaskStyle::Hides,
            1 => MaskStyle::Keeps,
            2 => MaskStyle::Additive,
            _ => MaskStyle::Data(self.narrow.map(f32::from_bits)),
        };
        let [first, second] = self.wide;
        Some(match self.kind {
            1 => Recipe::Causal { shift: first, style },
            2 => Recipe::Band { before: first, after: second, style },
            3 => Recipe::Ragged { least: first as u32, empty: self.percent, style },
            4 => Recipe::Permutation { whole: self.flag },
            5 => Recipe::Distinct { low: first, high: second, whole: self.flag },
            6 => Recipe::Partition {
                total: first as u64,
                form: *[PartitionForm::Counts, PartitionForm::Ends, PartitionForm::Offsets]
                    .get(usize::from(self.form))?,
                least: self.narrow[0],
                most: second.try_into().ok(),
                empty: self.percent,
                even: self.flag,
            },
            7 => Recipe::Stored(Excerpt::at(first as usize)?),
            _ => return None,
        })
    }
}
