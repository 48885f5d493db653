//! Which Works are on each cluster, whatever their binding.

use std::collections::{BTreeSet, HashMap};

use workgen_core::{Key, Work, fingerprint};

#[derive(Default)]
pub(super) struct WorksByCluster {
    /// By the fingerprint of their namespace, sorted.
    all: HashMap<u64, Vec<Key>>,
    /// Those that record a hand-over. There are few, and most of the time none.
    records: BTreeSet<Key>,
}

impl WorksByCluster {
    /// `old` and `new` are one Work before and after a change.
    pub fn update(&mut self, key: &Key, old: Option<&Work>, new: Option<&Work>) {
        if old.is_some() != new.is_some() {
            let cluster = fingerprint(&key.namespace());
            if super::ingest::set_member(self.all.entry(cluster).or_default(), key, new.is_some()) {
                self.all.remove(&cluster);
            }
        }
        if new.is_some_and(|work| work.hand_over.is_some()) {
            self.records.insert(key.clone());
        } else {
            self.records.remove(key);
        }
    }

    pub fn works_in(&self, namespace: &str) -> impl Iterator<Item = &Key> {
        self.all.get(&fingerprint(&namespace)).into_iter().flatten()
    }

    pub fn records_in<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Key> {
        self.records
            .range(Key::new(namespace, "")..)
            .take_while(move |key| key.namespace() == namespace)
    }
}
