//! Calls that keep every rule of a page and that its operation still cannot serve. They are not
//! promised, and nothing says that they are refused.

use npufuzz_contract::{Consequence, Expr, Rule, promote};
use npufuzz_model::{CType, Direction, Dtype};

use super::sheet::Sheet;
use crate::reading::{Measure, list, quoted};
use crate::syntax::Term;

impl Sheet<'_> {
    pub fn limit_promises(&mut self) {
        for operand in 1..self.args.len() {
            for test in [self.fits_in_place(operand), self.promotes_to_listed(operand)] {
                self.doubt_unless(operand, test.as_deref(), self.args[operand].line);
            }
        }
    }

    pub fn doubt_unless(&mut self, param: usize, test: Option<&str>, line: Option<u32>) {
        let holds = test.and_then(|test| Expr::parse(test).ok());
        if let Some(holds) = holds.filter(|new| self.rules.iter().all(|(_, old)| old.holds != *new))
        {
            let otherwise = Consequence::Unspecified;
            self.rules.push((param, Rule { when: None, holds, otherwise, line }));
        }
    }

    /// A result that is written in place cannot grow.
    fn fits_in_place(&self, operand: usize) -> Option<String> {
        let (terms, arg) = (self.terms, &self.args[operand]);
        let target = terms.of(Measure::Shape, 0);
        let is_free = terms.0.params[0].direction == Direction::InOut
            && terms.ctype(0) == CType::Tensor
            && terms.ctype(operand) == CType::Tensor
            && !self.nullable[operand]
            && arg.broadcasts_to.is_none()
            && Term::of(arg.broadcasts_with.as_ref()?)
                .any(&|part| terms.measured_in(Measure::Shape, part) == Some((0, false)));
        is_free.then(|| format!("{} == {target}", terms.broadcast(&[0, operand])))
    }

    /// A binary operation works in the common dtype of its operands.
    fn promotes_to_listed(&self, operand: usize) -> Option<String> {
        let (terms, arg) = (self.terms, &self.args[operand]);
        let own = self.args[0].dtypes.as_deref()?;
        let leaves_list = |other: &Dtype| {
            own.iter().filter_map(|&one| promote(one, *other)).any(|common| !own.contains(&common))
        };
        let is_promoted = terms.ctype(operand) == CType::Tensor
            && arg.promotes_with.is_some()
            && arg.dtypes.iter().flatten().any(leaves_list);
        let is_binary = terms.ctype(0) == CType::Tensor
            && (self.is_scalar(operand) || is_promoted)
            && terms.name(operand) == "other"
            && arg.dtype.is_none();
        let listed = list(&quoted(self.args[0].dtypes.as_ref().filter(|_| is_binary)?));
        let [tensor, scalar] = [0, operand].map(|param| terms.of(Measure::Dtype, param));
        Some(format!("promotable({tensor}, {scalar}) && promote({tensor}, {scalar}) in {listed}"))
    }
}
