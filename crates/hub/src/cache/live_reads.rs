//! The last live read of each input, which bindings share.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::time::Instant;
use workgen_api::Kind;
use workgen_core::Key;

type Shared = Arc<tokio::sync::Mutex<LiveRead>>;

#[derive(Default)]
pub struct LiveReads(Mutex<HashMap<(Kind, Key), Shared>>);

/// The last live read of one input.
#[derive(Default)]
pub(super) struct LiveRead {
    /// It began after all that has this resourceVersion or a lower one was written.
    pub covers: u64,
    /// When it ended, and for which binding it was made.
    pub made: Option<(Instant, Key)>,
}

impl LiveReads {
    pub(super) fn of(&self, kind: Kind, key: &Key) -> Shared {
        self.0
            .lock()
            .entry((kind, key.clone()))
            .or_default()
            .clone()
    }

    /// Whether a finished read began after this resourceVersion was written.
    pub(super) fn covers(&self, kind: Kind, key: &Key, version: u64) -> bool {
        self.0
            .lock()
            .get(&(kind, key.clone()))
            .is_some_and(|read| read.try_lock().is_ok_and(|read| read.covers >= version))
    }

    /// Takes note of a read that was made for another purpose.
    pub fn note(&self, kind: Kind, key: &Key, covers: u64) {
        if let Ok(mut read) = self.of(kind, key).try_lock() {
            read.covers = read.covers.max(covers);
        }
    }

    /// Forgets the reads that the watches have caught up with.
    pub fn prune(&self, watermark: impl Fn(Kind) -> u64) {
        self.0.lock().retain(|(kind, _), read| {
            read.try_lock().map_or(1, |read| read.covers) > watermark(*kind)
        });
    }
}
