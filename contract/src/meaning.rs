//! A hash of what a contract means, apart from where its page says it and how its file is ordered.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use crate::correction::meaning;
use crate::{ArgSpec, Contract, Extension, Facet, Spec};

impl Contract {
    /// Changes with whatever can change a verdict or what an oracle does. That includes the
    /// release, which oracles compare with the installed one, and whether any line is unread. It
    /// leaves out line numbers, the page's place, what only steers the search, and order that has no
    /// meaning.
    pub fn meaning_hash(&self) -> &str {
        self.meaning_hash.get_or_init(|| {
            let mut spec = self.spec.normalized();
            (spec.repository, spec.revision, spec.page) = (None, None, None);
            spec.tile_hints.clear();
            // The parsed signature and example stand for these.
            (spec.signature, spec.outputs, spec.in_place, spec.example) = Default::default();
            let apart = spec.args.keys().map(|name| variants_apart(&self.spec.args[name]));
            let places = (self.spec.unread.is_empty(), Vec::from_iter(apart));
            let json = serde_json::to_vec(&(&self.signature, self.example(), places, &spec));
            let mut bytes = json.unwrap_or_else(|_| self.text().into());
            if !self.extension.is_empty() {
                bytes.extend(
                    self.extension.normalized().unwrap_or_else(|| self.text().into()).bytes(),
                );
            }
            hex::encode(&Sha256::digest(bytes)[..16])
        })
    }
}

impl Extension {
    /// Modes, sizes and references keep their order, which decides between them.
    fn normalized(&self) -> Option<String> {
        let mut own = self.clone();
        as_set(&mut own.undescribed);
        own.args.sort_keys();
        for mode in own.modes.values_mut() {
            mode.share = None;
            mode.pins = BTreeMap::from_iter(std::mem::take(&mut mode.pins)).into_iter().collect();
            mode.lets.sort_keys();
            mode.args.sort_keys();
            mode.rules.sort_keys();
        }
        let of_modes = own.modes.values_mut().flat_map(|mode| mode.sizes.values_mut());
        for size in own.sizes.values_mut().chain(of_modes) {
            (size.typical, size.usual) = (None, None);
        }
        Some(meaning("", Some(&toml::Value::try_from(own).ok()?))?.to_string())
    }
}

impl Spec {
    /// Without its lines, unread ones too, and with all whose order means nothing in one order.
    /// It is for comparing: named sizes may come before those that they use.
    pub fn normalized(&self) -> Self {
        let mut spec = self.clone();
        spec.unread.clear();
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

    /// For a page whose lines have moved.
    pub fn move_lines(&mut self, moved: &dyn Fn(u32) -> u32) {
        fn lines_of(arg: &mut ArgSpec) -> Vec<&mut u32> {
            let own = arg.line.iter_mut().chain(arg.lines.values_mut());
            own.chain(arg.variants.iter_mut().flat_map(lines_of)).collect()
        }
        let of_rules = self.rules.values_mut().flat_map(|rule| &mut rule.line);
        let lines = self.args.values_mut().flat_map(lines_of).chain(of_rules);
        lines.chain(&mut self.unread).for_each(|line| *line = moved(*line));
    }
}

/// Oracles take variants of one facet on different lines for different rules. For each facet, and
/// each variant, this gives the first variant that has the facet on the same line.
fn variants_apart(arg: &ArgSpec) -> Vec<Option<usize>> {
    let groups = Facet::ALL.iter().flat_map(|facet| {
        let line = |own: &ArgSpec| {
            own.lines.get(facet).or(arg.lines.get(facet)).copied().or(own.line).or(arg.line)
        };
        let lines = Vec::from_iter([arg].into_iter().chain(&arg.variants).map(line));
        Vec::from_iter(lines.iter().map(|line| lines.iter().position(|first| first == line)))
    });
    groups.collect()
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
