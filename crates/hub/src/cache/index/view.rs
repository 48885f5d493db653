use std::sync::Arc;

use workgen_api::Kind;
use workgen_core::{Binding, Cluster, Key, ResolvedMode, SnapshotMeta, Work, fingerprint};

use super::{Index, Interest};

/// All that the index holds about one binding, taken at one moment.
#[derive(Default)]
pub struct View {
    pub cluster: Option<Arc<Cluster>>,
    pub snapshots: SnapshotRefs,
    pub works: Vec<Arc<Work>>,
    /// Equal as long as rendering would give the same.
    pub inputs: u64,
    /// The binding's spec was written no later than at this resourceVersion.
    pub spec_version: u64,
    /// What must wake the binding.
    pub interests: Vec<Interest>,
}

/// The snapshots that a binding names. `None` is one that wasn't found.
#[derive(Clone, Default, Hash)]
pub struct SnapshotRefs {
    pub master: Option<Arc<SnapshotMeta>>,
    /// Those that may be the master's parts.
    pub candidates: Vec<Arc<SnapshotMeta>>,
    pub overrides: Vec<Option<Arc<SnapshotMeta>>>,
    /// The hub's envelope override mode, for a binding that lists any override.
    pub hub_mode: Option<ResolvedMode>,
}

impl Index {
    pub fn view(&self, binding: &Binding) -> View {
        let master_key = binding.master_snapshot();
        let mut interests = vec![
            Interest::object(Kind::MemberCluster, &Key::new("", &binding.spec.target_cluster)),
            Interest::object(master_key.snapshot_kind(), &master_key),
        ];
        let mut snapshots =
            SnapshotRefs { master: self.snapshot(master_key.snapshot_kind(), &master_key), ..SnapshotRefs::default() };
        if let Some(id) = snapshots.master.as_ref().and_then(|master| master.revision_in_parts()) {
            interests.push(Interest::revision(&id));
            snapshots.candidates = self.snapshots_of(&id);
        }
        for (kind, key) in binding.override_snapshots() {
            interests.push(Interest::object(kind, &key));
            snapshots.overrides.push(self.snapshot(kind, &key));
        }
        if !snapshots.overrides.is_empty() {
            interests.push(Interest::hub_mode());
            snapshots.hub_mode = self.policy.hub_mode;
        }
        let cluster = self.cluster(&binding.spec.target_cluster);
        let inputs = fingerprint(&(binding.uid(), binding.generation(), binding.placement(), &cluster, &snapshots));
        let spec_version = self.binding(&binding.key).map_or(0, |stored| stored.spec_seen.1);
        let works = self.works_of(&binding.key);
        if self.policy.brings_home_any_of(&works) {
            interests.push(Interest::turn(&binding.placement_key()));
        }
        View { spec_version, cluster, snapshots, works, inputs, interests }
    }
}
