use std::sync::Arc;

use workgen_api::Kind;
use workgen_core::{
    Binding, Cluster, Hub, Key, PlacementLife, ResolvedMode, SnapshotMeta, Work, fingerprint,
};

use super::{Index, Interest};

/// All that the index holds about one binding, taken at one moment.
#[derive(Default)]
pub struct View {
    pub cluster: Option<Arc<Cluster>>,
    pub placement: Option<PlacementLife>,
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
            Interest::object(
                Kind::MemberCluster,
                &Key::new("", &binding.spec.target_cluster),
            ),
            Interest::object(master_key.snapshot_kind(), &master_key),
        ];
        let mut snapshots = SnapshotRefs {
            master: self.snapshot(master_key.snapshot_kind(), &master_key),
            ..SnapshotRefs::default()
        };
        if let Some(id) = snapshots
            .master
            .as_ref()
            .and_then(|master| master.revision_in_parts())
        {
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
        let works = self.works_of(&binding.key);
        // A Work on a cluster that the binding has left waits for a hold there.
        let left = works
            .iter()
            .filter(|work| work.cluster() != binding.spec.target_cluster);
        interests.extend(left.clone().map(|work| in_cluster_of(work)));
        let holds: Vec<_> = left.filter_map(|work| self.hold(work.cluster())).collect();
        let inputs = fingerprint(&(
            binding.uid(),
            binding.generation(),
            binding.placement(),
            &cluster,
            &snapshots,
            holds,
        ));
        let spec_version = self
            .binding(&binding.key)
            .map_or(0, |stored| stored.spec_seen.1);
        if self.policy.brings_home_any_of(&works) {
            interests.push(Interest::turn(&binding.placement_key()));
        }
        let placement = self.placement(&binding.placement_key());
        View {
            spec_version,
            cluster,
            placement,
            snapshots,
            works,
            inputs,
            interests,
        }
    }

    /// For a binding that is gone or can't be decoded. Its Works that are leaving go on.
    pub fn view_of_works(&self, owner: &Key) -> View {
        let works = self.works_of(owner);
        View {
            interests: works.iter().map(|work| in_cluster_of(work)).collect(),
            works,
            ..View::default()
        }
    }
}

fn in_cluster_of(work: &Work) -> Interest {
    Interest::object(Kind::MemberCluster, &Key::new("", work.cluster()))
}
