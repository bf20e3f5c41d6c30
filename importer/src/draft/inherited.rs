//! Of two parameters that must agree, the later follows the earlier, though the page may give the
//! list to the later alone. The earlier then takes that list.

use npufuzz_contract::{ArgSpec, Consequence, Facet};

use super::sheet::Sheet;
use crate::reading::Measure;

impl Sheet<'_> {
    pub fn inherit_lists(&mut self) {
        for follower in (0..self.args.len()).filter(|&param| !self.nullable[param]) {
            let own = self.args[follower].clone();
            if let Some(anchor) = self.anchor(&own, Measure::Dtype)
                && self.args[anchor].dtypes.is_none()
                && own.variants.iter().all(|variant| variant.dtypes.is_none())
            {
                self.args[anchor].dtypes = own.dtypes.clone();
                cite(&mut self.args[anchor], &own, Facet::Dtype, own.dtypes.is_some());
            }
            if let Some(anchor) =
                self.anchor(&own, Measure::Rank).or(self.anchor(&own, Measure::Shape))
                && self.args[anchor].ranks.is_none()
                && own.variants.iter().all(|variant| variant.ranks.is_none())
            {
                self.args[anchor].ranks = own.ranks;
                cite(&mut self.args[anchor], &own, Facet::Rank, own.ranks.is_some());
            }
        }
    }

    /// The parameter whose measure this one has in every call.
    pub fn anchor(&self, own: &ArgSpec, measure: Measure) -> Option<usize> {
        let (facet, source) = match measure {
            Measure::Dtype => (Facet::DtypeMatch, &own.dtype),
            Measure::Shape => (Facet::Shape, &own.shape),
            _ => (Facet::Rank, &own.rank),
        };
        let is_sure = own.otherwise.get(&facet) != Some(&Consequence::Unspecified);
        let source = source.as_ref().filter(|_| is_sure)?.text();
        (0..self.args.len()).find(|&other| {
            self.terms.of(measure, other) == source || self.terms.of_first(measure, other) == source
        })
    }
}

fn cite(heir: &mut ArgSpec, giver: &ArgSpec, facet: Facet, is_given: bool) {
    if is_given {
        heir.otherwise.extend(giver.otherwise.get(&facet).map(|&stated| (facet, stated)));
        heir.lines.extend(giver.lines.get(&facet).map(|&line| (facet, line)));
    }
}
