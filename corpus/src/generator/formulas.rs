//! Guessing how a tensor's shape derives from other arguments, where the contract does not say.
//!
//! Equal sizes cannot tell what another axis or padding does to an output. A common formula that
//! gives the known-good call's shape can; the first phase then shows whether it was the right one.

use npufuzz_contract::{ArgSpec, Contents, Contract, Expr};
use npufuzz_model::{Arg, CType, Case, Direction, Param, Soc};

use crate::domain::ints;

/// In these, `X` and `Y` stand for input tensors, `L` for a list of them, `D` and `K` for integers,
/// `A`, `B` and `C` for arrays of integers, and `F` for a flag. Beside each formula stands
/// the letter that names axes in it, with the rank that those count in.
/// The first that fits is taken, so those that explain an axis argument come first.
#[rustfmt::skip]
const FORMULAS: [(&str, Option<(char, &str)>); 23] = [
    ("reduce($X.shape, $D, $F)", Some(('D', "$X.rank"))),
    ("reduce($X.shape, $A, $F)", Some(('A', "$X.rank"))),
    ("with($L[0].shape, $D, sum($L.map(t, t.shape[$D])))", Some(('D', "$L[0].rank"))),
    ("insert($L[0].shape, $D, size($L))", Some(('D', "$L[0].rank + 1"))),
    ("with($X.shape, $D, $Y.numel)", Some(('D', "$X.rank"))),
    ("with($X.shape, $D, $K)", Some(('D', "$X.rank"))),
    ("with($X.shape, $D, $X.shape[$D] / 2)", Some(('D', "$X.rank"))),
    ("$A.map(d, $X.shape[d])", Some(('A', "$X.rank"))),
    ("reduce($X.shape, $D, false)", Some(('D', "$X.rank"))),
    ("reduce($X.shape, $D, true)", Some(('D', "$X.rank"))),
    ("reduce($X.shape, $A, false)", Some(('A', "$X.rank"))),
    ("reduce($X.shape, $A, true)", Some(('A', "$X.rank"))),
    ("matmul($X.shape, $Y.shape)", None),
    ("range($X.rank).map(d, $X.shape[d] + sum(slice($A + range(16).map(n, 0), 2 * ($X.rank - d) - 2, 2 * ($X.rank - d))))", None),
    ("range(size($A)).map(d, pad_left($X.shape, size($A))[d] * $A[d])", None),
    ("slice($X.shape, 0, -size($A)) + range(size($A)).map(d, windows($X.shape[d - size($A)], $A[d], $B[d], $C[d], 1, false))", None),
    ("slice($X.shape, 0, -size($A)) + $A", None),
    ("broadcast($X.shape, $Y.shape)", None),
    ("$Y.shape + slice($X.shape, 1)", None),
    ("slice($X.shape, 0, -size($A)) + $A.map(n, 1)", None),
    ("with($X.shape, -1, 1)", None),
    ("without($X.shape, -1)", None),
    ("$X.shape + [$K]", None),
];

/// A member of a list that is cut from a tensor, and the length that earlier members leave it.
const PART: &str = "with($X.shape, $D, $A[i])";
const REST: &str = "$X.shape[$D] - sum(slice($A, 0, i))";

/// Of each type, only the first few parameters are tried.
const MAX_CANDIDATES: usize = 3;

/// The contract with a guessed shape for each output or per-channel input that lacks one,
/// if there is any such guess.
pub fn with_guessed_shapes(contract: &Contract, soc: Soc) -> Option<Contract> {
    let example = contract
        .example()
        .filter(|_| !contract.spec.complete && contract.extension().is_empty())?;
    let mut spec = None;
    for (param, arg) in contract.signature.params.iter().zip(example.args.values()) {
        let is_described =
            contract.spec.args.get(&param.name).is_some_and(|spec| spec.shape.is_some());
        let Some(output) =
            arg.as_tensor().filter(|_| param.direction == Direction::Out && !is_described)
        else {
            continue;
        };
        // Ties explain a shape that an input has too, and too many formulas would by accident.
        let is_input = |param: usize| contract.signature.params[param].direction != Direction::Out;
        if example
            .tensors()
            .any(|(slot, input)| is_input(slot.param) && input.shape == output.shape)
        {
            continue;
        }
        let Some((formula, axis)) = find_formula(contract, example, soc, &output.shape) else {
            continue;
        };
        let spec = spec.get_or_insert_with(|| contract.spec.clone());
        if let Some((name, rank)) = axis {
            spec.args.entry(name).or_default().axis_of.get_or_insert(rank);
        }
        spec.args.entry(param.name.clone()).or_default().shape = Some(formula);
    }
    for (name, shape) in channel_shapes(contract, example, soc) {
        let spec = spec.get_or_insert_with(|| contract.spec.clone());
        spec.args.entry(name).or_default().shape = Some(shape);
    }
    for (list, binding) in cut_lists(contract, example, soc) {
        let spec = spec.get_or_insert_with(|| contract.spec.clone());
        let spell = |formula: &str| spell(contract, &binding, formula);
        let least = format!("i == size($A) - 1 ? max({REST}, 0) : 0");
        let list = spec.args.entry(list).or_default();
        (list.shape, list.length) = (spell(PART), spell("size($A)"));
        for &(letter, param) in &binding {
            let own = spec.args.entry(contract.signature.params[param].name.clone()).or_default();
            match letter {
                'D' => own.axis_of = spell("$X.rank"),
                'A' => (own.min, own.max) = (spell(&least), spell(REST)),
                _ => {}
            }
        }
    }
    Contract::from_spec(spec?).ok()
}

/// Output lists that seem to be an input cut into given sizes, as `PART` says.
fn cut_lists(contract: &Contract, example: &Case, soc: Soc) -> Vec<(String, Binding)> {
    let is_open_list = |param: &&Param| {
        (param.ctype, param.direction) == (CType::TensorList, Direction::Out)
            && contract.spec.args.get(&param.name).is_none_or(|spec| spec.shape.is_none())
    };
    let guess = |list: &Param| {
        let parts = example.args[&list.name].members();
        bindings(contract, example, PART).into_iter().find_map(|binding| {
            let shape = spell(contract, &binding, PART)?;
            let is_explained = parts.iter().enumerate().all(|(at, part)| {
                let found = shape.ints(&contract.scope(example, soc).at_member(at));
                part.as_tensor().is_some_and(|part| found.as_ref() == Some(&part.shape))
            });
            is_explained.then(|| (list.name.clone(), binding))
        })
    };
    contract.signature.params.iter().filter(is_open_list).filter_map(guess).collect()
}

/// Inputs that seem to have one value for each position along the axis that an argument names.
fn channel_shapes(contract: &Contract, example: &Case, soc: Soc) -> Vec<(String, Expr)> {
    let (params, specs) = (&contract.signature.params, &contract.spec.args);
    let is_axis = |param: &&Param| {
        matches!(example.args[&param.name], Arg::Int(_))
            && specs.get(&param.name).is_some_and(|spec| spec.axis_of.is_some())
    };
    let mut inputs = params
        .iter()
        .filter(|param| param.ctype == CType::Tensor && param.direction != Direction::Out);
    let formula = inputs.next().zip(params.iter().find(is_axis)).and_then(|(lead, axis)| {
        let [lead, axis] = [lead, axis].map(|param| Expr::spelling(&param.name));
        Expr::parse(&format!("[length_at({lead}.shape, {axis})]")).ok()
    });
    let Some(formula) = formula else { return Vec::new() };
    let shape = formula.ints(&contract.scope(example, soc));
    let has_channels = |param: &&Param| {
        let is_open = |spec: &ArgSpec| {
            let is_vector = spec.ranks.is_some_and(|ranks| ranks.iter().eq([1]));
            is_vector && spec.shape.is_none() && spec.contents != Some(Contents::Index)
        };
        specs.get(&param.name).is_some_and(is_open)
            && example.args[&param.name]
                .as_tensor()
                .is_some_and(|own| Some(&own.shape) == shape.as_ref())
    };
    inputs.filter(has_channels).map(|param| (param.name.clone(), formula.clone())).collect()
}

/// A formula's placeholders, each with the parameter that it stands for.
type Binding = Vec<(char, usize)>;

/// With the parameter that names an axis in it, and the rank that it counts in.
fn find_formula(
    contract: &Contract,
    example: &Case,
    soc: Soc,
    shape: &[i64],
) -> Option<(Expr, Option<(String, Expr)>)> {
    let name = |param: usize| &contract.signature.params[param].name;
    compiled().iter().zip(FORMULAS).find_map(|(compiled, (formula, axis))| {
        let binding = bindings(contract, example, formula).into_iter().find(|binding| {
            let args = binding
                .iter()
                .map(|&(letter, param)| (letter.to_string(), example.args[param].clone()));
            let case = Case { args: args.collect(), ..Case::default() };
            ints(compiled, &npufuzz_contract::Scope::new(&case, soc))
                .is_some_and(|found| found == shape)
        })?;
        let spell = |text: &str| spell(contract, &binding, text);
        let axis = axis.and_then(|(letter, rank)| {
            let &(_, param) = binding.iter().find(|bound| bound.0 == letter)?;
            Some((name(param).clone(), spell(rank)?))
        });
        Some((spell(formula)?, axis))
    })
}

fn spell(contract: &Contract, binding: &Binding, formula: &str) -> Option<Expr> {
    let replace = |text: String, &(letter, param): &(char, usize)| {
        text.replace(&format!("${letter}"), &Expr::spelling(&contract.signature.params[param].name))
    };
    Expr::parse(&binding.iter().fold(formula.to_owned(), replace)).ok()
}

/// Parsing is slow beside evaluating, so each formula is parsed once, with its letters as names.
fn compiled() -> &'static [Option<Expr>] {
    static COMPILED: std::sync::LazyLock<Vec<Option<Expr>>> = std::sync::LazyLock::new(|| {
        FORMULAS.iter().map(|(formula, _)| Expr::parse(&formula.replace('$', "")).ok()).collect()
    });
    &COMPILED
}

/// Each way to give the placeholders different parameters of their types.
fn bindings(contract: &Contract, example: &Case, formula: &str) -> Vec<Binding> {
    let mut bindings = vec![Binding::new()];
    for letter in "XYLDKABCF".chars().filter(|letter| formula.contains(&format!("${letter}"))) {
        let fitting = (0..example.args.len()).filter(|&param| {
            can_stand_for(contract, param, letter) && example.args[param] != Arg::Null
        });
        let fitting: Vec<_> = fitting.take(MAX_CANDIDATES).collect();
        let extended = bindings.iter().flat_map(|binding| {
            let unused =
                fitting.iter().filter(|&&param| binding.iter().all(|bound| bound.1 != param));
            unused.map(|&param| binding.iter().copied().chain([(letter, param)]).collect())
        });
        bindings = extended.collect();
    }
    bindings
}

fn can_stand_for(contract: &Contract, param: usize, letter: char) -> bool {
    let param = &contract.signature.params[param];
    let is_mode = contract.spec.args.get(&param.name).is_some_and(|spec| spec.one_of.is_some());
    param.direction != Direction::Out
        && match param.ctype {
            CType::Tensor => "XY".contains(letter),
            CType::TensorList => letter == 'L',
            CType::Int64 | CType::Int32 | CType::Int | CType::Uint64 => {
                "DK".contains(letter) && !is_mode
            }
            CType::IntArray => "ABC".contains(letter),
            CType::Bool => letter == 'F',
            _ => false,
        }
}

#[test]
fn every_formula_parses() {
    assert!(compiled().iter().all(Option::is_some));
}
