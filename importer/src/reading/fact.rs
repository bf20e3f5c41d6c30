//! What a clause can say of a call, and how an expression says the same.

use npufuzz_contract::{Expr, Facet};
use npufuzz_model::{CType, Dtype, Format, Signature};

use crate::syntax::Term;

/// Parameters go by their position, and expressions are CEL text.
#[derive(Debug, Clone, PartialEq)]
pub enum Fact {
    Null(usize),
    MayBeNull(usize),
    /// Anything but null is refused.
    Reserved(usize),
    Empty(usize),
    MayBeEmpty(usize),
    MayBeStrided(usize),
    Dtypes(usize, Vec<Dtype>),
    /// Beyond those of the table.
    MoreDtypes(usize, Vec<Dtype>),
    /// The first may have the dtypes that the second may have.
    DtypesOf(usize, usize),
    Formats(usize, Vec<Format>),
    /// The parameter is as described elsewhere; in a return-code row this gives that rule its code.
    AsDescribed(usize, Facet),
    Same(Measure, usize, usize),
    /// The members of a list have one dtype.
    OneDtype(usize),
    Promotable(Vec<usize>),
    /// From the common type of some parameters to that of others.
    Castable(Vec<usize>, Vec<usize>),
    CastableTo(usize, Dtype),
    CastableFrom(usize, Dtype),
    IsPromoted(usize, Vec<usize>),
    Broadcastable(usize, usize),
    BroadcastsTo(usize, usize),
    IsBroadcast(usize, Vec<usize>),
    Compare(Measure, usize, Order, String),
    /// Between two bounds, each with its order.
    Within(Measure, usize, [(Order, String); 2]),
    OneOf(Measure, usize, Vec<String>),
    Multiple(Measure, usize, String),
    /// The first is an axis of the second.
    AxisOf(usize, usize),
    Distinct(usize),
    /// The shapes that it may have; a length is an expression over named sizes, or `ANY`.
    Shapes(usize, Vec<Vec<String>>),
    /// The lengths of its last axes, written likewise.
    Ends(usize, Vec<String>),
    /// A letter stands for this axis of a tensor, or this member of an array.
    Names(String, usize, i64),
    /// The ranks that its row names for one case or another; they hold where nothing else gives one.
    SomeRanks(usize, Vec<usize>),
    /// The values that its row explains; they hold where nothing else bounds it.
    SomeChoices(usize, Vec<String>),
    /// The first has the shape of the second, where nothing else gives it one.
    ShapedLike(usize, usize),
    /// Its shape, rank or dtype is what the expression gives, unless that is null.
    Is(Measure, usize, String),
    /// Equal shapes but on one axis.
    SameShapeBut(usize, usize, String),
    /// The operator neither reads nor writes it.
    Ignored(usize),
    /// Equal batch and channel axes.
    SameChannels(usize, usize),
    /// What only a free rule can say.
    Test(String),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Measure {
    Dtype,
    Shape,
    Format,
    Rank,
    Numel,
    Length,
    Value,
    Axis(i64),
    /// The axis that a parameter names.
    Along(usize),
    EveryAxis,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Order {
    Below,
    AtMost,
    AtLeast,
    Above,
}

/// A fact, or its denial.
#[derive(Debug, Clone, PartialEq)]
pub struct Claim {
    pub fact: Fact,
    pub holds: bool,
}

impl Measure {
    pub fn is_count(self) -> bool {
        matches!(self, Self::Length | Self::Numel | Self::Axis(_) | Self::Along(_))
    }
}

impl Order {
    pub fn opposite(self) -> Self {
        match self {
            Self::Below => Self::AtLeast,
            Self::AtMost => Self::Above,
            Self::AtLeast => Self::Below,
            Self::Above => Self::AtMost,
        }
    }

    pub fn sign(self) -> &'static str {
        match self {
            Self::Below => "<",
            Self::AtMost => "<=",
            Self::AtLeast => ">=",
            Self::Above => ">",
        }
    }
}

impl Claim {
    pub fn denied(self) -> Self {
        match self.fact {
            Fact::Compare(measure, param, order, bound) if self.holds => {
                Self { fact: Fact::Compare(measure, param, order.opposite(), bound), holds: true }
            }
            fact => Self { fact, holds: !self.holds },
        }
    }
}

/// Spells facts about one function's parameters.
#[derive(Clone, Copy)]
pub struct Terms<'a>(pub &'a Signature);

impl Terms<'_> {
    pub fn ctype(self, param: usize) -> CType {
        self.0.params[param].ctype
    }

    pub fn is_tensor(self, param: usize) -> bool {
        matches!(self.ctype(param), CType::Tensor | CType::TensorList)
    }

    pub fn is_list(self, param: usize) -> bool {
        self.ctype(param).member().is_some()
    }

    pub fn name(self, param: usize) -> String {
        Expr::spelling(&self.0.params[param].name)
    }

    pub fn has(self, measure: Measure, param: usize) -> bool {
        use CType::{DataType, Scalar, ScalarList};
        match measure {
            Measure::Dtype => {
                self.is_tensor(param) || matches!(self.ctype(param), Scalar | ScalarList | DataType)
            }
            Measure::Length => self.is_list(param),
            Measure::Value => self.ctype(param) != DataType,
            _ => self.is_tensor(param),
        }
    }

    /// Of a list it is the measure of the member at `i`.
    pub fn of(self, measure: Measure, param: usize) -> String {
        let name = self.name(param);
        let one = if self.is_list(param) { format!("{name}[i]") } else { name.clone() };
        match measure {
            Measure::Dtype if self.ctype(param) == CType::DataType => one,
            Measure::Dtype => format!("{one}.dtype"),
            Measure::Shape => format!("{one}.shape"),
            Measure::Format => format!("{one}.format"),
            Measure::Rank => format!("{one}.rank"),
            Measure::Numel => format!("{one}.numel"),
            Measure::Length => format!("size({name})"),
            Measure::Value if self.is_tensor(param) => format!("{one}.values[i]"),
            Measure::Value => one,
            Measure::Axis(axis) => format!("{one}.shape[{axis}]"),
            Measure::Along(axis) => format!("length_at({one}.shape, {})", self.name(axis)),
            Measure::EveryAxis => format!("{one}.shape[i]"),
        }
    }

    /// Of a list it is the measure of the first member.
    pub fn of_first(self, measure: Measure, param: usize) -> String {
        self.of(measure, param).replacen("[i]", "[0]", self.is_list(param).into())
    }

    /// The parameter of which the term is this measure, as [`Self::of`] or [`Self::of_first`]
    /// writes it, and whether it is of the first member of a list.
    pub fn measured_in(self, measure: Measure, term: &Term) -> Option<(usize, bool)> {
        let field = match measure {
            Measure::Dtype => "dtype",
            Measure::Shape => "shape",
            Measure::Format => "format",
            Measure::Rank => "rank",
            Measure::Numel => "numel",
            _ => return None,
        };
        let (subject, is_code) = match term {
            Term::Field(subject, own) if own == field => (&**subject, false),
            _ => (term, true),
        };
        let (name, member) = match subject {
            Term::Index(parts) => (&parts[0], Some(&parts[1])),
            _ => (subject, None),
        };
        let param = (0..self.0.params.len()).find(|&param| name.is_name(&self.name(param)))?;
        let is_first = member == Some(&Term::Int(0));
        let is_member = is_first || member.is_some_and(|at| at.is_name("i"));
        let fits = if self.is_list(param) { is_member } else { member.is_none() };
        (fits && is_code == (measure == Measure::Dtype && self.ctype(param) == CType::DataType))
            .then_some((param, is_first))
    }

    /// Whether the expression is what [`Self::of_first`] writes.
    pub fn is_of_first(self, expr: &Expr, measure: Measure, param: usize) -> bool {
        self.measured_in(measure, &Term::of(expr)) == Some((param, self.is_list(param)))
    }

    pub fn promoted(self, params: &[usize]) -> String {
        let is_scalar = |param: &usize| self.ctype(*param) == CType::Scalar;
        let dtypes = |param: usize| match self.is_list(param) {
            true => format!("{}.map(t, t.dtype)", self.name(param)),
            false => self.of(Measure::Dtype, param),
        };
        let (scalars, tensors): (Vec<usize>, Vec<usize>) =
            params.iter().copied().partition(is_scalar);
        let of_tensors = match tensors[..] {
            [] => None,
            [only] if !self.is_list(only) => Some(dtypes(only)),
            _ => Some(call("promote", tensors.iter().map(|&param| dtypes(param)))),
        };
        let all = of_tensors.into_iter().chain(scalars.into_iter().map(dtypes));
        all.reduce(|common, scalar| format!("promote_scalar({common}, {scalar})"))
            .unwrap_or_default()
    }

    pub fn broadcast(self, params: &[usize]) -> String {
        call("broadcast", params.iter().map(|&param| self.of(Measure::Shape, param)))
    }

    /// As one test on the whole call, if that can be written.
    pub fn test(self, claim: &Claim) -> Option<String> {
        let (equals, not) = if claim.holds { ("==", "") } else { ("!=", "!") };
        let shape = |param| self.of(Measure::Shape, param);
        let among = |term: String, choices: Vec<String>| match &choices[..] {
            [only] => format!("{term} {equals} {only}"),
            _ if claim.holds => format!("{term} in {}", list(&choices)),
            _ => format!("!({term} in {})", list(&choices)),
        };
        let test = match &claim.fact {
            Fact::Null(param) => format!("{} {equals} null", self.name(*param)),
            Fact::Empty(param) => format!("{} {equals} 0", self.of(Measure::Numel, *param)),
            Fact::Dtypes(param, dtypes) => {
                among(self.of_first(Measure::Dtype, *param), quoted(dtypes))
            }
            Fact::Formats(param, formats) => {
                among(self.of(Measure::Format, *param), quoted(formats))
            }
            Fact::OneOf(Measure::Value, param, choices)
                if !claim.holds && self.ctype(*param) == CType::IntArray && choices.len() == 1 =>
            {
                format!("!({} in {})", choices[0], self.name(*param))
            }
            Fact::Is(measure, param, value) => {
                format!("{not}(({value}) in [null, {}])", self.of(*measure, *param))
            }
            Fact::SameShapeBut(left, right, axis) => {
                let [left, right] =
                    [left, right].map(|&one| format!("without({}, {axis})", shape(one)));
                among(left, vec![right])
            }
            Fact::OneOf(measure, param, choices) => {
                among(self.of(*measure, *param), choices.clone())
            }
            Fact::Same(measure, left, right) => {
                among(self.of(*measure, *left), vec![self.of(*measure, *right)])
            }
            Fact::Castable(from, to) => {
                format!("{not}castable({}, {})", self.promoted(from), self.promoted(to))
            }
            Fact::CastableTo(param, dtype) => {
                format!("{not}castable({}, '{dtype}')", self.promoted(&[*param]))
            }
            Fact::Broadcastable(left, right) => {
                format!("{not}broadcastable({}, {})", shape(*left), shape(*right))
            }
            Fact::BroadcastsTo(from, to) => among(self.broadcast(&[*from, *to]), vec![shape(*to)]),
            Fact::IsBroadcast(param, of) => among(shape(*param), vec![self.broadcast(of)]),

            Fact::Compare(measure, param, order, bound) => {
                let order = if claim.holds { *order } else { order.opposite() };
                format!("{} {} {bound}", self.of(*measure, *param), order.sign())
            }
            Fact::Within(measure, param, bounds) => {
                let term = self.of(*measure, *param);
                let [low, high] = bounds
                    .each_ref()
                    .map(|(order, bound)| format!("{term} {} {bound}", order.sign()));
                format!("{not}({low} && {high})")
            }
            Fact::Multiple(measure, param, unit) if unit.parse::<u64>().is_ok() => {
                format!("{} % {unit} {equals} 0", self.of(*measure, *param))
            }
            // A divisor of 0 often stands for a default.
            Fact::Multiple(measure, param, unit) => {
                format!("{not}({unit} == 0 || {} % ({unit}) == 0)", self.of(*measure, *param))
            }
            Fact::Test(test) if claim.holds => test.clone(),
            Fact::Test(test) => format!("!({test})"),
            _ => return None,
        };
        (!Term::parse(&test).is_of_each_member()).then_some(test)
    }
}

fn call(function: &str, arguments: impl Iterator<Item = String>) -> String {
    format!("{function}({})", arguments.collect::<Vec<_>>().join(", "))
}

pub fn list(members: &[String]) -> String {
    format!("[{}]", members.join(", "))
}

pub fn quoted(names: &[impl ToString]) -> Vec<String> {
    names.iter().map(|name| format!("'{}'", name.to_string())).collect()
}
