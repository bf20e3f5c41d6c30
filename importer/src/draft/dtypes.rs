//! Statements about the dtypes that a parameter may have.

use npufuzz_contract::Facet;
use npufuzz_model::Dtype;

use super::sheet::Sheet;
use crate::reading::{Fact, Source, Statement};

impl Sheet<'_> {
    pub fn dtypes(&mut self, statement: &Statement) -> Option<()> {
        let (param, named) = match &statement.claim.fact {
            Fact::Dtypes(param, named) | Fact::MoreDtypes(param, named) => (*param, named.clone()),
            Fact::DtypesOf(param, other) => (*param, self.args[*other].dtypes.clone()?),
            _ => return None,
        };
        let adds = matches!(statement.claim.fact, Fact::MoreDtypes(..));
        let change = |listed: &[Dtype]| -> Vec<Dtype> {
            let others = listed.iter().copied().filter(|dtype| !named.contains(dtype));
            match (statement.claim.holds, adds || statement.source == Source::Column) {
                (false, _) => others.collect(),
                (true, true) => others.chain(named.iter().copied()).collect(),
                (true, false) if statement.when.is_empty() => named.clone(),
                (true, false) => named
                    .iter()
                    .copied()
                    .filter(|dtype| listed.is_empty() || listed.contains(dtype))
                    .collect(),
            }
        };
        if statement.source == Source::Unaddressed {
            return self.unaddressed(&named, change, statement);
        }
        let listed = self.args[param].dtypes.clone();
        let changed = change(listed.as_deref().unwrap_or_default());
        if changed.is_empty() || adds && listed.is_none() {
            // Its dtype follows that of another, which the same note limits.
            return (listed.is_none() && statement.when.is_empty()).then_some(());
        }
        let is_narrower_row = matches!(statement.source, Source::ReturnCode(_))
            && listed.as_ref().is_some_and(|listed| listed.len() > changed.len());
        if is_narrower_row {
            return None;
        }
        // Prose that names fewer dtypes than the table, for every call, has a condition out of sight.
        let is_general = statement.source == Source::Prose
            && statement.socs.is_none()
            && statement.when.is_empty();
        if is_general
            && statement.claim.holds
            && listed.is_some_and(|listed| listed.len() > changed.len())
        {
            self.dropped.push(statement.line);
            return Some(());
        }
        self.args[param].dtypes = Some(changed);
        self.note(param, Facet::Dtype, statement);
        Some(())
    }

    /// The note is about the first operand that lists one of these dtypes, and those that list
    /// the same. Of the others it takes only floats: an index keeps its integer types.
    fn unaddressed(
        &mut self,
        named: &[Dtype],
        change: impl Fn(&[Dtype]) -> Vec<Dtype>,
        statement: &Statement,
    ) -> Option<()> {
        let lists = || self.args.iter().filter_map(|arg| arg.dtypes.clone());
        let main = lists()
            .find(|listed| named.iter().any(|dtype| listed.contains(dtype)))
            .or(lists().next())?;
        let kept = change(&main);
        for param in 0..self.args.len() {
            let Some(listed) = &self.args[param].dtypes else { continue };
            let is_like_main =
                listed.len() == main.len() && listed.iter().all(|dtype| main.contains(dtype));
            let is_lost = |dtype: &Dtype| {
                let is_dropped = if statement.claim.holds {
                    main.contains(dtype) && !kept.contains(dtype)
                } else {
                    named.contains(dtype)
                };
                is_dropped
                    && !matches!(
                        dtype,
                        Dtype::Int32 | Dtype::Int64 | Dtype::Bool | Dtype::Uint8 | Dtype::Float32
                    )
            };
            let is_data = !statement.claim.holds
                && listed.iter().any(|dtype| dtype.is_float())
                && named.iter().all(|dtype| listed.contains(dtype));
            let changed: Vec<_> = if is_data {
                change(listed)
            } else if is_like_main {
                kept.clone()
            } else {
                listed.iter().copied().filter(|dtype| !is_lost(dtype)).collect()
            };
            if !changed.is_empty()
                && (changed.len() != listed.len()
                    || changed.iter().any(|dtype| !listed.contains(dtype)))
            {
                self.args[param].dtypes = Some(changed);
                self.args[param].lines.insert(Facet::Dtype, statement.line);
            }
        }
        Some(())
    }
}
