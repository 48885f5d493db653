//! The clusters that a placement may go to.

use serde_json::Value;
use workgen_api::PlacementType;
use workgen_core::Cluster;

use super::diagnostics::{Diagnostics, Severity};
use super::repository::{Placement, Repository};
use crate::kubefleet::scheduling::{Affinity, affinity, required_terms};
use crate::words::text::count;

/// What is known of the scheduler's choice.
#[derive(Clone, Default)]
pub struct Schedule {
    /// All of the policy that makes the scheduler choose anew when it changes, which the number of clusters doesn't.
    pub policy: Value,
    /// PickN's number.
    pub wanted: Option<usize>,
    /// How many clusters the placement is shown on.
    pub clusters: usize,
    /// Only some of those get it.
    pub is_open: bool,
    /// It depends on scores or properties, so a cluster that matches the labels may still lose it to a new policy.
    pub may_move: bool,
}

impl Schedule {
    pub fn new(placement: &Placement, clusters: usize) -> Self {
        let policy = &placement.spec.policy;
        let wanted = policy
            .number_of_clusters
            .filter(|_| policy.placement_type == PlacementType::PickN);
        let is_open = wanted.is_some_and(|wanted| wanted < clusters);
        let may_move = is_open && has_scores(placement) || selects_by_property(placement);
        Self {
            policy: choosing_part(placement),
            wanted,
            clusters,
            is_open,
            may_move,
        }
    }
}

pub fn choosing_part(placement: &Placement) -> Value {
    let mut policy = placement.written["policy"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    policy.retain(|name, _| !["numberOfClusters", "placementType"].contains(&name.as_str()));
    policy.into()
}

pub fn has_scores(placement: &Placement) -> bool {
    let policy = &placement.spec.policy;
    !policy.affinity.cluster_affinity.preferred.is_empty()
        || !policy.topology_spread_constraints.is_empty()
}

pub fn selects_by_property(placement: &Placement) -> bool {
    required_terms(&placement.spec.policy)
        .iter()
        .any(|term| term.property_selector.is_some())
}

/// By names or labels alone.
pub fn eligible<'a>(
    repository: &'a Repository,
    placement: &Placement,
    diagnostics: &mut Diagnostics,
) -> Vec<&'a Cluster> {
    let (policy, described) = (&placement.spec.policy, &placement.described);
    if policy.placement_type == PlacementType::PickFixed {
        for name in policy.cluster_names.iter().filter(|name| {
            repository
                .clusters
                .iter()
                .all(|cluster| cluster.name != **name)
        }) {
            diagnostics.add(
                Severity::Warning,
                format!(
                    "{described} names the cluster {name:?}, which matches nothing in the input"
                ),
            );
        }
        return repository
            .clusters
            .iter()
            .filter(|cluster| policy.cluster_names.contains(&cluster.name))
            .collect();
    }
    let mut is_eligible = |cluster: &Cluster| match affinity(policy, &cluster.labels) {
        Ok(affinity) => affinity > Affinity::Unmet,
        Err(invalid) => {
            diagnostics.add(
                Severity::Error,
                format!("{described}, required affinity: {invalid}"),
            );
            false
        }
    };
    let eligible: Vec<_> = repository
        .clusters
        .iter()
        .filter(|cluster| is_eligible(cluster))
        .collect();
    if eligible.is_empty() {
        diagnostics.add(
            Severity::Warning,
            format!("{described}: its required affinity matches no cluster"),
        );
    } else if let Some(wanted) = policy
        .number_of_clusters
        .filter(|wanted| *wanted > eligible.len())
    {
        let text = format!(
            "{described} wants {}, and only {} can have it. The missing ones count as unavailable, which can block \
             every rollout",
            count(wanted, "cluster"),
            eligible.len()
        );
        diagnostics.add(Severity::Warning, text);
    }
    eligible
}

/// Without a hub, that is every eligible cluster.
pub fn offline<'a>(
    repository: &'a Repository,
    placement: &Placement,
    diagnostics: &mut Diagnostics,
) -> (Vec<&'a Cluster>, Schedule) {
    let (policy, mut clusters) = (
        &placement.spec.policy,
        eligible(repository, placement, diagnostics),
    );
    let type_ = policy.placement_type;
    if type_ == PlacementType::PickN && policy.number_of_clusters == Some(0) {
        clusters.clear();
    }
    let schedule = Schedule::new(placement, clusters.len());
    let left_out = [
        (schedule.is_open, "numberOfClusters"),
        (
            !policy.affinity.cluster_affinity.preferred.is_empty(),
            "preferred affinity",
        ),
        (selects_by_property(placement), "property selectors"),
        (
            !policy.topology_spread_constraints.is_empty(),
            "topology spread",
        ),
        (!repository.taints.is_empty(), "taints and tolerations"),
    ];
    let left_out: Vec<_> = left_out
        .iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, rule)| *rule)
        .collect();
    if !left_out.is_empty() && type_ != PlacementType::PickFixed {
        let (described, rules) = (&placement.described, left_out.join(", "));
        diagnostics.add(
            Severity::Note,
            format!("{described} ({type_:?}) is shown on every eligible cluster; scheduling rules left out: {rules}"),
        );
    }
    (clusters, schedule)
}
