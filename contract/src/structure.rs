//! What format 2 says of an argument's contents and memory, and whether a call keeps to it.

use npufuzz_model::{Arg, MaskStyle, Number, Recipe, Tensor, named_enum};

use crate::expr::contents::{all_differ, elements, has_distinct_runs, members};
use crate::schema::Extras;
use crate::{Contract, EvalError, Expr, Scope, Value};

named_enum! {
    #[non_exhaustive]
    pub enum StructureKind as "structure" {
        /// Takes back what an earlier variant or mode says.
        None = "none",
        /// The size of each part of a total.
        Counts = "counts",
        /// Where each part ends: cumulative lengths without a leading 0.
        Ends = "ends",
        /// A 0, and then the ends.
        Offsets = "offsets",
        /// Rows of a part's number and its size.
        NumberedCounts = "numbered-counts",
        /// Each position once.
        Permutation = "permutation",
        Ids = "ids",
        /// No id twice in a row.
        DistinctIds = "distinct-ids",
        /// No id twice at all.
        Slots = "slots",
        /// Ids, of which each row uses a start.
        BlockTable = "block-table",
        /// 1 or -inf hides a position, and 0 keeps it.
        Mask = "mask",
        /// 1 keeps a position.
        KeepMask = "keep-mask",
        /// Hides all above the diagonal.
        CausalMask = "causal-mask",
        Scale = "scale",
        /// Each element is several int4.
        PackedInt4 = "packed-int4",
    }
}

named_enum! {
    #[non_exhaustive]
    pub enum Demand as "demand" {
        Never = "never",
        May = "may",
        Must = "must",
    }
}

/// How the numbers of a tensor or an array hang together, in one call.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Structure {
    pub kind: StructureKind,
    /// What the parts add up to, and at most.
    pub total: Option<i64>,
    pub max_total: Option<i64>,
    /// Bounds of each part. The last holds for all further ones.
    pub min_part: Vec<i64>,
    pub max_part: Vec<i64>,
    /// Ids are below this.
    pub among: Option<i64>,
    /// For each row of a block table, how many entries are read; by default all.
    pub used: Vec<i64>,
    /// The numbers themselves, where they derive from other arguments.
    pub values: Option<Vec<Number>>,
}

impl Contract {
    /// `None` for an argument without one, and an error if an expression of it has no value.
    pub fn structure(
        &self,
        param: usize,
        scope: &Scope<'_>,
    ) -> Option<Result<Structure, EvalError>> {
        let extras = self.args[param].extras(scope)?;
        let kind = extras.structure.unwrap_or(StructureKind::None);
        let structure = Structure::new(kind, &extras, scope);
        let says_nothing = |it: &Structure| kind == StructureKind::None && it.values.is_none();
        Some(structure).filter(|structure| !structure.as_ref().is_ok_and(says_nothing))
    }

    /// Whether a tensor is the view of a matrix with its axes swapped.
    pub fn transposition(&self, param: usize, scope: &Scope<'_>) -> Option<Demand> {
        self.args[param].extras(scope)?.transposed
    }

    /// The input whose memory an output may or must share.
    pub fn sharing(&self, param: usize, scope: &Scope<'_>) -> Option<(usize, Demand)> {
        let extras = self.args[param].extras(scope)?;
        let must = extras.must_share.as_ref().map(|input| (input, Demand::Must));
        let (input, demand) =
            must.or(extras.may_share.as_ref().map(|input| (input, Demand::May)))?;
        Some((self.signature.position(input)?, demand))
    }
}

impl Structure {
    fn new(kind: StructureKind, extras: &Extras, scope: &Scope<'_>) -> Result<Self, EvalError> {
        fn given<'a>(
            key: &'a Option<Expr>,
            scope: &Scope<'a>,
        ) -> Result<Option<Value<'a>>, EvalError> {
            let value = key.as_ref().map(|expr| expr.eval(scope)).transpose()?;
            Ok(value.filter(|value| !value.is_null()))
        }
        let one = |key| given(key, scope)?.map(|value| value.int()).transpose();
        let many = |key| given(key, scope)?.map_or(Ok(Vec::new()), |value| value.ints());
        let numbers = |list: Value<'_>| list.members().iter().map(Value::number).collect();
        Ok(Self {
            kind,
            total: one(&extras.total)?,
            max_total: one(&extras.max_total)?,
            min_part: many(&extras.min_part)?,
            max_part: many(&extras.max_part)?,
            among: one(&extras.among)?,
            used: many(&extras.used)?,
            values: given(&extras.values, scope)?.map(numbers).transpose()?,
        })
    }

    pub fn is_partition(&self) -> bool {
        use StructureKind::{Counts, Ends, NumberedCounts, Offsets};
        matches!(self.kind, Counts | Ends | Offsets | NumberedCounts)
    }

    /// The least and the greatest size of a part.
    pub fn bounds_of(&self, part: usize) -> [i64; 2] {
        [nth(&self.min_part, part).unwrap_or(0), nth(&self.max_part, part).unwrap_or(i64::MAX)]
    }

    /// How many entries of a block table's row are read.
    pub fn used_in(&self, row: usize) -> i64 {
        nth(&self.used, row).unwrap_or(i64::MAX)
    }

    /// The sizes of the parts that a partition's numbers spell, if they spell any.
    pub fn parts(&self, numbers: &[i64]) -> Option<Vec<i64>> {
        let steps = |ends: &[i64]| {
            let starts = [0].iter().chain(ends);
            ends.iter().zip(starts).map(|(end, start)| end.checked_sub(*start)).collect()
        };
        match self.kind {
            StructureKind::Counts => Some(numbers.to_vec()),
            StructureKind::Ends => steps(numbers),
            StructureKind::Offsets => steps(numbers.strip_prefix(&[0])?),
            StructureKind::NumberedCounts => {
                let (rows, rest) = numbers.as_chunks::<2>();
                let ids = rows.iter().map(|row| row[0]);
                let count = self.among.unwrap_or(rows.len() as i64);
                let is_numbered = rest.is_empty()
                    && ids.clone().all(|id| (0..count).contains(&id))
                    && all_differ(ids.map(Number::from));
                is_numbered.then(|| rows.iter().map(|row| row[1]).collect())
            }
            _ => None,
        }
    }

    /// For a tensor, or an array as a whole. An error if there are too many numbers to tell.
    pub fn holds(&self, arg: &Arg) -> Result<bool, EvalError> {
        use StructureKind::*;
        if let Some(values) = &self.values {
            let round = |number| arg.as_tensor().map_or(number, |it| it.dtype.round(number));
            let wanted = values.iter().map(|&number| Value::from(round(number)));
            return Ok(numbers_of(arg)?.into_iter().map(Value::from).eq(wanted));
        }
        match (self.kind, arg) {
            (Counts | Ends | Offsets | NumberedCounts, _) => Ok(self.is_cut_by(&integers(arg)?)),
            (Permutation | Ids | DistinctIds | Slots | BlockTable, _) => self.has_ids(arg),
            (Mask | KeepMask, Arg::Tensor(tensor)) => {
                let hidden = self.hidden_value(tensor);
                Ok(members(tensor)?.iter().all(|it| it.as_f64() == 0.0 || it.as_f64() == hidden))
            }
            (CausalMask, Arg::Tensor(tensor)) => Ok(self.is_causal(tensor)),
            (Scale, Arg::Tensor(tensor)) => Ok(is_finite(tensor)),
            _ => Ok(true),
        }
    }

    /// Whether a number among ids stands for none, as -1 does under `min_part = -1`.
    pub fn is_skip(&self, number: Number) -> bool {
        (self.bounds_of(0)[0].into()..0).contains(&number.as_i128())
    }

    /// How a mask of this tensor's dtype is spelt.
    pub fn mask_style(&self, tensor: &Tensor) -> MaskStyle {
        match self.kind {
            StructureKind::KeepMask => MaskStyle::Keeps,
            _ if tensor.dtype.is_float() => MaskStyle::Additive,
            _ => MaskStyle::Hides,
        }
    }

    /// The number of a mask that is not 0.
    fn hidden_value(&self, tensor: &Tensor) -> f64 {
        if self.mask_style(tensor) == MaskStyle::Additive { f64::NEG_INFINITY } else { 1.0 }
    }

    fn is_cut_by(&self, numbers: &[i64]) -> bool {
        let Some(parts) = self.parts(numbers) else { return false };
        let sum: i128 = parts.iter().map(|&part| i128::from(part)).sum();
        let is_within = |(position, part): (usize, &i64)| {
            let [least, most] = self.bounds_of(position);
            (least..=most).contains(part)
        };
        parts.iter().enumerate().all(is_within)
            && self.total.is_none_or(|total| sum == total.into())
            && self.max_total.is_none_or(|most| sum <= most.into())
    }

    fn has_ids(&self, arg: &Arg) -> Result<bool, EvalError> {
        let (count, row) = count_and_row(arg).ok_or(EvalError("the tensor is too large"))?;
        let (run, among) = match self.kind {
            StructureKind::Permutation => (count, Some(count as i64)),
            StructureKind::Slots => (count, self.among),
            StructureKind::DistinctIds => (row, self.among),
            _ => (1, self.among),
        };
        let is_id = |id: i128| (0..among.map_or(i128::MAX, i128::from)).contains(&id);
        let is_plain = |tensor: &Tensor| {
            (run == 1 || has_distinct_runs(tensor, run))
                && tensor.extremes().is_some_and(|ends| ends.iter().all(|end| is_id(end.as_i128())))
        };
        if count == 0 || arg.as_tensor().is_some_and(is_plain) {
            return Ok(true);
        }
        let ids = numbers_of(arg)?;
        let mut rows = ids.chunks(row as usize).enumerate();
        let is_in_range = rows.all(|(number, ids)| {
            let used = self.used_in(number).max(0) as usize;
            ids.iter().take(used).all(|id| is_id(id.as_i128()) || self.is_skip(*id))
        });
        let differ =
            |ids: &[Number]| all_differ(ids.iter().copied().filter(|&id| !self.is_skip(id)));
        Ok(is_in_range && (run == 1 || ids.chunks(run as usize).all(differ)))
    }

    fn is_causal(&self, tensor: &Tensor) -> bool {
        let causal = Recipe::Causal { shift: 0, style: self.mask_style(tensor) };
        if tensor.recipe() == Some(causal) && !tensor.overlaps_itself() {
            return true;
        }
        let mut model = Tensor::new(tensor.dtype, tensor.shape.clone());
        model.set_recipe(causal);
        // Other contents that agree for this long are taken to go on so.
        let mut pairs = tensor.elements().zip(model.elements()).take(1 << 23);
        pairs.all(|(own, wanted)| own.as_f64() == wanted.as_f64())
    }
}

/// Pseudo-random contents lie within their bounds, so they need not be computed if those are finite.
fn is_finite(tensor: &Tensor) -> bool {
    let is_finite = |number: Number| tensor.dtype.round(number).as_f64().is_finite();
    let is_drawn = tensor.values.is_empty() && tensor.recipe().is_none();
    is_drawn && tensor.effective_range().into_iter().all(is_finite)
        || tensor.outline().into_iter().all(is_finite)
}

/// Whether a tensor is a contiguous one with its last two axes swapped. With an axis of length 1
/// it is contiguous too, and only its strides tell.
pub(crate) fn is_transposed(tensor: &Tensor) -> bool {
    tensor.is_transposed_matrix() || tensor.shape.ends_with(&[1, 1]) && tensor.is_contiguous()
}

fn nth(numbers: &[i64], position: usize) -> Option<i64> {
    numbers.get(position).or(numbers.last()).copied()
}

fn count_and_row(arg: &Arg) -> Option<(u64, u64)> {
    match arg {
        Arg::Tensor(it) => Some((it.numel()?, it.shape.last().map_or(1, |&row| row as u64))),
        array => Some((array.members().len() as u64, array.members().len() as u64)),
    }
}

fn numbers_of(arg: &Arg) -> Result<Vec<Number>, EvalError> {
    match arg {
        Arg::Tensor(tensor) => Ok(elements(tensor)?.collect()),
        array => Ok(array.members().iter().filter_map(Arg::as_number).collect()),
    }
}

fn integers(arg: &Arg) -> Result<Vec<i64>, EvalError> {
    let whole = |number: Number| number.as_i128().clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    Ok(numbers_of(arg)?.into_iter().map(whole).collect())
}
