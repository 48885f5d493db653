//! How full a Work is, and how full it may get.

use crate::{Manifest, Policy};

/// KubeFleet's own limit for the manifests of one part.
const PART_BYTES: usize = 800 << 10;
/// What a member's report on one object adds to its Work.
const STATUS_BYTES: usize = 700;
/// A Work with its status must stay this far below the size limit.
const MARGIN_BYTES: usize = 100_000;

/// Some manifests, by their size and number.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Load {
    pub bytes: usize,
    pub count: usize,
}

impl Load {
    pub fn of<'a>(manifests: impl IntoIterator<Item = &'a Manifest>) -> Self {
        manifests.into_iter().fold(Self::default(), Self::with)
    }

    pub fn with(self, manifest: &Manifest) -> Self {
        Self {
            bytes: self.bytes + manifest.json().len(),
            count: self.count + 1,
        }
    }

    pub fn without(self, manifest: &Manifest) -> Self {
        Self {
            bytes: self.bytes - manifest.json().len(),
            count: self.count - 1,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes + other.bytes,
            count: self.count + other.count,
        }
    }

    pub fn bytes_with_status(self) -> usize {
        self.bytes + self.count * STATUS_BYTES
    }
}

/// The limits of one Work. Whatever KubeFleet's generator would put into it is within both, and a Work that does not grow
/// is never overfull.
#[derive(Clone, Copy)]
pub(crate) struct Capacity {
    /// Up to this many bytes of manifests, it takes new objects.
    bytes_for_new_objects: usize,
    /// Beyond this, it must give objects up.
    bytes_with_status: usize,
}

impl Capacity {
    pub fn new(rendered: Load, stored: Load, policy: &Policy) -> Self {
        let limit = policy.max_work_bytes - MARGIN_BYTES.min(policy.max_work_bytes / 2);
        Self {
            bytes_for_new_objects: PART_BYTES.max(rendered.bytes),
            bytes_with_status: limit
                .max(rendered.bytes_with_status())
                .max(stored.bytes_with_status()),
        }
    }

    pub fn is_exceeded_by(self, load: Load) -> bool {
        load.bytes_with_status() > self.bytes_with_status
    }

    pub fn has_room_for(self, load: Load) -> bool {
        load.bytes <= self.bytes_for_new_objects && !self.is_exceeded_by(load)
    }
}
