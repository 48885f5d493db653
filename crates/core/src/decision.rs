//! What happens to a binding. The controller, shadow mode and every command ask this one function.

use std::sync::Arc;

use crate::{
    Binding, Cluster, Disposition, Hub, Notice, NoticeKind, Plan, Policy, Rendering, Work,
    hand_over::without_departures, plan,
};

/// A binding, with what the hub holds for it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub binding: &'a Binding,
    pub cluster: Option<&'a Arc<Cluster>>,
    /// Its own Works, in any member namespace, terminating ones included.
    pub works: &'a [Arc<Work>],
}

#[derive(Clone, Debug)]
pub enum Decision {
    /// It is not bound yet, or is being deleted without our finalizer.
    Ignore,
    /// It is being deleted: these Works go, and then the finalizer.
    CleanUp(Vec<Arc<Work>>),
    ClusterMissing(Notice),
    /// RolloutStarted is not set for its current generation.
    Gated,
    /// It is served. Ask again with its rendering for this cluster.
    NeedsRendering(Arc<Cluster>),
    Serve(Box<Plan>),
}

pub fn decide(
    subject: Subject,
    rendering: Option<&Rendering>,
    hub: &impl Hub,
    policy: &Policy,
) -> Decision {
    let Subject {
        binding,
        cluster,
        works,
    } = subject;
    match (binding.disposition(policy), cluster, rendering) {
        (Disposition::Ignore, ..) => Decision::Ignore,
        (Disposition::CleanUp, ..) => Decision::CleanUp(
            without_departures(works)
                .iter()
                .filter(|work| !work.terminating)
                .cloned()
                .collect(),
        ),
        (_, None, _) => {
            let message = format!(
                "MemberCluster {:?} does not exist, so nothing is written",
                binding.spec.target_cluster
            );
            Decision::ClusterMissing(Notice {
                kind: NoticeKind::MemberClusterNotFound,
                work: None,
                message,
            })
        }
        (Disposition::Gated, ..) => Decision::Gated,
        (Disposition::Serve, Some(cluster), None) => Decision::NeedsRendering(cluster.clone()),
        (Disposition::Serve, _, Some(rendering)) => {
            Decision::Serve(plan(binding, rendering, works, hub, policy).into())
        }
    }
}
