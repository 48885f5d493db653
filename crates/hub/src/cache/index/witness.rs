//! The newest write that we have heard of. If the hub still has that in its history, it has all that came before.

use workgen_api::{Kind, Metadata};
use workgen_core::{Binding, Key};

use super::Index;

/// A write after which its object existed.
#[derive(Clone, Debug, PartialEq)]
pub struct Witness {
    pub kind: Kind,
    pub key: Key,
    pub version: u64,
    /// A binding whole, and of another object its text up to the spec, which may be large.
    pub summary: String,
}

/// How far the index has come in the hub's history.
#[derive(Clone)]
pub struct Knowledge {
    pub witness: Option<Witness>,
    /// A deletion or a list has told us that something was absent after the witness.
    pub has_newer_absence: bool,
}

impl Witness {
    pub(super) fn new(kind: Kind, key: &Key, version: u64, json: &str) -> Self {
        let spec = if kind.is_binding() {
            None
        } else {
            memchr::memmem::find(json.as_bytes(), br#"},"spec":{"#)
        };
        Self {
            kind,
            key: key.clone(),
            version,
            summary: json[..spec.map_or(json.len(), |at| at + 1)].into(),
        }
    }

    /// `stored` is the object as the hub has it.
    pub fn is_confirmed_by(&self, stored: &str) -> bool {
        let facts = |json: &str| {
            let spec = self
                .kind
                .is_binding()
                .then(|| Binding::decode(json).ok().map(|binding| binding.spec));
            (Metadata::of(json), spec)
        };
        facts(&self.summary) == facts(stored)
    }
}

impl Index {
    /// It scans the index, so it is for the rare times when the hub is in doubt.
    pub fn knowledge(&self) -> Knowledge {
        let witnessed = self.witness.as_ref().map_or(0, |witness| witness.version);
        let has_tombstones = self.tables.iter().any(|table| table.has_tombstones());
        Knowledge {
            witness: self.witness.clone(),
            has_newer_absence: self.newest_version > witnessed || has_tombstones,
        }
    }

    /// The highest resourceVersion that the hub has ever named to us, bookmarks included.
    pub fn highest_version(&self) -> u64 {
        self.tables
            .iter()
            .map(|table| table.watermark())
            .fold(self.newest_version, u64::max)
    }
}
