//! What an expression is about, read off its tree.

use super::Expr;
use super::compile::Node;
use super::value::Field;

/// One use of an argument, a named size or a built-in name.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Read {
    pub name: String,
    pub measure: Measure,
}

/// What is taken from a name, or from a member of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Measure {
    Whole,
    /// One member of a list or an array, as a whole.
    Member,
    Rank,
    /// The shape, or a length in it.
    Shape,
    Numel,
    Dtype,
    Other,
}

impl Expr {
    /// In the order of the text.
    pub fn reads(&self) -> Vec<Read> {
        self.0.root.reads()
    }

    /// Whether it measures a tensor in bytes, and so takes its dtype into account.
    pub fn counts_bytes(&self) -> bool {
        self.0.root.counts_bytes()
    }

    /// Whether the two are the same once the first name here is replaced by the second.
    pub fn is_same_but_for(&self, other: &Self, names: [&str; 2]) -> bool {
        self.0.root.is_same_but_for(&other.0.root, names)
    }
}

impl Node {
    pub(super) fn reads(&self) -> Vec<Read> {
        let mut reads = Vec::new();
        self.collect_reads(Measure::Whole, &mut reads);
        reads
    }

    fn counts_bytes(&self) -> bool {
        matches!(self, Self::Field(_, Field::Bytes | Field::ItemSize))
            || self.children().iter().any(Self::counts_bytes)
    }

    fn collect_reads(&self, measure: Measure, reads: &mut Vec<Read>) {
        match self {
            Self::Name(name) => reads.push(Read { name: name.to_string(), measure }),
            Self::Field(inner, field) => inner.collect_reads(field.measure(), reads),
            Self::Contents(inner, _) => inner.collect_reads(Measure::Other, reads),
            Self::SumOver(parts) => {
                parts[0].collect_reads(Measure::Other, reads);
                parts[1].collect_reads(Measure::Whole, reads);
            }
            Self::Call("before" | "after", _, parts) => {
                parts[0].collect_reads(Measure::Shape, reads);
                parts[1].collect_reads(Measure::Whole, reads);
            }
            Self::Index(parts) => {
                let of_list = if measure == Measure::Whole { Measure::Member } else { measure };
                for (position, part) in parts.iter().enumerate() {
                    part.collect_reads(if position == 0 { of_list } else { Measure::Whole }, reads);
                }
            }
            _ => self.children().iter().for_each(|node| node.collect_reads(Measure::Whole, reads)),
        }
    }

    fn is_same_but_for(&self, other: &Self, names: [&str; 2]) -> bool {
        let is_same_node = match (self, other) {
            (Self::Name(own), Self::Name(other)) => {
                &**other == if **own == *names[0] { names[1] } else { own }
            }
            (Self::Constant(own), Self::Constant(other)) => own.value() == other.value(),
            (Self::Local(own), Self::Local(other)) => own == other,
            (Self::Field(_, own), Self::Field(_, other)) => own == other,
            (Self::Has(_, own), Self::Has(_, other)) => own == other,
            (Self::Contents(_, own), Self::Contents(_, other)) => own == other,
            (Self::Call(own, ..), Self::Call(other, ..)) => own == other,
            (Self::Logic { decisive: own, .. }, Self::Logic { decisive: other, .. }) => {
                own == other
            }
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        };
        let (own, others) = (self.children(), other.children());
        is_same_node
            && own.len() == others.len()
            && own.iter().zip(others).all(|(own, other)| own.is_same_but_for(other, names))
    }

    fn children(&self) -> &[Self] {
        match self {
            Self::Constant(_) | Self::Local(_) | Self::Name(_) => &[],
            Self::Field(inner, _)
            | Self::Has(inner, _)
            | Self::Contents(inner, _)
            | Self::NotFalse(inner)
            | Self::Count(inner) => std::slice::from_ref(inner),
            Self::List(nodes)
            | Self::Call(_, _, nodes)
            | Self::Index(nodes)
            | Self::Map(nodes)
            | Self::SumOver(nodes)
            | Self::Filter(nodes)
            | Self::Among(nodes)
            | Self::Logic { operands: nodes, .. }
            | Self::Conditional(nodes)
            | Self::Fold(nodes) => nodes,
        }
    }
}

impl Field {
    fn measure(self) -> Measure {
        match self {
            Self::Rank => Measure::Rank,
            Self::Shape | Self::Rows => Measure::Shape,
            Self::Numel | Self::Bytes => Measure::Numel,
            Self::Dtype | Self::ItemSize => Measure::Dtype,
            _ => Measure::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_come_from_the_tree_and_not_from_the_spelling() {
        use Measure::*;
        let expr = Expr::parse("x[0].shape[dim] > pads[1] && y . rank == 2 && mode == '.numel'");
        let reads = expr.unwrap().reads();
        assert_eq!(
            Vec::from_iter(reads.iter().map(|read| (read.name.as_str(), read.measure))),
            [("x", Shape), ("dim", Whole), ("pads", Member), ("y", Rank), ("mode", Whole)]
        );
    }

    #[test]
    fn one_test_of_two_arguments_is_the_same_but_for_the_name() {
        let own = Expr::parse("x.dtype == 'int8' && x.rank > 1").unwrap();
        for (other, is_same) in [
            ("xs.dtype=='int8' && xs.rank>1", true),
            ("xs.dtype == 'bool' && xs.rank > 1", false),
            ("xs.dtype == 'int8' && xs.rank < 1", false),
            ("xs.dtype == 'int8' || xs.rank > 1", false),
            ("xs.dtype == 'int8' && x.rank > 1", false),
        ] {
            assert_eq!(own.is_same_but_for(&Expr::parse(other).unwrap(), ["x", "xs"]), is_same);
        }
    }
}
