//! Maps in memory that know which of their entries the store has yet to see.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use npufuzz_proto::to_json;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A record to write, or with no value to delete.
pub(crate) struct Change {
    pub key: String,
    pub value: Option<Vec<u8>>,
}

/// All that a store or a backup holds: JSON by key.
#[derive(Default)]
pub(crate) struct Records(pub(super) BTreeMap<String, Vec<u8>>);

/// Stored as one record for each entry, under `NAME/KEY` with the key in JSON.
pub(crate) struct Table<K, V> {
    name: &'static str,
    entries: BTreeMap<K, V>,
    changed: BTreeSet<K>,
}

impl Change {
    pub fn new(table: &str, key: &impl Serialize, value: Option<&impl Serialize>) -> Self {
        let key = format!("{table}/{}", String::from_utf8_lossy(&to_json(key)));
        Self { key, value: value.map(to_json) }
    }

    pub fn bytes(&self) -> usize {
        self.key.len() + self.value.as_ref().map_or(0, Vec::len)
    }
}

impl Records {
    pub(super) fn get<V: DeserializeOwned>(&self, key: &str) -> Result<Option<V>, String> {
        self.0.get(key).map(|value| parse(key, value)).transpose()
    }

    pub fn table<K: DeserializeOwned, V: DeserializeOwned, C: FromIterator<(K, V)>>(
        &self,
        name: &str,
    ) -> Result<C, String> {
        let prefix = format!("{name}/");
        self.0
            .range(prefix.clone()..)
            .map_while(|(key, value)| Some((key, key.strip_prefix(&prefix)?, value)))
            .map(|(key, own, value)| Ok((parse(key, own.as_bytes())?, parse(key, value)?)))
            .collect()
    }
}

fn parse<T: DeserializeOwned>(key: &str, json: &[u8]) -> Result<T, String> {
    serde_json::from_slice(json).map_err(|error| format!("record {key}: {error}"))
}

impl<K, V> Table<K, V>
where
    K: Ord + Clone + Serialize + DeserializeOwned,
    V: Serialize + DeserializeOwned,
{
    pub fn load(name: &'static str, records: &Records) -> Result<Self, String> {
        Ok(Self { name, entries: records.table(name)?, changed: BTreeSet::new() })
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.changed.insert(key.clone());
        self.entries.insert(key, value);
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (key, value) = self.entries.remove_entry(key)?;
        self.changed.insert(key);
        Some(value)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let value = self.entries.get_mut(key)?;
        self.changed.insert(key.clone());
        Some(value)
    }

    pub fn or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        self.changed.insert(key.clone());
        self.entries.entry(key).or_default()
    }

    /// Like [`Self::or_default`], but an old entry is marked only if `change` says that it changed.
    pub fn update(&mut self, key: K, change: impl FnOnce(&mut V) -> bool)
    where
        V: Default,
    {
        let is_new = !self.entries.contains_key(&key);
        if change(self.entries.entry(key.clone()).or_default()) || is_new {
            self.changed.insert(key);
        }
    }

    pub fn take_changes(&mut self, changes: &mut Vec<Change>) {
        let changed = std::mem::take(&mut self.changed);
        changes
            .extend(changed.iter().map(|key| Change::new(self.name, key, self.entries.get(key))));
    }
}

/// Reading marks nothing.
impl<K, V> Deref for Table<K, V> {
    type Target = BTreeMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}
