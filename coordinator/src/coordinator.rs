//! The farm's state, and the one writer that keeps the store in step with it.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use npufuzz_corpus::Corpus;
use npufuzz_model::Assessed;

use crate::blobs::Blobs;
use crate::farm::{Farm, Stored};
use crate::findings::Snapshot;
use crate::reporting::Desk;
use crate::store::{self, Change, Store, StoreError};
use crate::{Config, Error};

/// A handle; its clones share one state directory.
#[derive(Clone)]
pub struct Coordinator(Arc<Shared>);

struct Shared {
    config: Config,
    corpus: Arc<Corpus>,
    /// Never held while waiting for the disk or the network.
    farm: Mutex<Farm>,
    /// Taken before `farm`, so that groups reach the disk in the order in which they were cut.
    store: Mutex<Store>,
    desk: Desk,
    blobs: Blobs,
}

impl Coordinator {
    /// Creates the store if `state` has none.
    pub fn open(state: &Path, corpus: Corpus, config: Config) -> Result<Self, Error> {
        let opened = Store::open(state, &config.storage, Stored::load)?;
        Self::on(opened, state, corpus, config)
    }

    pub fn open_existing(state: &Path, corpus: Corpus, config: Config) -> Result<Self, Error> {
        Self::open(existing(state)?, corpus, config)
    }

    /// Answers from the store as it is now, and refuses changes. The disk may be full or read-only,
    /// and any number can read at once.
    pub fn open_read_only(state: &Path, corpus: Corpus) -> Result<Self, Error> {
        Self::on(Store::read(existing(state)?, Stored::load)?, state, corpus, Config::default())
    }

    fn on(
        (store, stored): (Store, Stored),
        state: &Path,
        corpus: Corpus,
        config: Config,
    ) -> Result<Self, Error> {
        let (corpus, blobs) = (Arc::new(corpus), Blobs::open(state));
        let farm = Farm::new(stored, corpus.clone(), config.jobs.clone());
        let desk = Desk::new(state, config.filing.clone())?;
        Ok(Self(Arc::new(Shared {
            config,
            corpus,
            farm: farm.into(),
            store: store.into(),
            desk,
            blobs,
        })))
    }

    /// Makes a store in `state` from a backup or a snapshot, and returns its number of records.
    pub fn restore(backup: &Path, state: &Path) -> Result<usize, Error> {
        Ok(store::restore(backup, state, |records| Stored::load(records).map(drop))?)
    }

    /// For a farm that serves one command: it counts and removes only the snapshots of such farms.
    pub fn spare_others_snapshots(&self) {
        self.store().spare_others_snapshots();
    }

    /// Writes all that changed as one transaction, and only then acknowledges the reports behind
    /// it. Returns the bytes written.
    pub(crate) fn commit(&self) -> Result<usize, Error> {
        let mut store = self.store();
        let (changes, receipts) = self.farm().cut_group();
        let bytes = changes.iter().map(Change::bytes).sum();
        store.commit(changes)?;
        receipts.into_iter().for_each(|receipt| receipt.send());
        Ok(bytes)
    }

    pub(crate) fn backup(&self) -> Result<Vec<u8>, Error> {
        if self.store().is_writable() {
            self.commit()?;
        }
        Ok(self.store().backup()?)
    }

    pub(crate) fn config(&self) -> &Config {
        &self.0.config
    }

    pub(crate) fn corpus(&self) -> &Corpus {
        &self.0.corpus
    }

    /// The ledger as it is now. Reading it holds nobody up.
    pub(crate) fn ledger(&self) -> Snapshot {
        self.farm().ledger().snapshot()
    }

    pub(crate) fn finding(&self, id: &str) -> Result<Assessed, Error> {
        let unknown = || {
            Error::refused(format!("no finding has the id {id:?}; `npufuzz findings` lists them"))
        };
        self.ledger().assessed_one(id).ok_or_else(unknown)
    }

    pub(crate) fn blobs(&self) -> &Blobs {
        &self.0.blobs
    }

    pub(crate) fn desk(&self) -> &Desk {
        &self.0.desk
    }

    /// A panic in one request does not end a farm that has run for weeks.
    pub(crate) fn farm(&self) -> MutexGuard<'_, Farm> {
        self.0.farm.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn store(&self) -> MutexGuard<'_, Store> {
        self.0.store.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn existing(state: &Path) -> Result<&Path, StoreError> {
    Some(state).filter(|state| Store::exists(state)).ok_or(StoreError::Absent(state.to_owned()))
}
