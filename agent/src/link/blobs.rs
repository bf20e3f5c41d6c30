//! Fetching the contents that a job's cases name.

use std::sync::{Mutex, PoisonError};

use npufuzz_model::{Blob, BlobId, Case, Job, Work};
use npufuzz_proto::request::Body;
use npufuzz_proto::{ClientError, Remote, to_json};
use serde_json::json;
use tokio::runtime::Handle;

pub(crate) struct Blobs {
    remote: Remote,
    runtime: Handle,
    /// Those of the last job that had any, since a finding's next stage needs them again.
    recent: Mutex<Vec<Blob>>,
}

impl Blobs {
    pub fn new(remote: Remote) -> Self {
        Self { remote, runtime: Handle::current(), recent: Mutex::default() }
    }

    /// For a device's thread, which holds the result while it runs the job.
    pub fn fetch_for(&self, job: &Job) -> Result<Vec<Blob>, ClientError> {
        let mut blobs = Vec::new();
        for id in cases_of(job).into_iter().flat_map(Case::blob_ids) {
            blobs.push(Blob::find(id).map_or_else(|| self.fetch(id), Ok)?);
        }
        if !blobs.is_empty() {
            self.recent.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&blobs);
        }
        Ok(blobs)
    }

    /// Other bytes than were asked for have another id, so the case then lacks its contents.
    fn fetch(&self, id: &BlobId) -> Result<Blob, ClientError> {
        let request = Body::ActJson(to_json(&json!({ "fetch-blob": { "id": id } })));
        let reply = async { self.remote.connect().await?.ask(request).await };
        self.runtime.block_on(reply).map(Blob::new)
    }
}

fn cases_of(job: &Job) -> Vec<&Case> {
    match &job.work {
        Work::Fuzz(work) => {
            work.saved.iter().chain(work.witnesses.iter().map(|witness| &witness.case)).collect()
        }
        Work::Triage(work) => {
            let hits = work.related.iter().chain([&work.hit]);
            hits.flat_map(|hit| hit.history.iter().chain(&hit.compared_with).chain([&hit.case]))
                .collect()
        }
    }
}
