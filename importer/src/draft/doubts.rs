//! Text that was not understood may be an exception to a rule that was. Such a rule still guides
//! the generator, but breaking it is unspecified.

use npufuzz_contract::{ArgSpec, Consequence, Facet};

use super::sheet::Sheet;
use crate::pattern;
use crate::reading::{Measure, Unread};

impl Sheet<'_> {
    pub fn doubt(&mut self, unread: &Unread) {
        if unread.is_refusal {
            return;
        }
        let text = unread.text.as_str();
        let is_exception =
            unread.is_conditional || unread.socs.is_some() || pattern!("或|也|可").is_match(text);
        let meant: Vec<usize> = match unread.owner {
            Some(owner) => vec![owner],
            None if unread.params.is_empty() && unread.socs.is_some() => {
                (0..self.args.len()).collect()
            }
            None => unread.params.clone(),
        };
        let allows_dtypes = pattern!("(^|[^不])支持|可为").is_match(text) && unread.socs.is_some();
        for param in meant {
            let is_typed = self.terms.has(Measure::Dtype, param);
            let arg = &mut self.args[param];
            let is_listed = |dtype| arg.dtypes.as_ref().is_none_or(|listed| listed.contains(dtype));
            if is_typed && allows_dtypes && !unread.dtypes.iter().all(is_listed) {
                weaken(arg, Facet::Dtype);
            }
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
                && (arg.shape.is_some() || arg.shape_in.is_some())
            {
                weaken(arg, Facet::Shape);
            }
            if arg.one_of.is_some()
                && pattern!(r#"支持|[0-9"]"#).is_match(text)
                && !text.contains("表示")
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
}

/// A rule that a return code confirms stands.
fn weaken(arg: &mut ArgSpec, facet: Facet) {
    let is_confirmed = matches!(arg.otherwise.get(&facet), Some(Consequence::Rejected(Some(_))));
    if !is_confirmed || matches!(facet, Facet::Dtype | Facet::Value) {
        arg.otherwise.insert(facet, Consequence::Unspecified);
    }
}
