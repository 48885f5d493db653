//! The objects of one kind, fed by a watch and by the replies to our own requests, and never going back in time.

use std::collections::HashMap;

use workgen_core::Key;

/// How word of an object reached us.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Listed,
    Watched,
    /// The reply to a live read, which may be ahead of the watch or behind it.
    Direct,
    /// The same for a write of ours.
    Written,
    /// What we sent, with the metadata that the reply had. The watch may still correct it, at the same resourceVersion.
    Inferred,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    pub uid: u64,
    pub resource_version: u64,
}

struct Slot<T> {
    version: Version,
    /// The list during or after which we last heard of it.
    epoch: u32,
    listed: bool,
    is_inferred: bool,
    /// `None` for an object that we know to be gone before the watch has said so.
    object: Option<T>,
}

pub struct Table<T> {
    slots: HashMap<Key, Slot<T>>,
    epoch: u32,
    /// The watch has delivered everything up to this resourceVersion.
    watermark: u64,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self {
            slots: HashMap::new(),
            epoch: 0,
            watermark: 0,
        }
    }
}

impl<T> Table<T> {
    pub fn get(&self, key: &Key) -> Option<&T> {
        self.slots.get(key)?.object.as_ref()
    }

    pub fn version(&self, key: &Key) -> Option<Version> {
        self.slots
            .get(key)
            .filter(|slot| slot.object.is_some())
            .map(|slot| slot.version)
    }

    pub fn get_mut(&mut self, key: &Key) -> Option<&mut T> {
        self.slots.get_mut(key)?.object.as_mut()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &T)> {
        self.slots
            .iter()
            .filter_map(|(key, slot)| Some((key, slot.object.as_ref()?)))
    }

    pub fn has_tombstones(&self) -> bool {
        self.slots.values().any(|slot| slot.object.is_none())
    }

    pub fn watermark(&self) -> u64 {
        self.watermark
    }

    pub fn advance(&mut self, resource_version: u64) {
        self.watermark = self.watermark.max(resource_version);
    }

    pub fn rewind(&mut self, resource_version: u64) {
        self.watermark = self.watermark.min(resource_version);
    }

    /// Takes note of a version, and says whether it is news that [`Self::put`] should store.
    pub fn admit(&mut self, key: &Key, version: Version, origin: Origin) -> bool {
        match origin {
            Origin::Watched => self.advance(version.resource_version),
            Origin::Direct | Origin::Written | Origin::Inferred
                if version.resource_version <= self.watermark =>
            {
                return false;
            }
            _ => {}
        }
        let Some(slot) = self.slots.get_mut(key) else {
            return true;
        };
        let known_gone = slot.object.is_none() && slot.version.uid == version.uid;
        let is_newer = version.resource_version > slot.version.resource_version && !known_gone;
        let corrects = slot.is_inferred
            && slot.version == version
            && origin != Origin::Inferred
            && !known_gone;
        let is_newer = is_newer || corrects;
        if origin != Origin::Listed {
            return is_newer;
        }
        // A list outranks all that we heard before it began, even higher versions: etcd may have been restored.
        let predates_list = slot.epoch != self.epoch;
        (slot.epoch, slot.listed) = (self.epoch, true);
        is_newer || predates_list && (slot.version != version || known_gone)
    }

    /// Returns what was there.
    pub fn put(&mut self, key: Key, version: Version, origin: Origin, object: T) -> Option<T> {
        let slot = Slot {
            version,
            epoch: self.epoch,
            listed: origin == Origin::Listed,
            is_inferred: origin == Origin::Inferred,
            object: Some(object),
        };
        self.slots.insert(key, slot)?.object
    }

    /// The watch reports a deletion.
    pub fn remove(&mut self, key: &Key, resource_version: u64) -> Option<T> {
        self.advance(resource_version);
        self.slots
            .get(key)
            .filter(|slot| slot.version.resource_version <= resource_version)?;
        self.slots.remove(key)?.object
    }

    /// A reply proves that the object of this UID is gone.
    pub fn tombstone(&mut self, key: &Key, uid: u64) -> Option<T> {
        let slot = self
            .slots
            .get_mut(key)
            .filter(|slot| slot.version.uid == uid)?;
        (slot.listed, slot.epoch) = (slot.listed && slot.epoch == self.epoch, self.epoch);
        slot.object.take()
    }

    pub fn begin_list(&mut self) {
        self.epoch = self.epoch.wrapping_add(1);
    }

    /// Returns what was deleted while we weren't watching.
    pub fn finish_list(&mut self, resource_version: u64) -> Vec<(Key, T)> {
        self.watermark = resource_version;
        let stays = |slot: &Slot<T>| {
            slot.epoch == self.epoch
                && (slot.listed || slot.version.resource_version > resource_version)
        };
        let gone = self.slots.extract_if(|_, slot| !stays(slot));
        gone.filter_map(|(key, slot)| Some((key, slot.object?)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{Origin::*, *};

    fn key() -> Key {
        Key::new("", "a")
    }

    fn hear(
        table: &mut Table<u64>,
        origin: Origin,
        uid: u64,
        resource_version: u64,
    ) -> Option<u64> {
        let version = Version {
            uid,
            resource_version,
        };
        if table.admit(&key(), version, origin) {
            table.put(key(), version, origin, resource_version);
        }
        table.get(&key()).copied()
    }

    #[test]
    fn a_late_watch_never_undoes_our_write() {
        let mut table = Table::default();
        assert_eq!(hear(&mut table, Direct, 1, 9), Some(9));
        assert_eq!(hear(&mut table, Watched, 1, 5), Some(9));
        assert_eq!(
            table.remove(&key(), 7),
            None,
            "that was an earlier object of this name"
        );
        assert_eq!(hear(&mut table, Watched, 1, 10), Some(10));
    }

    #[test]
    fn the_watch_corrects_what_was_inferred_from_a_reply_once() {
        let (mut table, version) = (
            Table::default(),
            Version {
                uid: 1,
                resource_version: 9,
            },
        );
        hear(&mut table, Inferred, 1, 9);
        assert!(!table.admit(&key(), version, Inferred) && table.admit(&key(), version, Watched));
        table.put(key(), version, Watched, 9);
        assert!(!table.admit(&key(), version, Watched));
    }

    #[test]
    fn a_late_reply_never_revives_an_object() {
        let mut table = Table::default();
        hear(&mut table, Watched, 1, 5);
        table.remove(&key(), 6);
        assert_eq!(hear(&mut table, Direct, 1, 5), None);
    }

    #[test]
    fn a_tombstoned_object_stays_gone_but_its_name_can_return() {
        let mut table = Table::default();
        hear(&mut table, Direct, 1, 5);
        assert_eq!(table.tombstone(&key(), 1), Some(5));
        assert_eq!(hear(&mut table, Watched, 1, 6), None);
        assert_eq!(hear(&mut table, Watched, 2, 8), Some(8));
        assert_eq!(table.tombstone(&key(), 1), None);
    }

    #[test]
    fn a_list_drops_what_it_lacks_unless_we_wrote_it_since() {
        let mut table = Table::default();
        hear(&mut table, Watched, 1, 5);
        table.begin_list();
        assert_eq!(table.finish_list(10), [(key(), 5)]);

        table.begin_list();
        hear(&mut table, Direct, 2, 21);
        assert_eq!(table.finish_list(20), []);

        table.begin_list();
        hear(&mut table, Direct, 2, 31);
        assert_eq!(hear(&mut table, Listed, 2, 21), Some(31));
    }

    #[test]
    fn a_list_after_a_restore_of_etcd_wins() {
        let mut table = Table::default();
        hear(&mut table, Watched, 1, 500);
        table.begin_list();
        assert_eq!(hear(&mut table, Listed, 1, 40), Some(40));
        table.finish_list(50);
        assert_eq!(hear(&mut table, Direct, 1, 51), Some(51));
    }
}
