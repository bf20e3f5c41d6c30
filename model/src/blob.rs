//! Bulk contents, known by their hash. A case names a blob, and so stays short wherever it goes.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A tensor cannot own a blob, since programs build tensors by literal. It looks its blob up here.
static HELD: Mutex<BTreeMap<BlobId, Weak<Shared>>> = Mutex::new(BTreeMap::new());

/// The SHA-256 of a blob in lower-case hex, which is safe as a file name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct BlobId(String);

/// A handle. The cases of this process can read the bytes for as long as one exists.
#[derive(Clone)]
pub struct Blob(Arc<Shared>);

type Load = Box<dyn Fn() -> Option<Vec<u8>> + Send + Sync>;

struct Shared {
    id: BlobId,
    bytes: OnceLock<Vec<u8>>,
    load: Option<Load>,
}

impl Blob {
    pub fn new(bytes: Vec<u8>) -> Self {
        let blob = Self::hold(BlobId::of(&bytes), None);
        blob.0.bytes.get_or_init(|| bytes);
        blob
    }

    /// A blob whose bytes `load` gives when they are first needed.
    pub fn deferred(
        id: BlobId,
        load: impl Fn() -> Option<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        Self::hold(id, Some(Box::new(load)))
    }

    /// The blob, if some part of this process holds it.
    pub fn find(id: &BlobId) -> Option<Self> {
        held().get(id)?.upgrade().map(Self)
    }

    pub fn id(&self) -> &BlobId {
        &self.0.id
    }

    /// `None` if they cannot be loaded, or what was loaded has another hash.
    pub fn bytes(&self) -> Option<&[u8]> {
        let Shared { id, bytes, load } = &*self.0;
        if let Some(bytes) = bytes.get() {
            return Some(bytes);
        }
        let loaded = load.as_ref()?().filter(|loaded| BlobId::of(loaded) == *id)?;
        Some(bytes.get_or_init(|| loaded))
    }

    fn hold(id: BlobId, load: Option<Load>) -> Self {
        let mut held = held();
        if let Some(known) = held.get(&id).and_then(Weak::upgrade) {
            return Self(known);
        }
        held.retain(|_, shared| shared.strong_count() > 0);
        let shared = Arc::new(Shared { id: id.clone(), bytes: OnceLock::new(), load });
        held.insert(id, Arc::downgrade(&shared));
        Self(shared)
    }
}

fn held() -> MutexGuard<'static, BTreeMap<BlobId, Weak<Shared>>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

impl BlobId {
    pub fn of(bytes: &[u8]) -> Self {
        Self(hex::encode(Sha256::digest(bytes)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for BlobId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_hex = text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        (is_hex && text.len() == 64).then_some(Self(text)).ok_or("an id has 64 hex digits")
    }
}

impl fmt::Display for BlobId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Blob({})", self.id())
    }
}
