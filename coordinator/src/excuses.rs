//! What each excuse has dropped, and which findings it keeps suspect.

use std::collections::BTreeMap;

use npufuzz_policy::{Dropped, Effect, Excuse};
use serde::{Deserialize, Serialize};

use crate::Coordinator;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExcuseView {
    pub id: String,
    pub effect: Effect,
    pub summary: String,
    /// By operator.
    pub dropped: BTreeMap<String, Dropped>,
    /// By operator, the ids of the findings.
    pub suspects: BTreeMap<String, Vec<String>>,
}

impl Coordinator {
    /// In the order of the table.
    pub(crate) fn excuses(&self) -> Vec<ExcuseView> {
        let (ledger, drops) = (self.ledger(), self.farm().drops());
        let mut views = Vec::from_iter(Excuse::ALL.iter().map(|excuse| ExcuseView {
            id: excuse.id.to_owned(),
            effect: excuse.effect,
            summary: excuse.summary.to_owned(),
            dropped: BTreeMap::new(),
            suspects: BTreeMap::new(),
        }));
        for ((excuse, operator), count, sample) in drops {
            if let Some(view) = views.iter_mut().find(|view| view.id == excuse) {
                let mut dropped = Dropped::clone(&sample);
                dropped.count = count;
                view.dropped.insert(operator, dropped);
            }
        }
        for (excuse, operator, finding) in ledger.excused() {
            if let Some(view) = views.iter_mut().find(|view| view.id == excuse.id) {
                view.suspects.entry(operator.to_owned()).or_default().push(finding.to_owned());
            }
        }
        views
    }
}
