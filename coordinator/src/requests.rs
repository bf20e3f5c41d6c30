//! What users can ask, the same over gRPC and on a state directory.

use npufuzz_proto::request::Body;
use npufuzz_proto::{from_json, to_json};
use serde::Serialize;

use crate::farm::Farm;
use crate::{CampaignReport, Coordinator, Error};

impl Coordinator {
    /// Answers in JSON, as `farm.proto` describes. It may wait for the disk.
    pub fn ask(&self, request: Body) -> Result<Vec<u8>, Error> {
        match request {
            Body::StartCampaign(scope) => self.change(|farm| farm.start_campaign(scope)),
            Body::SteerCampaign(steer) => self.change(|farm| farm.steer(steer.id, steer.action())),
            Body::ShowCampaign(show) => Ok(to_json(&self.campaign_report(show.id)?)),
            Body::ListCampaigns(_) => self.read(|farm| Ok(farm.campaigns())),
            Body::ListFindings(_) => Ok(to_json(&self.ledger().assessed())),
            Body::ListDevices(_) => self.read(|farm| Ok(farm.devices())),
            Body::Backup(_) => self.backup(),
            Body::ShowDraft(show) => Ok(to_json(&self.draft(&show.id)?)),
            Body::FileFindings(request) => Ok(to_json(&self.file(&request)?)),
            Body::ReviewFinding(review) => {
                let finding = self.finding(&review.id)?;
                self.farm().review(&finding, &review);
                self.commit().map(|_| to_json(&()))
            }
            Body::IngestJson(json) => {
                let causes = from_json("the causes", &json).map_err(Error::from)?;
                let ids = self.farm().ingest(causes);
                self.commit()?;
                let mut findings = self.ledger().findings();
                findings.retain(|finding| ids.contains(&finding.id));
                Ok(to_json(&findings))
            }
            Body::ActJson(json) => self.obey(from_json("the action", &json).map_err(Error::from)?),
        }
    }

    pub(crate) fn campaign_report(&self, id: u64) -> Result<CampaignReport, Error> {
        let campaign = self.farm().campaign_in_full(id)?;
        let jobs = self.farm().triage_jobs_left();
        Ok(CampaignReport { campaign, triage_left: self.ledger().triage_left(jobs) })
    }

    fn read<T: Serialize>(
        &self,
        read: impl FnOnce(&Farm) -> Result<T, Error>,
    ) -> Result<Vec<u8>, Error> {
        let reply = read(&self.farm())?;
        Ok(to_json(&reply))
    }

    fn change<T: Serialize>(
        &self,
        change: impl FnOnce(&mut Farm) -> Result<T, Error>,
    ) -> Result<Vec<u8>, Error> {
        let reply = change(&mut self.farm())?;
        self.commit()?;
        Ok(to_json(&reply))
    }
}
