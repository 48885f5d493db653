//! Notices others' changes of what only the leader should write.
//!
//! Each of our updates names the resourceVersion that it follows, and only one write can follow each. So a change is
//! ours if we have sent a write from the version before it, and the server has not refused that.

use std::{collections::HashMap, ops::Range};

use workgen_core::{
    Key,
    writers::{self, ForeignWrite},
};

use super::{Index, Object};

#[derive(Default)]
pub(super) struct SecondWriters {
    /// The resourceVersion at which our term began. `None` unless we lead.
    since: Option<u64>,
    /// By binding. The watch may show a write of ours before its reply does, so these are not yet sure to be others'.
    unreported: HashMap<Key, Vec<Change>>,
    /// The objects that a write of ours may still change, since it got no answer, each with the version that it follows.
    unanswered: HashMap<Key, u64>,
}

struct Change {
    object: Key,
    follows: u64,
    write: ForeignWrite,
}

impl Index {
    pub fn notice_second_writers(&mut self, since: Option<u64>) {
        self.second_writers = SecondWriters {
            since,
            ..SecondWriters::default()
        };
    }

    /// Those since the last call. No write for this binding may be under way.
    pub fn take_second_writers(&mut self, binding: &Key) -> Vec<ForeignWrite> {
        let changes = self
            .second_writers
            .unreported
            .remove(binding)
            .unwrap_or_default();
        changes.into_iter().map(|change| change.write).collect()
    }

    /// An update of ours, from that resourceVersion, has been stored or got no answer.
    pub fn note_own_write(&mut self, binding: &Key, object: &Key, follows: u64, is_answered: bool) {
        if let Some(changes) = self.second_writers.unreported.get_mut(binding) {
            changes.retain(|change| (&change.object, change.follows) != (object, follows));
        }
        if is_answered {
            self.second_writers.unanswered.remove(object);
        } else {
            self.second_writers
                .unanswered
                .insert(object.clone(), follows);
        }
    }

    /// `versions` are the object's before and after the change, and `json` is the object after it.
    pub(super) fn check_writer(
        &mut self,
        key: &Key,
        [old, new]: [&Object; 2],
        versions: Range<u64>,
        json: &str,
    ) {
        let may_be_ours = self.second_writers.unanswered.remove(key) == Some(versions.start);
        if may_be_ours
            || self
                .second_writers
                .since
                .is_none_or(|since| versions.end <= since)
        {
            return;
        }
        let found = match (old, new) {
            (Object::Binding(old), Object::Binding(new))
                if old.uid == new.uid && old.our_status != new.our_status =>
            {
                let (Ok(old), Ok(new)) = (old.open(), new.open()) else {
                    return;
                };
                Some((
                    key,
                    writers::conditions_changed(
                        &old.status().conditions,
                        &new.status().conditions,
                        json,
                    ),
                ))
            }
            (Object::Work(old), Object::Work(new))
                if old.uid == new.uid && old.labels.stamps != new.labels.stamps =>
            {
                let write =
                    writers::stamps_changed(key, &old.labels.stamps, &new.labels.stamps, json);
                new.labels.owner.as_ref().zip(write)
            }
            _ => None,
        };
        if let Some((binding, write)) = found {
            let change = Change {
                object: key.clone(),
                follows: versions.start,
                write,
            };
            self.second_writers
                .unreported
                .entry(binding.clone())
                .or_default()
                .push(change);
        }
    }
}
