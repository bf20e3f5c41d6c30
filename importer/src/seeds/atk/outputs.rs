//! The outputs of an ATK entry, which the kit takes from its reference function.

use std::sync::Arc;

use npufuzz_contract::{ArgSpec, Contract, Expr, Scope};
use npufuzz_corpus::with_guessed_shapes;
use npufuzz_model::{Arg, CType, Case, Direction, Dtype, Format, Soc, Tensor};

use super::shapes;
use crate::seeds::{Notes, complete, is_optional};

const SOC: Soc = Soc::Ascend910B;

pub(super) struct Outputs {
    contract: Arc<Contract>,
    /// With the formulas that a campaign would guess too.
    guessed: Option<Contract>,
}

/// One member of one output, beside the arguments that are known so far.
struct Member<'a> {
    contract: &'a Contract,
    known: &'a Case,
    position: usize,
    member: usize,
}

impl Outputs {
    pub fn new(contract: Arc<Contract>) -> Self {
        Self { guessed: with_guessed_shapes(&contract, SOC), contract }
    }

    /// Where the contract gives no shape, the guess that breaks the fewest rules is taken.
    pub fn complete(&self, mut given: Vec<Option<Arg>>, notes: &mut Notes) -> Result<Case, String> {
        let (contract, mut choices) = (&*self.contract, Vec::new());
        for &position in contract.build_order() {
            let param = &contract.signature.params[position];
            if param.direction != Direction::Out || given[position].is_some() {
                continue;
            }
            let known = known_so_far(contract, &given);
            let member = |member| Member { contract, known: &known, position, member };
            if member(0).stays_null() {
                given[position] = Some(Arg::Null);
                continue;
            }
            let mut members = Vec::new();
            for at in 0..self.count(&member(0)) {
                let guesses = member(at).derived().map_or_else(
                    || {
                        let name = &param.name;
                        notes.insert(format!(
                            "the contract gives no shape for `{name}`, so it is guessed"
                        ));
                        self.guesses(&member(at))
                    },
                    |shape| vec![shape],
                );
                let tensors = guesses.into_iter().filter_map(|shape| member(at).tensor(shape));
                let tensors = Vec::from_iter(tensors.map(Arg::Tensor));
                members.extend(tensors.first().cloned());
                if param.ctype == CType::Tensor && tensors.len() > 1 {
                    choices.push((position, tensors));
                }
            }
            given[position] = match param.ctype {
                CType::Tensor => members.pop(),
                _ => Some(Arg::List(members)),
            };
        }
        let mut case = complete(contract, given, notes)?;
        for (position, tensors) in choices {
            let best = tensors.into_iter().min_by_key(|tensor| {
                case.args[position] = tensor.clone();
                contract.judge(&case, SOC).broken.len()
            });
            case.args[position] = best.unwrap_or(Arg::Null);
        }
        Ok(case)
    }

    /// How many members an output has: what a rule says, or else as many as an input list.
    fn count(&self, output: &Member<'_>) -> usize {
        if output.contract.signature.params[output.position].ctype == CType::Tensor {
            return 1;
        }
        let output =
            Member { contract: self.guessed.as_ref().unwrap_or(output.contract), ..*output };
        let length = output.facet(|spec| &spec.length, |it, scope| it.eval(scope).ok()?.int().ok());
        let is_tensors = |list: &&[Arg]| list.iter().any(|member| member.as_tensor().is_some());
        let lists = output.known.args.values().filter(|arg| matches!(arg, Arg::List(_)));
        let listed = lists.map(Arg::members).find(is_tensors).map(<[Arg]>::len);
        let length = length.and_then(|length| usize::try_from(length).ok());
        length.or(listed).unwrap_or(1).min(npufuzz_model::limits::MAX_LIST_LENGTH)
    }

    /// The likeliest first. Lengths that the contract does give are kept.
    fn guesses(&self, output: &Member<'_>) -> Vec<Vec<i64>> {
        let by_formula =
            self.guessed.as_ref().and_then(|contract| Member { contract, ..*output }.derived());
        let mut guesses = Vec::from_iter(by_formula);
        guesses.extend(shapes::guesses(
            output.contract,
            output.known,
            output.name(),
            output.member,
        ));
        if let Some(partial) = output.shape() {
            for guess in &mut guesses {
                let free = |axis: usize| guess.get(axis).copied().unwrap_or(1);
                let lengths = partial.iter().enumerate();
                *guess = lengths.map(|(axis, &it)| if it < 0 { free(axis) } else { it }).collect();
            }
        }
        guesses.dedup();
        guesses
    }
}

impl Member<'_> {
    fn name(&self) -> &str {
        &self.contract.signature.params[self.position].name
    }

    fn scope(&self) -> Scope<'_> {
        self.contract.scope(self.known, SOC).at_member(self.member)
    }

    fn facet<T>(
        &self,
        facet: fn(&ArgSpec) -> &Option<Expr>,
        evaluate: fn(&Expr, &Scope<'_>) -> Option<T>,
    ) -> Option<T> {
        let scope = self.scope();
        evaluate(facet(&self.contract.facets(self.position, &scope)).as_ref()?, &scope)
    }

    /// A negative length is free.
    fn shape(&self) -> Option<Vec<i64>> {
        self.facet(|spec| &spec.shape, Expr::ints)
    }

    fn derived(&self) -> Option<Vec<i64>> {
        self.shape().filter(|shape| shape.iter().all(|&length| length >= 0))
    }

    fn in_example(&self, name: &str) -> Option<&Tensor> {
        self.contract.example()?.args.get(name)?.members().first()?.as_tensor()
    }

    fn stays_null(&self) -> bool {
        let is_unused = || self.in_example(self.name()).is_none() && self.derived().is_none();
        self.contract.facets(self.position, &self.scope()).absent == Some(true)
            || is_optional(self.contract, self.name()) && is_unused()
    }

    fn inputs(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.known.args.iter().filter_map(|(name, arg)| {
            let members = arg.members();
            Some((name.as_str(), members.get(self.member).or(members.first())?.as_tensor()?))
        })
    }

    fn tensor(&self, shape: Vec<i64>) -> Option<Tensor> {
        let scope = self.scope();
        let facets = self.contract.facets(self.position, &scope);
        let fits = |format: &Format| {
            format.rank() == Some(shape.len())
                && facets.formats.iter().flatten().any(|it| it == format)
        };
        let derived = self
            .facet(|spec| &spec.format, |it, scope| it.eval(scope).ok()?.text().ok()?.parse().ok());
        let format = derived.or(self.inputs().map(|(_, input)| input.format).find(fits));
        Some(Tensor {
            format: format.unwrap_or_default(),
            ..Tensor::new(self.dtype(&facets)?, shape)
        })
    }

    /// From the contract's rules or, failing those, like the input that has it in the known-good call.
    fn dtype(&self, facets: &ArgSpec) -> Option<Dtype> {
        let scope = self.scope();
        let evaluated = |expr: &Option<Expr>| expr.as_ref()?.eval(&scope).ok()?.dtype().ok();
        let is_listed = |dtype: &Dtype| facets.dtypes.as_ref().is_none_or(|it| it.contains(dtype));
        let own = self.in_example(self.name()).map(|own| own.dtype);
        let is_alike = |name| own.is_none() || self.in_example(name).map(|it| it.dtype) == own;
        let alike = self.inputs().find(|&(name, _)| is_alike(name)).map(|(_, input)| input.dtype);
        let inherited = evaluated(&facets.cast_from).or(alike);
        let listed = facets.dtypes.iter().flatten().next().copied();
        evaluated(&facets.dtype).or(inherited.filter(is_listed)).or(own).or(listed).or(inherited)
    }
}

/// The given arguments, and the numbers that the known-good call will stand in for.
fn known_so_far(contract: &Contract, given: &[Option<Arg>]) -> Case {
    let usual = |name: &String| {
        let usual = contract.example()?.args.get(name).filter(|usual| usual.as_number().is_some());
        usual.or(is_optional(contract, name).then_some(&Arg::Null))
    };
    let known = contract.signature.params.iter().zip(given).filter_map(|(param, arg)| {
        let usual = usual(&param.name).filter(|_| param.direction != Direction::Out);
        let mut arg = arg.as_ref().or(usual)?.clone();
        // A formula takes a flag as a boolean, however the entry spells it.
        if let (CType::Bool, Arg::Int(flag)) = (param.ctype, &arg) {
            arg = Arg::Bool(*flag != 0);
        }
        Some((param.name.clone(), arg))
    });
    Case { args: known.collect(), ..Case::default() }
}
