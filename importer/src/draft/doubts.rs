//! Text that was not understood may be an exception to a rule that was. Such a rule still guides
//! the generator, but breaking it is unspecified.

use npufuzz_contract::{ArgSpec, Consequence, Expr, Facet};
use npufuzz_model::Dtype;

use super::sheet::Sheet;
use crate::pattern;
use crate::reading::{Measure, Understanding, Unread, list, quoted};
use crate::syntax::{Operator, Term};

impl Sheet<'_> {
    pub fn doubt(&mut self, unread: &Unread, understanding: &Understanding) {
        self.doubt_choice(unread);
        self.doubt_lengths(unread);
        self.doubt_shapes(unread);
        if unread.is_refusal {
            return;
        }
        self.admit_described_choices(unread);
        self.admit_described_dtypes(unread, understanding);
        self.doubt_ties(unread);
        let text = unread.text.as_str();
        let is_exception =
            unread.is_conditional || unread.socs.is_some() || pattern!("或|也|可").is_match(text);
        let meant: Vec<usize> =
            match unread.owner.or(unread.topic.filter(|_| unread.params.is_empty())) {
                Some(owner) => vec![owner],
                None if unread.params.is_empty() && unread.socs.is_some() => {
                    (0..self.args.len()).collect()
                }
                None => unread.params.clone(),
            };
        if pattern!("(^|[^不])支持|可为").is_match(text) && unread.socs.is_some() {
            self.doubt_dtypes(&meant, unread, understanding);
        }
        for param in meant {
            let arg = &mut self.args[param];
            if text.contains("空tensor") && arg.empty == Some(false) {
                weaken(arg, Facet::Empty);
            }
            if unread.owner.is_none() || !is_exception {
                continue;
            }
            if text.contains("类型") && arg.dtype.is_some() {
                weaken(arg, Facet::DtypeMatch);
            }
            if pattern!("shape|维").is_match(text)
                && !understanding.by_formula.contains(&param)
                && !pattern!("^其[余他]维度[^,]*一致$|^[^,]*时,[^,为]*[≤<][^,]*$").is_match(text)
                && (arg.shape.is_some() || arg.shape_in.is_some())
            {
                weaken(arg, Facet::Shape);
            }
            // A return code for the usual shape does not reach the cases that the row sets apart.
            if pattern!("否则|其他情况").is_match(text)
                && pattern!("shape|scalar|标量").is_match(text)
            {
                arg.rank = None;
                if arg.shape.is_some() {
                    arg.otherwise.insert(Facet::Shape, Consequence::Unspecified);
                }
            }
            if arg.numel.is_some() && pattern!("或.*(长度|个数)").is_match(text) {
                arg.otherwise.insert(Facet::Shape, Consequence::Unspecified);
            }
            if arg.one_of.is_some()
                && pattern!(r#"支持|[0-9"]"#).is_match(text)
                && !text.contains("表示")
                && !explains_choice(text, arg)
            {
                weaken(arg, Facet::Value);
            }
        }
        // A promise with an exception that was not understood is no promise.
        for param in unread.owner.iter().chain(&unread.params) {
            let arg = &mut self.args[*param];
            arg.strided.take_if(|promised| *promised && text.contains("连续"));
        }
    }

    /// A note that names other dtypes than a parameter has on this SoC may give it those of its table
    /// cell back, or allow one that no cell lists. Such a dtype is not promised.
    fn doubt_dtypes(&mut self, meant: &[usize], unread: &Unread, understanding: &Understanding) {
        let tabled: Vec<_> =
            meant.iter().map(|&param| understanding.tabled_dtypes(param)).collect();
        // With no subject, a whole-number type is that of some C parameter.
        let is_addressed = |dtype| {
            !unread.params.is_empty()
                || unread.owner.is_some()
                || unread.text.contains("类型") && dtype != Dtype::Int64
        };
        let all_tabled = tabled.concat();
        let is_new = |dtype| is_addressed(dtype) && !all_tabled.contains(&dtype);
        for (&param, own) in meant.iter().zip(&tabled) {
            let Some(listed) = &self.args[param].dtypes else { continue };
            let new = unread.dtypes.iter().filter(|dtype| is_new(**dtype));
            let is_widened = !unread.dtypes.iter().all(|dtype| listed.contains(dtype));
            let all = own.iter().filter(|_| is_widened).chain(new);
            self.admit_dtypes(param, all.copied().collect(), unread.line);
        }
    }

    /// Those that the parameter lacks are neither refused nor promised.
    pub fn admit_dtypes(&mut self, param: usize, mut more: Vec<Dtype>, line: u32) {
        let Some(listed) = &mut self.args[param].dtypes else { return };
        more.retain(|dtype| !listed.contains(dtype));
        listed.extend(&more);
        let (name, dtype) = (self.terms.name(param), self.terms.of_first(Measure::Dtype, param));
        let test = format!("{name} == null || !({dtype} in {})", list(&quoted(&more)));
        self.doubt_unless(param, (!more.is_empty()).then_some(&test), Some(line));
    }

    /// Text that offers another dtype or shape than a tie gives outweighs even a return code.
    fn doubt_ties(&mut self, unread: &Unread) {
        for param in unread.retyped(self.terms) {
            let arg = &mut self.args[param];
            if arg.dtype.is_some() {
                arg.otherwise.insert(Facet::DtypeMatch, Consequence::Unspecified);
            }
        }
        let may_broadcast = pattern!("shape一致或[^,。]*broadcast").is_match(&unread.text);
        if let Some(arg) = unread.owner.filter(|_| may_broadcast).map(|own| &mut self.args[own])
            && arg.shape.is_some()
        {
            arg.otherwise.insert(Facet::Shape, Consequence::Unspecified);
        }
    }

    /// A listed value that the page calls unsupported in some calls is not promised.
    fn doubt_choice(&mut self, unread: &Unread) {
        let Some((param, value)) = unread.excluded_choice() else { return };
        let test = format!("{} != {value}", self.terms.name(param));
        let is_listed = self.args[param].one_of.is_some();
        self.doubt_unless(param, is_listed.then_some(&test), Some(unread.line));
    }

    /// Vectors broadcast as their outer product does, and what may go unused may have any shape.
    fn doubt_shapes(&mut self, unread: &Unread) {
        let is_outer = unread.text.contains("外积");
        let is_unused =
            pattern!("无效|不生效|有效输出|无意义|未使用|未启用").is_match(&unread.text);
        let is_skipped = unread.text.contains("时不参与计算");
        for (param, arg) in self.args.iter_mut().enumerate() {
            if is_skipped && unread.owner == Some(param) {
                let facets = [Facet::Dtype, Facet::Rank, Facet::Shape];
                arg.otherwise.extend(facets.map(|facet| (facet, Consequence::Unspecified)));
            }
            if is_outer && unread.params.contains(&param) {
                arg.broadcasts_with = None;
            }
            if is_unused && unread.owner == Some(param) && arg.shape.is_some() {
                arg.otherwise.insert(Facet::Shape, Consequence::Unspecified);
            }
        }
    }

    /// Where an empty array is a case of its own, a length that is tied to it may not be.
    fn doubt_lengths(&mut self, unread: &Unread) {
        let Some(array) = unread.emptied().filter(|&array| self.terms.is_list(array)) else {
            return;
        };
        let name = &self.terms.0.params[array].name;
        for (param, arg) in self.args.iter_mut().enumerate() {
            let tied_to = arg.length.as_ref().map(Expr::names).unwrap_or_default();
            if tied_to.contains(name.as_str()) || param == array && !tied_to.is_empty() {
                arg.otherwise.insert(Facet::Length, Consequence::Unspecified);
            }
        }
        let own = Term::Call("size".to_owned(), vec![Term::Name(name.clone())]);
        let is_tie = |part: &Term| {
            part.operands(Operator::Equals).is_some_and(|[left, right]| {
                *left == own && matches!(right.leftmost(), Term::Call(size, _) if size == "size")
            })
        };
        for (_, rule) in
            self.rules.iter_mut().filter(|(_, rule)| Term::of(&rule.holds).any(&is_tie))
        {
            rule.otherwise = Consequence::Unspecified;
        }
    }
}

/// A rule that a return code confirms stands.
fn weaken(arg: &mut ArgSpec, facet: Facet) {
    let is_confirmed = matches!(arg.otherwise.get(&facet), Some(Consequence::Rejected(Some(_))));
    if !is_confirmed || facet == Facet::Value {
        arg.otherwise.insert(facet, Consequence::Unspecified);
    }
}

/// Whether the text gives a listed default, or ends in or starts with listed values and no others.
fn explains_choice(text: &str, arg: &ArgSpec) -> bool {
    let listed = arg.one_of.as_ref().map(Term::of);
    let listed = listed.as_ref().map_or(&[][..], Term::choices);
    let is_listed = |value: &str| {
        listed.contains(&Term::Text(value.to_owned())) || listed.contains(&Term::parse(value))
    };
    let outcome =
        pattern!(r#"(?:^若?默认值?为?|时,?(?:仅?支持|为)值?为?)([-"A-Za-z0-9_、与或{}]+)。?$"#);
    if let Some(found) = outcome.captures(text) {
        return pattern!("-?[A-Za-z0-9_]+").find_iter(&found[1]).all(|one| is_listed(one.as_str()));
    }
    // It tells what a mode does with other values.
    if text.starts_with("即当") {
        return true;
    }
    let is_listed_with_any_sign = |number: regex::Match<'_>| {
        is_listed(number.as_str()) || is_listed(&format!("-{}", number.as_str()))
    };
    pattern!("^若?[0-9]").is_match(text)
        && pattern!("[0-9]+").find_iter(text).all(is_listed_with_any_sign)
}
