//! What can be told of the scheduler's choice without running it.

use workgen_api::{ClusterSelectorTerm, Labels, PlacementPolicy, PlacementType};
use workgen_core::selector::{InvalidSelector, matches};

/// How a cluster meets a policy's required affinity, from the worst to the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Affinity {
    Unmet,
    /// Its labels fit, and the rest depends on its properties.
    UpToProperties,
    Met,
}

/// How many clusters a policy asks for, unless that is all that match.
pub fn target(policy: &PlacementPolicy) -> Option<usize> {
    match policy.placement_type {
        PlacementType::PickN => policy.number_of_clusters,
        PlacementType::PickFixed => Some(policy.cluster_names.len()),
        PlacementType::PickAll => None,
    }
}

pub fn required_terms(policy: &PlacementPolicy) -> &[ClusterSelectorTerm] {
    let required = policy.affinity.cluster_affinity.required.as_ref();
    required.map_or(&[], |required| &required.cluster_selector_terms)
}

/// A cluster needs to meet only one of the terms.
pub fn affinity(policy: &PlacementPolicy, labels: &Labels) -> Result<Affinity, InvalidSelector> {
    let terms = required_terms(policy);
    let mut best = if terms.is_empty() {
        Affinity::Met
    } else {
        Affinity::Unmet
    };
    for term in terms {
        let labels_fit = match &term.label_selector {
            Some(selector) => matches(selector, labels)?,
            None => true,
        };
        match (labels_fit, &term.property_selector) {
            (true, None) => return Ok(Affinity::Met),
            (true, Some(_)) => best = Affinity::UpToProperties,
            (false, _) => {}
        }
    }
    Ok(best)
}
