//! A hash of what a contract means, apart from where its page says it and how its file is ordered.

use sha2::{Digest, Sha256};

use crate::{ArgSpec, Contract, Spec};

impl Contract {
    /// Changes with whatever can change a verdict or what an oracle does. That includes the
    /// release, which oracles compare with the installed one, and whether any line is unread. It
    /// leaves out line numbers, the page's place, tile hints, and order that has no meaning.
    pub fn meaning_hash(&self) -> &str {
        self.meaning_hash.get_or_init(|| {
            let meaning = (&self.signature, self.example(), essence(self.spec.clone()));
            let json = serde_json::to_vec(&meaning).unwrap_or_else(|_| self.text().into());
            hex::encode(&Sha256::digest(json)[..16])
        })
    }
}

fn essence(mut spec: Spec) -> Spec {
    (spec.repository, spec.revision, spec.page) = (None, None, None);
    spec.tile_hints.clear();
    // The parsed signature and example stand for these.
    (spec.signature, spec.outputs, spec.in_place, spec.example) = Default::default();
    spec.unread.truncate(1);
    spec.unread.fill(0);
    as_set(&mut spec.tags);
    as_set(&mut spec.hedged);
    spec.args.values_mut().for_each(strip_argument);
    spec.args.retain(|_, arg| *arg != ArgSpec::default());
    spec.rules.values_mut().for_each(|rule| rule.line = None);
    spec.lets.sort_keys();
    spec.args.sort_keys();
    spec.rules.sort_keys();
    spec.relations.iter_mut().for_each(|relations| relations.batch_axes.sort_keys());
    spec.reference.iter_mut().for_each(|reference| reference.kwargs.sort_keys());
    spec
}

/// The variants keep their order, since a later one replaces what an earlier one gives.
fn strip_argument(arg: &mut ArgSpec) {
    arg.line = None;
    arg.lines.clear();
    arg.dtypes.iter_mut().for_each(as_set);
    arg.formats.iter_mut().for_each(as_set);
    arg.variants.iter_mut().for_each(strip_argument);
}

fn as_set<T: Ord>(members: &mut Vec<T>) {
    members.sort_unstable();
    members.dedup();
}
