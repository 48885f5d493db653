//! What we know of the hub. Synchronous, and no change costs a scan.

mod clusters;
mod ingest;
mod interests;
mod placements;
mod second_writer;
mod stored;
mod table;
mod turns;
mod view;
mod witness;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use workgen_api::Kind;
use workgen_core::{
    Binding, Cluster, Hub, Key, Policy, ResolvedMode, RevisionId, SnapshotMeta, Work,
};

use self::{
    clusters::WorksByCluster, interests::Interests, placements::Placements,
    second_writer::SecondWriters, stored::OpenBindings, table::Table, turns::Turns,
};
pub use self::{
    ingest::Head,
    interests::Interest,
    placements::PlacementState,
    stored::StoredBinding,
    table::{Origin, Version},
    view::{SnapshotRefs, View},
    witness::{Knowledge, Witness},
};

#[derive(Clone)]
enum Object {
    Binding(Arc<StoredBinding>),
    Work(Arc<Work>),
    Cluster(Arc<Cluster>),
    Snapshot(Arc<SnapshotMeta>),
}

impl Object {
    fn as_work(&self) -> Option<&Work> {
        if let Self::Work(work) = self {
            Some(work)
        } else {
            None
        }
    }
}

pub struct Index {
    policy: Policy,
    tables: [Table<Object>; Kind::GENERATORS.len()],
    works_by_owner: HashMap<Key, Vec<Key>>,
    works_by_cluster: WorksByCluster,
    placements: Placements,
    snapshots_by_revision: BTreeMap<RevisionId, Vec<Key>>,
    interests: Interests,
    turns: Turns,
    open_bindings: OpenBindings,
    /// The highest resourceVersion of any object or list that we have heard of.
    pub newest_version: u64,
    witness: Option<Witness>,
    second_writers: SecondWriters,
    /// Bindings that the changes so far concern.
    woken: Vec<Key>,
}

impl Index {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            tables: Default::default(),
            works_by_owner: HashMap::new(),
            works_by_cluster: WorksByCluster::default(),
            placements: Placements::default(),
            snapshots_by_revision: BTreeMap::new(),
            interests: Interests::default(),
            turns: Turns::default(),
            open_bindings: OpenBindings::default(),
            second_writers: SecondWriters::default(),
            newest_version: 0,
            witness: None,
            woken: Vec::new(),
        }
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Says whether it is news.
    pub fn set_hub_mode(&mut self, mode: ResolvedMode) -> bool {
        let is_news = self.policy.hub_mode.replace(mode) != Some(mode);
        if is_news {
            self.wake(Interest::hub_mode());
        }
        is_news
    }

    fn table(&self, kind: Kind) -> &Table<Object> {
        &self.tables[kind as usize]
    }

    pub fn watermark(&self, kind: Kind) -> u64 {
        self.table(kind).watermark()
    }

    pub fn version_of(&self, kind: Kind, key: &Key) -> Option<Version> {
        self.table(kind).version(key)
    }

    /// Lets each watch resume from no later than this.
    pub fn rewind(&mut self, version: u64) {
        self.tables
            .iter_mut()
            .for_each(|table| table.rewind(version));
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.table(kind).iter().count()
    }

    pub fn take_woken(&mut self) -> Vec<Key> {
        std::mem::take(&mut self.woken)
    }

    pub fn set_interests(&mut self, binding: &Key, interests: &[Interest]) {
        self.interests.set(binding, interests);
    }

    pub fn binding(&self, key: &Key) -> Option<&Arc<StoredBinding>> {
        match self.table(key.binding_kind()).get(key)? {
            Object::Binding(binding) => Some(binding),
            _ => None,
        }
    }

    /// What stands for a binding's placement. Those that are gone share one.
    pub fn placement_of(&self, binding: &Key) -> u64 {
        self.binding(binding).map_or(0, |binding| binding.placement)
    }

    pub fn bindings(&self) -> impl Iterator<Item = (&Key, &Arc<StoredBinding>)> {
        let objects = self
            .table(Kind::ClusterResourceBinding)
            .iter()
            .chain(self.table(Kind::ResourceBinding).iter());
        objects.filter_map(|(key, object)| {
            if let Object::Binding(binding) = object {
                Some((key, binding))
            } else {
                None
            }
        })
    }

    /// Bindings that Works name as their owner, and that don't exist.
    pub fn absent_owners(&self) -> impl Iterator<Item = &Key> {
        self.works_by_owner
            .keys()
            .filter(|owner| !self.has_binding(owner))
    }

    pub fn live_works(&self) -> impl Iterator<Item = &Work> {
        self.table(Kind::Work)
            .iter()
            .filter_map(|(_, object)| match object {
                Object::Work(work) if !work.terminating => Some(&**work),
                _ => None,
            })
    }

    /// Sorted by key.
    pub fn works_of(&self, owner: &Key) -> Vec<Arc<Work>> {
        self.works_by_owner
            .get(owner)
            .into_iter()
            .flatten()
            .filter_map(|key| self.work(key))
            .collect()
    }

    pub fn cluster(&self, name: &str) -> Option<Arc<Cluster>> {
        match self.table(Kind::MemberCluster).get(&Key::new("", name))? {
            Object::Cluster(cluster) => Some(cluster.clone()),
            _ => None,
        }
    }

    pub fn count_held_clusters(&self) -> usize {
        let is_held =
            |object: &Object| matches!(object, Object::Cluster(cluster) if cluster.hold.is_some());
        self.table(Kind::MemberCluster)
            .iter()
            .filter(|(_, object)| is_held(object))
            .count()
    }

    pub fn snapshot(&self, kind: Kind, key: &Key) -> Option<Arc<SnapshotMeta>> {
        match self.table(kind).get(key)? {
            Object::Snapshot(meta) => Some(meta.clone()),
            _ => None,
        }
    }

    pub fn snapshots(&self, kind: Kind) -> impl Iterator<Item = Arc<SnapshotMeta>> {
        self.table(kind)
            .iter()
            .filter_map(move |(key, _)| self.snapshot(kind, key))
    }

    pub fn snapshots_of(&self, id: &RevisionId) -> Vec<Arc<SnapshotMeta>> {
        let keys = self.snapshots_by_revision.get(id).into_iter().flatten();
        keys.filter_map(|key| self.snapshot(key.snapshot_kind(), key))
            .collect()
    }

    /// The master snapshots of a placement from an index on, oldest first.
    pub fn masters(&self, placement: &Key, from: i64) -> Vec<Arc<SnapshotMeta>> {
        let at = |index| RevisionId {
            placement: placement.clone(),
            index,
        };
        let snapshots = self
            .snapshots_by_revision
            .range(at(from)..=at(i64::MAX))
            .flat_map(|(id, _)| self.snapshots_of(id));
        snapshots.filter(|meta| meta.part_count().is_ok()).collect()
    }
}

impl Hub for Index {
    fn work(&self, key: &Key) -> Option<Arc<Work>> {
        match self.table(Kind::Work).get(key)? {
            Object::Work(work) => Some(work.clone()),
            _ => None,
        }
    }

    fn has_binding(&self, key: &Key) -> bool {
        self.binding(key).is_some()
    }

    fn binding(&self, key: &Key) -> Option<Arc<Binding>> {
        Self::binding(self, key)?.open().ok()
    }

    fn works_in(&self, namespace: &str) -> Vec<Arc<Work>> {
        self.works_by_cluster
            .works_in(namespace)
            .filter_map(|key| self.work(key))
            .collect()
    }

    fn records_in(&self, namespace: &str) -> Vec<Arc<Work>> {
        self.works_by_cluster
            .records_in(namespace)
            .filter_map(|key| self.work(key))
            .collect()
    }

    fn hold(&self, cluster: &str) -> Option<String> {
        self.cluster(cluster)?.hold.clone()
    }

    fn turn_holder(&self, binding: &Binding) -> Option<Key> {
        self.other_turn_holder(binding)
    }
}
