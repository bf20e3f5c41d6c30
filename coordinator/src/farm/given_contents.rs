//! Which operators have had a user's own tensors. Those outlive their campaign in findings,
//! parents and taught contracts, so the mark stays for good.

use npufuzz_model::Case;

use super::Farm;

impl Farm {
    pub fn was_given_contents(&self, operator: &str) -> bool {
        self.stored.given_contents.get(operator) == Some(&true)
    }

    pub(super) fn note_contents(&mut self, operator: &str, case: Option<&Case>) {
        let has_contents =
            case.is_some_and(|case| case.tensors().any(|(_, it)| it.has_given_contents()));
        *self.stored.given_contents.or_default(operator.to_owned()) |= has_contents;
    }

    /// An earlier release did not note what its given calls held, so they count as having contents.
    pub(super) fn note_earlier_contents(&mut self) {
        let stored = &mut self.stored;
        let given = stored.given_calls.values().map(|call| &call.operator);
        let seeded = stored.seeds.keys().map(|(_, operator)| operator);
        for operator in given.chain(seeded).chain(stored.taught.keys()) {
            if !stored.given_contents.contains_key(operator) {
                stored.given_contents.insert(operator.clone(), true);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use npufuzz_corpus::Corpus;

    use crate::farm::{Farm, Seeds, Stored};
    use crate::store::Records;

    #[test]
    fn seeds_that_an_earlier_release_stored_count_as_contents() {
        let mut stored = Stored::load(&Records::default()).unwrap();
        for operator in ["aclnnAbs", "aclnnExp"] {
            stored.seeds.insert((1, operator.into()), Seeds::default());
        }
        stored.given_contents.insert("aclnnExp".into(), false);
        let farm = Farm::new(stored, Corpus::load(&[]).unwrap().into(), Default::default());
        let marks = ["aclnnAbs", "aclnnExp", "aclnnAdd"].map(|it| farm.was_given_contents(it));
        assert_eq!(marks, [true, false, false]);
    }
}
