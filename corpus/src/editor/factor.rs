//! The factors of a case, and their terms in expressions.

use npufuzz_contract::Expr;
use npufuzz_model::{Arg, CType, Case, Direction, Slot};

use super::Editor;
use crate::fit::Pins;
use crate::place::{FactorKind, Place};

/// Of a longer list, only the first members and the last have factors.
const LISTED_MEMBERS: usize = 8;

/// Something in a case that can vary by itself.
#[derive(Debug, Clone, PartialEq)]
pub struct Factor {
    pub param: usize,
    pub member: Option<usize>,
    pub kind: FactorKind,
    /// Such as `self.shape[1]`. For a layout, a presence or contents, the argument itself.
    pub term: String,
    pub value: Arg,
}

impl Factor {
    /// An expression that holds where the factor has this value.
    pub fn condition(&self, value: &Arg) -> String {
        let term = &self.term;
        match (self.kind, value) {
            (FactorKind::Presence, Arg::Bool(true)) => format!("{term} != null"),
            (FactorKind::Presence, _) => format!("{term} == null"),
            (FactorKind::Deterministic, Arg::Bool(true)) => term.clone(),
            (FactorKind::Deterministic, _) => format!("!{term}"),
            (FactorKind::Layout, Arg::Text(layout)) => match layout.as_str() {
                "contiguous" => format!("({term}.contiguous && {term}.offset == 0)"),
                "offset" => format!("({term}.contiguous && {term}.offset > 0)"),
                "expanded" => format!("{term}.expanded"),
                "transposed" => format!("(!{term}.expanded && {})", transposed(term)),
                _ => format!("(!{term}.contiguous && !{term}.expanded && !{})", transposed(term)),
            },
            (FactorKind::Contents, _) if value.members().is_empty() => {
                format!("!has({term}.values)")
            }
            (FactorKind::Contents, _) => {
                let first = &value.members()[0];
                format!("{term}.values.exists(element, {})", equals("element", first))
            }
            _ => equals(term, value),
        }
    }

    pub(super) fn place(&self) -> Place {
        Place { param: self.param, member: self.member, kind: self.kind }
    }
}

fn transposed(term: &str) -> String {
    format!(
        "range({term}.rank).exists(a, range(a).exists(b, \
         {term}.shape[a] > 1 && {term}.shape[b] > 1 && {term}.strides[b] < {term}.strides[a]))"
    )
}

fn equals(term: &str, value: &Arg) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    match value {
        Arg::Float(number) if number.is_nan() => format!("is_nan({term})"),
        Arg::Float(number) if number.is_infinite() => {
            format!("(!is_finite({term}) && {term} {} 0)", if *number > 0.0 { '>' } else { '<' })
        }
        Arg::Int(number) if i64::try_from(*number).is_err() => format!("{term} == {number}.0"),
        Arg::Text(text) if text.chars().all(is_plain) => format!("{term} == '{text}'"),
        _ => format!("{term} == {}", serde_json::to_string(value).unwrap_or_default()),
    }
}

impl Editor<'_> {
    /// In the order of the signature. What derives from a factor or is tied to it is none itself,
    /// unless the case gets it wrong.
    pub fn factors(&self, case: &Case) -> Vec<Factor> {
        let broken = Pins::broken_in(&self.contract.judge(case, self.soc));
        let scope = self.contract.scope(case, self.soc);
        let (mut factors, mut tied) = (Vec::new(), Vec::new());
        for place in self.places(case) {
            let spec = self.contract.facets(place.param, &scope);
            let is_wrong = place
                .facets()
                .iter()
                .any(|&facet| is_derivation(facet) && broken.holds(place.param, 0, facet));
            if is_wrong
                || !tied.contains(&place) && !place.is_derived(case, self.contract, &spec, &scope)
            {
                tied.extend(self.ties(case, place).places());
                factors.extend(self.factor(case, place));
            }
        }
        factors
    }

    /// All places, derived ones included.
    pub(crate) fn places(&self, case: &Case) -> Vec<Place> {
        let mut places = Vec::new();
        for (position, (param, arg)) in
            self.contract.signature.params.iter().zip(case.args.values()).enumerate()
        {
            let mut add = |member, ctype: CType, arg: &Arg| {
                let slot = Slot { param: position, member };
                places.extend(
                    kinds(ctype, param.direction, arg)
                        .into_iter()
                        .map(|kind| Place::at(slot, kind)),
                );
            };
            add(None, param.ctype, arg);
            if let (Arg::List(members), Some(ctype)) = (arg, param.ctype.member()) {
                for (at, member) in members.iter().enumerate() {
                    if at < LISTED_MEMBERS || at + 1 == members.len() {
                        add(Some(at), ctype, member);
                    }
                }
            }
        }
        places.push(Place::whole(0, FactorKind::Deterministic));
        places
    }

    fn factor(&self, case: &Case, place: Place) -> Option<Factor> {
        let param = &self.contract.signature.params[place.param];
        let name = Expr::spelling(&param.name);
        let name = place.member.map(|member| format!("{name}[{member}]")).unwrap_or(name);
        let term = match place.kind {
            FactorKind::Length { axis } => format!("{name}.shape[{axis}]"),
            FactorKind::Rank => format!("{name}.rank"),
            FactorKind::Dtype if param.ctype != CType::DataType => format!("{name}.dtype"),
            FactorKind::Format => format!("{name}.format"),
            FactorKind::Value if matches!(place.arg(case)?, Arg::Scalar(_)) => {
                format!("{name}.value")
            }
            FactorKind::Count => format!("size({name})"),
            FactorKind::Deterministic => "deterministic".to_owned(),
            _ => name,
        };
        let Place { param, member, kind } = place;
        Some(Factor { param, member, kind, term, value: place.read(case)? })
    }
}

fn is_derivation(facet: npufuzz_contract::Facet) -> bool {
    use npufuzz_contract::Facet::{DtypeMatch, FormatMatch, Length, Shape};
    matches!(facet, Shape | DtypeMatch | FormatMatch | Length)
}

fn kinds(ctype: CType, direction: Direction, arg: &Arg) -> Vec<FactorKind> {
    use FactorKind::{Contents, Count, Dtype, Format, Layout, Length, Presence, Rank, Value};
    let mut kinds = Vec::from_iter(ctype.is_pointer().then_some(Presence));
    match arg {
        Arg::Null => {}
        Arg::List(_) => kinds.push(Count),
        Arg::Tensor(tensor) => {
            kinds.extend([Dtype, Rank]);
            kinds.extend((0..tensor.rank()).map(|axis| Length { axis }));
            kinds.extend([Format, Layout]);
            kinds.extend((direction != Direction::Out).then_some(Contents));
        }
        Arg::Scalar(_) => kinds.extend([Dtype, Value]),
        _ if ctype == CType::DataType => kinds.push(Dtype),
        _ => kinds.push(Value),
    }
    kinds
}
