//! What a signature says of the parts that its parameters play.

use npufuzz_model::{CType, Direction};
use regex::{Captures, Regex};

use super::fact::Terms;
use super::wording::param_symbol;
use crate::pattern;

impl Terms<'_> {
    pub fn find(self, name: &Regex, ctypes: &[CType]) -> Option<usize> {
        let mut params = self.0.params.iter();
        params.position(|param| name.is_match(&param.name) && ctypes.contains(&param.ctype))
    }

    pub fn is_output(self, param: usize) -> bool {
        self.0.params[param].direction == Direction::Out
    }

    /// The tensors and lists of them that are outputs, or those that are not.
    pub fn tensors(self, are_outputs: bool) -> impl Iterator<Item = usize> {
        (0..self.0.params.len())
            .filter(move |&param| self.is_tensor(param) && self.is_output(param) == are_outputs)
    }

    /// The text with "the input" and "the output" as parameters, where only one is required or has
    /// that name.
    pub fn with_roles(self, text: &str) -> String {
        let role = pattern!(
            "(输入|输出)(?:tensor|矩阵)?(类型|shape|格式|维度|个数|第[-+]|前[0-9]|一致|为[0-9]维)"
        );
        let spell = |found: &Captures<'_>| {
            let tensors = self.tensors(&found[1] == "输出");
            match tensors.filter(|&one| !self.name(one).contains("Optional")).collect::<Vec<_>>()[..]
            {
                [only] => format!("{}{}", param_symbol(only), &found[2]),
                [first, ..] if self.name(first) == "input" => {
                    format!("{}{}", param_symbol(first), &found[2])
                }
                _ => found[0].to_owned(),
            }
        };
        role.replace_all(text, spell).into_owned()
    }

    /// A page gives its letters for one setting of such a flag.
    pub fn has_axis_flag(self) -> bool {
        let moves_axes = pattern!("(?i)^(is_?)?trans|transpose|^adj|layout|^perm[A-Z_]?[xy]");
        (0..self.0.params.len())
            .any(|param| !self.is_tensor(param) && moves_axes.is_match(&self.name(param)))
    }

    /// How many ways a recurrent network runs.
    pub fn directions(self) -> Option<String> {
        let flag = self.find(pattern!("^bidirection(al)?$"), &[CType::Bool])?;
        Some(format!("({} ? 2 : 1)", self.name(flag)))
    }

    pub fn is_attention(self) -> bool {
        self.find(pattern!("^query$"), &[CType::Tensor]).is_some()
    }

    /// Where a flag, a blocked format or packing moves the axes of a matrix, the page's words do
    /// not locate them.
    pub fn has_moved_matrices(self) -> bool {
        let params = self.0.params.iter().map(|param| &param.name);
        params
            .chain([&self.0.operator])
            .any(|name| pattern!("(?i)trans|adj|perm|nz$|quant").is_match(name))
    }

    /// Whether these are the two factors of a matrix product, of which only the batches broadcast.
    pub fn are_factors(self, params: &[usize]) -> bool {
        let is_factor = |&&param: &&usize| {
            pattern!("^(x[12]?|weight|(mat|batch)[12])$").is_match(&self.name(param))
        };
        pattern!("(?i)matmul|mm($|weight)").is_match(&self.0.operator)
            && params.iter().filter(is_factor).count() > 1
    }

    /// Of an operator on images, whose name says how many.
    pub fn spatial_axes(self) -> Option<usize> {
        pattern!("[a-z]([1-3])[dD]").captures(&self.0.operator)?[1].parse().ok()
    }

    pub fn is_channels_last(self, image: usize) -> String {
        format!("{}.format in ['NHWC', 'NDHWC']", self.name(image))
    }

    pub fn channels(self, image: usize) -> String {
        format!("{}.shape[{} ? -1 : 1]", self.name(image), self.is_channels_last(image))
    }
}
