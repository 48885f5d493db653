//! A hub, or a dump of one, in the controller's own index.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::future::try_join_all;
use parking_lot::Mutex;
use serde::Serialize;
use workgen_api::{DecodeError, Kind};
use workgen_core::{
    Binding, Inputs, Key, Plan, Policy, Rendering, Revision, SnapshotMeta, audit::Assessment, overrides::Override,
    plan, writers::last_writer,
};
use workgen_hub::{
    ApiError, DEFAULT_CACHE_BYTES, Dump, HubError,
    cache::{
        Cache,
        assess::assess,
        index::Origin,
        inputs::{LoadError, load, override_body},
        source::{Read, Source},
    },
};

use crate::{Reader, Unread};

fn usable<T>(loaded: Result<T, LoadError>) -> Result<Option<T>, ApiError> {
    match loaded {
        Err(LoadError::Read(error)) if error.class() != workgen_hub::client::Class::Forbidden => Err(error),
        loaded => Ok(loaded.ok()),
    }
}

/// A hub, or a dump of one, read once into the controller's own index. It never writes.
pub struct Survey {
    cache: Cache,
    writers: Mutex<BTreeMap<String, LastWriter>>,
    /// By kind, why it was not read, or not all of it.
    pub unread: BTreeMap<&'static str, Unread>,
}

/// A field manager that wrote our conditions last on some bindings.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LastWriter {
    pub manager: String,
    pub bindings: usize,
    pub last_write: String,
}

impl Survey {
    /// `progress` gets the count of objects so far.
    pub async fn of_hub(reader: &Reader, policy: Policy, progress: impl Fn(usize)) -> Result<Self, HubError> {
        let mut survey = Self::new(Source::live(reader.api.clone(), Vec::new()), policy);
        let count = Cell::new(0);
        let list = |kind: Kind| {
            let (survey, count, progress) = (&survey, &count, &progress);
            reader.read(kind.into(), !kind.is_binding() && kind != Kind::Work, move |json| {
                survey.ingest(kind, json);
                progress(count.replace(count.get() + 1));
            })
        };
        try_join_all(Kind::ALL.map(list)).await?;
        survey.unread = reader.unread();
        let is_readable =
            |kind: &&Kind| survey.unread.get(kind.name()).is_none_or(|why| matches!(why, Unread::OnlyIn(_)));
        survey.cache.source.serve_too(&Vec::from_iter(reader.served.iter().filter(is_readable).copied()));
        Ok(survey)
    }

    pub fn of_dump(dump: Dump, unread: BTreeMap<&'static str, Unread>, policy: Policy) -> Self {
        let dump = Arc::new(dump);
        let survey = Self { unread, ..Self::new(Source::Dump(dump.clone()), policy) };
        dump.iter().for_each(|((kind, _), json)| survey.ingest(*kind, json));
        survey
    }

    fn new(source: Source, policy: Policy) -> Self {
        let cache = Cache::new(policy, source, DEFAULT_CACHE_BYTES, Box::new(|_, _| ()));
        Self { cache, writers: Mutex::default(), unread: BTreeMap::new() }
    }

    fn ingest(&self, kind: Kind, json: &str) {
        // Neither a server nor the reader of files gives an object without readable metadata.
        let _ = self.cache.update(None, |index| index.ingest(kind, json, Origin::Listed));
        if kind.is_binding() {
            self.note_writer(json);
        }
    }

    /// Whether the binding's Works and all its inputs could be read.
    pub fn sees_all_of(&self, binding: &Binding) -> bool {
        let inputs = [
            (Kind::Work, Key::new(&binding.member_namespace(), "")),
            (Kind::MemberCluster, Key::new("", "")),
            (binding.key.snapshot_kind(), binding.key.clone()),
        ];
        inputs.into_iter().chain(binding.override_snapshots()).all(|(kind, key)| match self.unread.get(kind.name()) {
            None | Some(Unread::NotServed) => true,
            Some(Unread::Forbidden) => false,
            Some(Unread::OnlyIn(namespace)) => namespace == key.namespace(),
        })
    }

    fn note_writer(&self, binding: &str) {
        let Some((manager, time)) = last_writer(binding) else { return };
        let mut writers = self.writers.lock();
        let writer = writers.entry(manager.clone()).or_insert(LastWriter { manager, ..LastWriter::default() });
        writer.bindings += 1;
        writer.last_write = time.max(std::mem::take(&mut writer.last_write));
    }

    /// The most recent first.
    pub fn last_writers(&self) -> Vec<LastWriter> {
        let mut writers: Vec<_> = self.writers.lock().values().cloned().collect();
        writers.sort_by(|a, b| b.last_write.cmp(&a.last_write));
        writers
    }

    pub fn policy(&self) -> &Policy {
        &self.cache.policy
    }

    /// Placement by placement, so that each snapshot is fetched once.
    pub fn binding_keys(&self) -> Vec<Key> {
        let mut bindings: Vec<_> =
            self.cache.read(|index| index.bindings().map(|(key, binding)| (binding.placement, key.clone())).collect());
        bindings.sort_unstable();
        bindings.into_iter().map(|(_, key)| key).collect()
    }

    /// Bindings that are gone, and that Works still name.
    pub fn absent_owners(&self) -> Vec<Key> {
        self.cache.read(|index| index.absent_owners().cloned().collect())
    }

    pub fn binding(&self, key: &Key) -> Option<Result<Binding, DecodeError>> {
        self.cache.read(|index| index.binding(key).map(|stored| stored.open().map(Arc::unwrap_or_clone)))
    }

    /// Known even of a binding that can't be decoded.
    pub fn placement_of(&self, binding: &Key) -> Option<String> {
        self.cache.read(|index| index.binding(binding).map(|stored| stored.placement_name()))
    }

    pub fn cluster(&self, name: &str) -> Option<Arc<workgen_core::Cluster>> {
        self.cache.read(|index| index.cluster(name))
    }

    /// A placement's master snapshots, oldest first.
    pub fn masters(&self, placement: &Key) -> Vec<Arc<SnapshotMeta>> {
        self.cache.read(|index| index.masters(placement, 0))
    }

    /// The placements that have a revision.
    pub fn placements_with_snapshots(&self) -> BTreeSet<Key> {
        let kinds = [Kind::ClusterResourceSnapshot, Kind::ResourceSnapshot];
        self.cache.read(|index| {
            kinds
                .into_iter()
                .flat_map(|kind| index.snapshots(kind))
                .filter_map(|meta| Some(meta.revision().ok()?.placement))
                .collect()
        })
    }

    /// `None` if it is gone, or can't be decoded.
    pub async fn override_body(&self, key: &Key) -> Result<Option<Arc<Override>>, ApiError> {
        let Some(meta) = self.cache.read(|index| index.snapshot(key.override_kind(), key)) else { return Ok(None) };
        usable(override_body(&self.cache, &meta).await)
    }

    /// A revision without overrides. `None` if it is incomplete, or can't be used.
    pub async fn revision(&self, master: &Key) -> Result<Option<Inputs>, ApiError> {
        let assembled = self.cache.read(|index| {
            let master = index.snapshot(master.snapshot_kind(), master)?;
            Revision::assemble(
                &master,
                &master.revision_in_parts().map(|id| index.snapshots_of(&id)).unwrap_or_default(),
            )
            .ok()
        });
        let Some(revision) = assembled else { return Ok(None) };
        usable(load(&self.cache, revision, Vec::new()).await)
    }

    pub fn plan(&self, binding: &Binding, rendering: &Rendering, policy: &Policy) -> Plan {
        self.cache.read(|index| plan(binding, rendering, &index.works_of(&binding.key), index, policy))
    }

    pub async fn assess(&self, binding: &Key) -> Result<Assessment, ApiError> {
        assess(&self.cache, binding, false).await
    }

    /// Reads a binding and its Works again. The lists of a busy hub are not of one moment.
    pub async fn refresh(&self, binding: &Key, works: impl IntoIterator<Item = Key>) -> Result<(), ApiError> {
        let objects = works.into_iter().map(|key| (Kind::Work, key)).chain([(binding.binding_kind(), binding.clone())]);
        for (kind, key) in objects {
            self.cache.reread(None, kind, &key, Read::Whole).await?;
        }
        Ok(())
    }

    /// A Work with its manifests, as JSON.
    pub async fn whole_work(&self, key: &Key) -> Result<Option<String>, ApiError> {
        self.cache.source.get(Kind::Work, key, Read::Whole).await
    }
}
