use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use futures::future::try_join_all;
use parking_lot::Mutex;
use serde::Serialize;
use workgen_api::{DecodeError, Kind, keys};
use workgen_core::{
    Binding, Inputs, Key, Plan, Policy, Rendering, SnapshotMeta, Work, audit::Assessment, overrides::Override, plan,
    writers::last_writer,
};

use crate::{
    ApiError, DEFAULT_CACHE_BYTES, Dump, Fence, StartError,
    client::{Api, Selection},
    index::Origin,
    inputs::LoadError,
    metrics::Metrics,
    preflight::Preflight,
    source::{Read, Source},
    state::State,
};

/// A hub, or a dump of one, read once into the controller's own index. It never writes.
pub struct Survey {
    state: State,
    writers: Mutex<BTreeMap<String, LastWriter>>,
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
    pub async fn connect(config: kube::Config, policy: Policy) -> Result<Self, StartError> {
        let url = config.cluster_url.to_string();
        let api = Api::new(config, None, Arc::default()).map_err(StartError::Client)?;
        let api = api.repeating();
        let served = Preflight { api: &api, url: &url }.served_kinds().await?;
        Ok(Self::new(Source::Live { api, served }, policy))
    }

    pub fn of_dump(dump: Dump, policy: Policy) -> Self {
        Self::new(Source::Dump(dump), policy)
    }

    fn new(source: Source, policy: Policy) -> Self {
        let state = State::new(policy, source, DEFAULT_CACHE_BYTES, Arc::new(Metrics::default()));
        Self { state, writers: Mutex::default() }
    }

    /// Reads all, or only what has this placement's name. `progress` gets the count of objects so far.
    pub async fn load(&self, placement: Option<&str>, progress: impl Fn(usize)) -> Result<(), StartError> {
        let count = AtomicUsize::new(0);
        let list = async |kind: Kind| {
            use Kind::*;
            let has_placement =
                !matches!(kind, MemberCluster | ClusterResourceOverrideSnapshot | ResourceOverrideSnapshot);
            let label = placement.filter(|_| has_placement).map(|name| (keys::PLACEMENT, name));
            let mut ingested = Ok(());
            let each = |json: &str| {
                if ingested.is_ok() {
                    ingested = self.state.update(None, |index| index.ingest(kind, json, Origin::Listed));
                }
                if kind.is_binding() {
                    self.note_writer(json);
                }
                progress(count.fetch_add(1, Ordering::Relaxed) + 1);
            };
            let listed = self.state.source.list(Selection { kind, namespace: "", label }, each).await;
            let ingested = ingested.map_err(|error| ApiError::transport(&error));
            listed.and(ingested).map_err(|cause| StartError::List { kind, cause })
        };
        try_join_all(Kind::ALL.map(list)).await.map(drop)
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

    /// `None` for a dump.
    pub async fn fence(&self) -> Option<Fence> {
        let Source::Live { api, .. } = &self.state.source else { return None };
        Some(Fence::read(api).await)
    }

    pub fn policy(&self) -> &Policy {
        &self.state.policy
    }

    /// Placement by placement, so that each snapshot is fetched once.
    pub fn binding_keys(&self) -> Vec<Key> {
        let mut bindings: Vec<_> =
            self.state.read(|index| index.bindings().map(|(key, binding)| (binding.placement, key.clone())).collect());
        bindings.sort_unstable();
        bindings.into_iter().map(|(_, key)| key).collect()
    }

    /// Bindings that are gone, and that Works still name.
    pub fn absent_owners(&self) -> Vec<Key> {
        self.state.read(|index| index.absent_owners().cloned().collect())
    }

    pub fn binding(&self, key: &Key) -> Option<Result<Binding, DecodeError>> {
        self.state.read(|index| index.binding(key).map(|stored| stored.open()))
    }

    /// Known even of a binding that can't be decoded.
    pub fn placement_of(&self, binding: &Key) -> Option<String> {
        self.state.read(|index| index.binding(binding).map(|stored| stored.placement_name()))
    }

    pub fn works_of(&self, binding: &Key) -> Vec<Arc<Work>> {
        self.state.read(|index| index.works_of(binding))
    }

    pub fn cluster(&self, name: &str) -> Option<Arc<workgen_core::Cluster>> {
        self.state.read(|index| index.cluster(name))
    }

    /// A placement's master snapshots, oldest first.
    pub fn masters(&self, placement: &Key) -> Vec<Arc<SnapshotMeta>> {
        self.state.read(|index| index.masters(placement, 0))
    }

    pub fn snapshots(&self, kind: Kind) -> Vec<Arc<SnapshotMeta>> {
        self.state.read(|index| index.snapshots(kind).collect())
    }

    /// `None` if it is gone, or can't be decoded.
    pub async fn override_body(&self, meta: &SnapshotMeta) -> Result<Option<Arc<Override>>, ApiError> {
        match self.state.override_body(meta).await {
            Err(LoadError::Read(error)) => Err(error),
            loaded => Ok(loaded.ok()),
        }
    }

    /// `None` if one of them is missing or can't be used.
    pub async fn inputs(&self, binding: &Binding) -> Result<Option<Inputs>, ApiError> {
        match self.state.inputs(binding, &self.state.read(|index| index.view(binding).snapshots)).await {
            Err(LoadError::Read(error)) => Err(error),
            loaded => Ok(loaded.ok()),
        }
    }

    pub fn plan(&self, binding: &Binding, rendering: &Rendering, policy: &Policy) -> Plan {
        self.state.read(|index| plan(binding, rendering, &index.works_of(&binding.key), index, policy))
    }

    pub async fn assess(&self, binding: &Key) -> Result<Assessment, ApiError> {
        self.state.assess(binding, false).await
    }

    /// Reads a binding and its Works again. The lists of a busy hub are not of one moment.
    pub async fn refresh(&self, binding: &Key, works: impl IntoIterator<Item = Key>) -> Result<(), ApiError> {
        let objects = works.into_iter().map(|key| (Kind::Work, key)).chain([(binding.binding_kind(), binding.clone())]);
        for (kind, key) in objects {
            self.state.reread(None, kind, &key, Read::Whole).await?;
        }
        Ok(())
    }

    /// A Work with its manifests, as JSON.
    pub async fn whole_work(&self, key: &Key) -> Result<Option<String>, ApiError> {
        self.state.source.get(Kind::Work, key, Read::Whole).await
    }
}
