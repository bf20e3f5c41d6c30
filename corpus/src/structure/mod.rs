//! Contents with structure, built directly for a tensor or an array of any size.

mod partition;

use npufuzz_contract::{ArgSpec, Contract, Scope, Structure, StructureKind};
use npufuzz_model::limits::{MAX_LIST_LENGTH, MAX_VALUES};
use npufuzz_model::{Arg, CType, Dtype, MaskStyle, Number, Recipe, Tensor};

use crate::dice::{Dice, key};
use crate::domain::usual;

/// Up to so many numbers are spelt out, which a reader of the case prefers to a recipe.
const MAX_SPELT: u64 = 256;
/// How many ids there are where the contract does not say.
const FEW_IDS: i64 = 8;

pub(crate) struct Builder {
    pub structure: Structure,
    /// Of each part, or each scale.
    usual: Option<[Number; 2]>,
}

/// What has a structure: each tensor of a list, but an array as a whole.
pub(crate) fn wholes_mut(ctype: CType, arg: &mut Arg) -> &mut [Arg] {
    if ctype == CType::TensorList { arg.members_mut() } else { std::slice::from_mut(arg) }
}

impl Builder {
    pub fn new(
        contract: &Contract,
        param: usize,
        spec: &ArgSpec,
        scope: &Scope<'_>,
    ) -> Option<Self> {
        Some(Self { structure: contract.structure(param, scope)?.ok()?, usual: usual(spec, scope) })
    }

    /// Any well-formed contents, edge cases too. Plain dice give the plainest.
    pub fn build(&self, whole: &mut Arg, dice: &mut Dice) {
        self.as_tensor(whole, dice, |tensor, dice| self.fill(tensor, dice));
    }

    /// Well-formed contents that are like the present ones.
    pub fn mend(&self, whole: &mut Arg) {
        let seed = whole.as_tensor().map_or(0, |tensor| tensor.seed);
        self.as_tensor(whole, &mut Dice::new(key(seed)), |tensor, dice| {
            if !(self.structure.is_partition() && self.recut(tensor)) {
                self.fill(tensor, dice);
            }
        });
    }

    /// An array is built as a vector would be.
    fn as_tensor(&self, whole: &mut Arg, dice: &mut Dice, fill: impl Fn(&mut Tensor, &mut Dice)) {
        match (whole, &self.structure.values) {
            (Arg::Tensor(tensor), _) => fill(tensor, dice),
            (Arg::List(members), Some(values)) => {
                *members = values.iter().take(MAX_LIST_LENGTH).map(|&it| it.into()).collect()
            }
            (Arg::List(members), None) => {
                let mut vector = Tensor::new(Dtype::Int64, vec![members.len() as i64]);
                vector.values = members.iter().filter_map(Arg::as_number).collect();
                vector.seed = dice.below(1 << 16) as u64;
                fill(&mut vector, dice);
                *members = vector.elements().map(Arg::from).collect();
            }
            _ => {}
        }
    }

    pub fn fill(&self, tensor: &mut Tensor, dice: &mut Dice) {
        use StructureKind::*;
        if tensor.overlaps_itself() {
            tensor.strides = Option::None;
        }
        (tensor.values, tensor.range) = (Vec::new(), Option::None);
        let Some(count @ 1..) = tensor.numel() else { return };
        if let Some(values) = &self.structure.values {
            return tensor.values.extend(values.iter().take(MAX_VALUES));
        }
        match self.structure.kind {
            Counts | Ends | Offsets | NumberedCounts => self.partition(tensor, count, dice),
            Permutation if count <= MAX_SPELT && !dice.chance(0.8) => {
                let is_reversed = dice.chance(0.5);
                spell(
                    tensor,
                    (0..count as i64)
                        .map(|at| if is_reversed { count as i64 - 1 - at } else { at }),
                );
            }
            Permutation => tensor.set_recipe(Recipe::Permutation { whole: true }),
            Ids | DistinctIds | Slots | BlockTable => self.ids(tensor, count, dice),
            Mask | KeepMask => self.mask(tensor, dice),
            CausalMask => {
                let style = self.structure.mask_style(tensor);
                tensor.set_recipe(Recipe::Causal { shift: 0, style })
            }
            Scale => self.scale(tensor, dice),
            PackedInt4 => {
                tensor.range =
                    tensor.dtype.integer_range().map(|(low, high)| [low, high].map(Number::Int))
            }
            _ => {}
        }
    }

    fn ids(&self, tensor: &mut Tensor, count: u64, dice: &mut Dice) {
        use StructureKind::{BlockTable, Ids, Slots};
        let (kind, row) = (self.structure.kind, tensor.shape.last().copied().unwrap_or(1));
        let whole = matches!(kind, Slots | BlockTable);
        let run = if whole { count as i64 } else { row };
        let among = self.structure.among.unwrap_or(run.max(FEW_IDS)).max(1);
        match dice.below(8) {
            // Neighbouring ids: consecutive slots, or a few experts that get every token.
            5 | 6 if run < among => {
                let any = dice.between(0, among - run);
                let low = dice.one_of([0, among - run, any]);
                tensor.set_recipe(Recipe::Distinct { low, high: low + run - 1, whole });
            }
            7 if kind == Ids => {
                tensor.range =
                    Some(dice.one_of([[0, among - 1], [0; 2], [among - 1; 2]]).map(Number::from))
            }
            _ => tensor.set_recipe(Recipe::Distinct { low: 0, high: among - 1, whole }),
        }
        let skip = Number::from(-1);
        if self.structure.is_skip(skip) && count <= 16 * MAX_SPELT && dice.chance(0.4) {
            let ids = tensor.elements().map(|id| if dice.chance(0.3) { skip } else { id });
            (tensor.values, tensor.range) = (ids.collect(), None);
        } else if kind == BlockTable && count <= 16 * MAX_SPELT && dice.chance(0.4) {
            // Frameworks leave the entries that a sequence has not reached at 0.
            let (is_in_order, drawn) = (dice.chance(0.5), Vec::from_iter(tensor.elements()));
            let ids = (0..).zip(drawn).map(|(at, id): (i64, Number)| match is_in_order {
                _ if at % row >= self.structure.used_in((at / row) as usize) => 0,
                true => at % among,
                false => id.as_i128() as i64,
            });
            spell(tensor, ids);
        }
    }

    /// A row with nothing left has no softmax, so there is one only under `min_part = 0`.
    fn mask(&self, tensor: &mut Tensor, dice: &mut Dice) {
        let style = self.structure.mask_style(tensor);
        let from_end = |back| tensor.shape.iter().rev().nth(back).copied().unwrap_or(1);
        let (rows, columns) = (from_end(1), from_end(0));
        let (shift, may_be_empty) = ((columns - rows).max(0), self.structure.min_part == [0]);
        let recipe = match dice.below(8) {
            0 => {
                return spell(tensor, [i64::from(style == MaskStyle::Keeps)]);
            }
            1 | 2 if rows > 1 => Recipe::Causal { shift: dice.one_of([0, shift]), style },
            3 if rows <= columns || may_be_empty => {
                let [before, after] = [0; 2].map(|_| dice.log_between(1, columns) - 1);
                Recipe::Band { before, after: dice.one_of([0, after]), style }
            }
            _ => {
                let empty = if may_be_empty { dice.one_of([0, 20]) } else { 0 };
                Recipe::Ragged { least: 1, empty, style }
            }
        };
        tensor.set_recipe(recipe);
    }

    fn scale(&self, tensor: &mut Tensor, dice: &mut Dice) {
        let common = dice.one_of([[0.004, 0.03], [0.004, 0.03], [0.25, 2.0], [1.0, 1.0]]);
        let [low, high] = self.usual.map_or(common, |range| range.map(Number::as_f64));
        match tensor.dtype {
            // The cube unit takes a scale as the leading 19 bits of a float32, in 64 bits.
            Dtype::Uint64 | Dtype::Int64 => {
                let scales = [0; 7].map(|_| (low + dice.fraction() * (high - low)) as f32);
                spell(tensor, scales.map(|scale| i64::from(scale.to_bits() & !0x1fff)));
            }
            dtype if dtype.is_integer() => spell(tensor, [1]),
            _ => tensor.range = Some([low.into(), high.max(low).into()]),
        }
    }
}

fn spell(tensor: &mut Tensor, numbers: impl IntoIterator<Item = i64>) {
    (tensor.values, tensor.range) = (numbers.into_iter().map(Number::from).collect(), None);
}
