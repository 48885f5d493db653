//! The clusters that a placement may go to.

use workgen_api::PlacementType;
use workgen_core::{Cluster, selector};

use super::{
    diagnostics::{Diagnostics, Severity},
    repository::{Placement, Repository},
};

pub fn clusters<'a>(
    repository: &'a Repository,
    placement: &Placement,
    diagnostics: &mut Diagnostics,
) -> Vec<&'a Cluster> {
    let (policy, described) = (&placement.spec.policy, &placement.described);
    if policy.placement_type == PlacementType::PickFixed {
        for name in
            policy.cluster_names.iter().filter(|name| repository.clusters.iter().all(|cluster| cluster.name != **name))
        {
            diagnostics.add(
                Severity::Warning,
                format!("{described} names the cluster {name:?}, which matches nothing in the input"),
            );
        }
        return repository.clusters.iter().filter(|cluster| policy.cluster_names.contains(&cluster.name)).collect();
    }
    let affinity = &policy.affinity.cluster_affinity;
    let terms = affinity.required.as_ref().map_or(&[][..], |required| &required.cluster_selector_terms);
    let left_out = [
        (policy.placement_type == PlacementType::PickN, "numberOfClusters"),
        (!affinity.preferred.is_empty(), "preferred affinity"),
        (terms.iter().any(|term| term.property_selector.is_some()), "property selectors"),
        (!policy.topology_spread_constraints.is_empty(), "topology spread"),
        (!repository.taints.is_empty(), "taints and tolerations"),
    ];
    let left_out: Vec<_> = left_out.iter().filter(|(applies, _)| *applies).map(|(_, rule)| *rule).collect();
    if !left_out.is_empty() {
        let (type_, rules) = (policy.placement_type, left_out.join(", "));
        diagnostics.add(
            Severity::Note,
            format!("{described} ({type_:?}) is shown on every eligible cluster; scheduling rules left out: {rules}"),
        );
    }
    let mut is_eligible = |cluster: &Cluster| {
        let mut term_matches = |labels| {
            selector::matches(labels, &cluster.labels).unwrap_or_else(|invalid| {
                diagnostics.add(Severity::Error, format!("{described}, required affinity: {invalid}"));
                false
            })
        };
        terms.is_empty() || terms.iter().any(|term| term.label_selector.as_ref().is_none_or(&mut term_matches))
    };
    let eligible: Vec<_> = repository.clusters.iter().filter(|cluster| is_eligible(cluster)).collect();
    if eligible.is_empty() {
        diagnostics.add(Severity::Warning, format!("{described}: its required affinity matches no cluster"));
    }
    eligible
}
