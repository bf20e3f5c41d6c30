//! Taking in a user's calls, to triage them or to fuzz near them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use npufuzz_contract::Tag;
use npufuzz_corpus::RecordedCall;
use npufuzz_model::{Tensor, limits};
use npufuzz_policy::Examined;
use npufuzz_proto::Scope;
use serde::{Deserialize, Serialize};

use crate::campaign::Selection;
use crate::farm::{GivenCall, Seeds};
use crate::{CampaignView, Coordinator, Error};

/// The most calls that one campaign is given.
pub const MAX_GIVEN_CALLS: usize = 100_000;

/// A campaign that was started with seeds.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Seeded {
    pub campaign: CampaignView,
    /// The line of each call that cannot be used, and why.
    pub unusable: Vec<(usize, String)>,
}

impl Coordinator {
    /// Starts a campaign that runs these calls and no others, and triages their hits. Of the scope,
    /// the SoC and the time for triage count.
    pub fn start_triage(
        &self,
        scope: &Scope,
        mut calls: Vec<RecordedCall>,
    ) -> Result<CampaignView, Error> {
        let obstacles = self.admit(&mut calls)?;
        let mut given =
            Vec::from_iter(calls.into_iter().zip(obstacles).map(|(call, obstacle)| GivenCall {
                line: call.line,
                operator: call.case.operator.chars().take(128).collect(),
                count: call.count,
                faulted: call.faulted,
                case: obstacle.is_none().then_some(call.case),
                examined: obstacle.map(Examined::not_run),
                losses: 0,
                held: Vec::new(),
                entries: Vec::new(),
            }));
        given.sort_by(|one, other| {
            (!one.faulted, &one.operator).cmp(&(!other.faulted, &other.operator))
        });
        let runnable = Vec::from_iter(given.iter().filter(|call| call.case.is_some()));
        let selection =
            Selection::of(runnable.iter().map(|call| (call.operator.clone(), true)).collect());
        let scope =
            Scope { cases: Some(runnable.len() as u64), duration_millis: None, ..scope.clone() };
        let mut farm = self.farm();
        let campaign = farm.start_campaign_of(&scope, selection)?;
        farm.give_calls(campaign.id, given);
        drop(farm);
        self.commit().map(|_| campaign)
    }

    /// Hands out no triage but that of given calls, for a farm that serves one command.
    pub fn attend_to_given_calls_alone(&self) {
        self.farm().attend_to_given_calls_alone();
    }

    /// Starts a campaign on the operators of a recording, as far as the scope has them.
    pub fn start_with_seeds(
        &self,
        scope: &Scope,
        mut calls: Vec<RecordedCall>,
    ) -> Result<Seeded, Error> {
        let wanted = Selection::resolve(&scope.operators, self.corpus())?.operators;
        calls.retain(|call| scope.operators.is_empty() || wanted.contains_key(&call.case.operator));
        calls.sort_by_key(|call| (!call.faulted, Reverse(call.count)));
        let (mut by_operator, mut unusable) = (BTreeMap::<_, Seeds>::new(), Vec::new());
        for (obstacle, call) in self.admit(&mut calls)?.into_iter().zip(calls) {
            if let Some(obstacle) = obstacle {
                unusable.push((call.line, obstacle));
                continue;
            }
            let seeds = by_operator.entry(call.case.operator.clone()).or_default();
            seeds.accepted.extend(call.was_accepted().then_some(seeds.calls.len()));
            seeds.calls.push(call.case);
        }
        unusable.sort();
        if by_operator.is_empty() {
            let first = unusable.first().map(|(line, why)| format!("; line {line}: {why}"));
            let problem = format!("the seeds hold no call to fuzz{}", first.unwrap_or_default());
            return Err(Error::Refused(problem));
        }

        let (mut operators, mut taught) = (BTreeMap::new(), Vec::new());
        for (operator, Seeds { calls, accepted }) in &by_operator {
            let contract = self.farm().contract(operator).map_err(Error::refused)?;
            taught
                .extend(contract.taught_by(&Vec::from_iter(accepted.iter().map(|&at| &calls[at]))));
            let is_named =
                !contract.has_tag(Tag::Collective) || wanted.get(operator) == Some(&true);
            operators.insert(operator.clone(), is_named);
        }
        let mut farm = self.farm();
        let campaign = farm.start_campaign_of(scope, Selection::of(operators))?;
        taught.into_iter().for_each(|contract| farm.teach(contract));
        farm.give_seeds(campaign.id, by_operator);
        drop(farm);
        self.commit().map(|_| Seeded { campaign, unusable })
    }

    /// Conforms the calls and stores their contents. Gives, for each, why it cannot run.
    fn admit(&self, calls: &mut [RecordedCall]) -> Result<Vec<Option<String>>, Error> {
        if calls.len() > MAX_GIVEN_CALLS {
            return Err(Error::Refused(format!("give at most {MAX_GIVEN_CALLS} calls at a time")));
        }
        let mut obstacles = Vec::new();
        for call in calls {
            let obstacle = self.corpus().conform(&mut call.case).err();
            if obstacle.is_none() {
                let members = call.case.args.values_mut().flat_map(|arg| arg.members_mut());
                call.blobs.extend(members.filter_map(|arg| pack_long_values(arg.as_tensor_mut()?)));
                BTreeSet::from_iter(call.case.blob_ids())
                    .into_iter()
                    .try_for_each(|id| self.blobs().keep(id))?;
            }
            obstacles.push(obstacle.map(|error| error.to_string()));
        }
        Ok(obstacles)
    }
}

/// A case is copied into every job and record of its triage, so long `values` become a blob.
fn pack_long_values(tensor: &mut Tensor) -> Option<npufuzz_model::Blob> {
    let plain = Tensor::new(tensor.dtype, tensor.distinct_shape());
    let count = plain.numel().filter(|&count| count > limits::MAX_INLINE_VALUES as u64)?;
    (tensor.values.len() as u64 >= count && tensor.shares().is_none()).then_some(())?;
    let plain = Tensor { values: std::mem::take(&mut tensor.values), ..plain };
    tensor.set_packed(plain.contents(), &plain.shape)
}
