//! The rules that modes and sizes add to a verdict.

use npufuzz_model::Arg;

use super::{Limits, Modal};
use crate::facets::{self, Check};
use crate::{Broken, Consequence, Contract, Facet, Rule, Scope};

const LONG_AXIS: &str = "axis-past-int32";

impl Modal {
    /// Why the call is in no described mode; nothing if it is in one.
    pub(crate) fn gaps(&self, scope: &Scope<'_>) -> Vec<Broken> {
        let modes = scope.modes();
        let missing = self.groups.iter().filter(|group| group.modes & modes == 0);
        let mut gaps: Vec<_> = missing
            .map(|group| Broken::free(group_id(&group.name), group.unlisted, None))
            .collect();
        for mode in Self::members(modes).map(|mode| &self.modes[mode]) {
            if mode.excluded & modes != 0 {
                gaps.push(Broken::free(combination_id(&mode.name), mode.otherwise, mode.line));
            }
        }
        for &param in &self.undescribed {
            if let Some((name, _)) =
                scope.case().args.get_index(param).filter(|(_, arg)| **arg != Arg::Null)
            {
                let id = Facet::Absent.rule_id(name);
                let (param, facet) = (Some(param), Some(Facet::Absent));
                gaps.push(Broken {
                    param,
                    facet,
                    ..Broken::free(id, Consequence::Unspecified, None)
                });
            }
        }
        gaps
    }

    /// What a call breaks whatever its mode may be.
    pub(crate) fn broken_in_any_mode(&self, contract: &Contract, scope: &Scope<'_>) -> Vec<Broken> {
        let mut broken = Vec::<Broken>::new();
        let params = contract.signature.params.iter().zip(&self.universal);
        for (position, ((param, facets), arg)) in params.zip(scope.case().args.values()).enumerate()
        {
            facets::check(facets, param.ctype, arg, scope, &mut |facet, check| {
                let counts = matches!(check, Check::Broken)
                    && matches!(facet, Facet::Null | Facet::Dtype | Facet::Rank | Facet::Value);
                let place = (Some(position), Some(facet));
                if counts && !broken.iter().any(|rule| (rule.param, rule.facet) == place) {
                    let consequence = contract.consequence(facets, facet);
                    broken.push(Broken::of_facet(
                        position,
                        &param.name,
                        facets,
                        facet,
                        consequence,
                    ));
                }
            });
        }
        broken
    }

    /// Adds the sizes that are out of their limits, and says whether all limits had a value.
    pub(crate) fn check_sizes(
        &self,
        contract: &Contract,
        scope: &Scope<'_>,
        broken: &mut Vec<Broken>,
    ) -> bool {
        let mut all_evaluated = true;
        let by_default = contract.spec.otherwise.get(&Facet::Size).copied();
        for (position, size) in self.sizes.iter().enumerate() {
            let Some(value) = scope.size(position) else { continue };
            let mut found = Vec::new();
            if value < 1 && !size.has_min(scope.modes()) {
                found.push((Consequence::Unspecified, None));
            } else {
                for stated in size.statements_in(scope.modes()) {
                    if !Limits::stated(stated, scope, &mut all_evaluated).allows(value) {
                        let consequence = stated.otherwise.or(by_default);
                        found.push((
                            consequence.unwrap_or(Consequence::Rejected(None)),
                            stated.line,
                        ));
                    }
                }
            }
            let worst = found.iter().find(|(consequence, _)| consequence.is_rejected());
            if let Some(&(consequence, line)) = worst.or(found.first()) {
                broken.push(Broken::free(Facet::Size.rule_id(&size.name), consequence, line));
            }
        }
        // Such operators keep lengths in 32 bits, and their pages take that for granted.
        let is_long = |length: &i64| *length > i32::MAX.into();
        if scope.case().tensors().any(|(_, tensor)| tensor.shape.iter().any(is_long)) {
            broken.push(Broken::free(LONG_AXIS.to_owned(), Consequence::Unspecified, None));
        }
        all_evaluated
    }

    pub(crate) fn rules_in(&self, scope: &Scope<'_>) -> impl Iterator<Item = (&String, &Rule)> {
        let modes = scope.modes();
        self.rules.iter().filter(move |rule| rule.0 & modes != 0).map(|(_, id, rule)| (id, rule))
    }

    /// The ids of all rules that are no facet of an argument. Some may come twice.
    pub(crate) fn rule_ids(&self) -> impl Iterator<Item = String> {
        let groups = self.groups.iter().map(|group| group_id(&group.name));
        let excluding = self.modes.iter().filter(|mode| mode.excluded != 0);
        groups
            .chain(excluding.map(|mode| combination_id(&mode.name)))
            .chain(self.size_names().map(|name| Facet::Size.rule_id(name)))
            .chain(self.rules.iter().map(|(_, id, _)| id.clone()))
    }
}

fn group_id(group: &str) -> String {
    format!("{group}-unlisted")
}

fn combination_id(mode: &str) -> String {
    format!("{mode}-combination")
}
