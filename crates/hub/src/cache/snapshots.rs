//! Snapshot bodies: fetched on demand, parsed once for all their bindings, and kept within a budget of bytes.

use std::sync::Arc;

use quick_cache::{
    DefaultHashBuilder, OptionsBuilder, Weighter,
    sync::{Cache, DefaultLifecycle},
};
use workgen_api::DecodeError;
use workgen_core::{
    Digest, Manifest, PartBody, PatchCache, PatchKey, SnapshotMeta, overrides::Override,
};

pub const DEFAULT_CACHE_BYTES: u64 = 64 << 20;

#[derive(Clone)]
pub enum Body {
    Part(Arc<PartBody>),
    Override(Arc<Override>),
    /// A part's manifests after overrides.
    Patched(Arc<[Arc<Manifest>]>),
    Undecodable(DecodeError),
}

type Entry = (Body, u64);
/// For a snapshot as it is, the digest of the overrides is the default one.
type Id = PatchKey;

#[derive(Clone)]
struct ByBytes;

impl Weighter<Id, Entry> for ByBytes {
    fn weight(&self, _: &Id, (_, bytes): &Entry) -> u64 {
        *bytes
    }
}

pub struct Snapshots {
    cache: Cache<Id, Entry, ByBytes>,
}

impl Snapshots {
    pub fn new(budget: u64) -> Self {
        // One shard, so that a large part can use the whole budget.
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(4096)
            .weight_capacity(budget)
            .build();
        let cache = match options {
            Ok(options) => Cache::with_options(
                options,
                ByBytes,
                DefaultHashBuilder::default(),
                DefaultLifecycle::default(),
            ),
            Err(_) => Cache::with_weighter(4096, budget, ByBytes),
        };
        Self { cache }
    }

    pub fn clear(&self) {
        self.cache.clear();
    }

    pub fn cached_bytes(&self) -> u64 {
        self.cache.weight()
    }

    /// Bindings that ask at the same time share one fetch.
    pub async fn get_or_fetch<E>(
        &self,
        meta: &SnapshotMeta,
        fetch: impl Future<Output = Result<(Body, usize), E>>,
    ) -> Result<Body, E> {
        let fetch = async { fetch.await.map(|(body, bytes)| (body, bytes as u64 + 256)) };
        Ok(self
            .cache
            .get_or_insert_async(
                &(meta.uid.clone(), meta.generation, Digest::default()),
                fetch,
            )
            .await?
            .0)
    }
}

impl PatchCache for Snapshots {
    fn get(&self, key: &PatchKey) -> Option<Vec<Arc<Manifest>>> {
        if let (Body::Patched(manifests), _) = self.cache.get(key)? {
            Some(manifests.to_vec())
        } else {
            None
        }
    }

    fn put(&self, key: PatchKey, manifests: &[Arc<Manifest>], bytes: usize) {
        self.cache
            .insert(key, (Body::Patched(manifests.into()), bytes as u64));
    }
}
