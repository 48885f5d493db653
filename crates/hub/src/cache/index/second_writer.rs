//! Notices others' changes of what only the leader should write.

use std::collections::HashMap;

use workgen_core::{
    Key,
    writers::{self, ForeignWrite},
};

use super::{Index, Object};

#[derive(Default)]
pub(super) struct SecondWriters {
    /// The resourceVersion at which our term began. `None` unless we lead.
    since: Option<u64>,
    unreported: HashMap<Key, Vec<ForeignWrite>>,
}

impl Index {
    pub fn notice_second_writers(&mut self, since: Option<u64>) {
        self.second_writers = SecondWriters { since, unreported: HashMap::new() };
    }

    /// Those since the last call.
    pub fn take_second_writers(&mut self, binding: &Key) -> Vec<ForeignWrite> {
        self.second_writers.unreported.remove(binding).unwrap_or_default()
    }

    pub(super) fn check_writer(&mut self, key: &Key, old: &Object, new: &Object, version: u64, json: &str) {
        if self.second_writers.since.is_none_or(|since| version <= since) {
            return;
        }
        let found = match (old, new) {
            (Object::Binding(old), Object::Binding(new)) if old.uid == new.uid && old.our_status != new.our_status => {
                let (Ok(old), Ok(new)) = (old.open(), new.open()) else { return };
                Some(key).zip(writers::conditions_changed(&old.status().conditions, &new.status().conditions, json))
            }
            (Object::Work(old), Object::Work(new)) if old.uid == new.uid && old.labels.stamps != new.labels.stamps => {
                new.labels.owner.as_ref().zip(writers::stamps_changed(
                    key,
                    &old.labels.stamps,
                    &new.labels.stamps,
                    json,
                ))
            }
            _ => None,
        };
        if let Some((binding, write)) = found {
            self.second_writers.unreported.entry(binding.clone()).or_default().push(write);
        }
    }
}
