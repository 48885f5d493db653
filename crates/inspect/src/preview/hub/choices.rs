//! The clusters that the scheduler has chosen, and what a change makes of that choice.

use std::collections::HashMap;

use serde_json::Value;
use workgen_api::PlacementType;
use workgen_core::{Cluster, Key, json::text_at};

use crate::{
    preview::{
        Repository,
        admission::tolerations,
        diagnostics::{Diagnostics, Severity},
        repository::Placement,
        scheduling::{self, Schedule, choosing_part, has_scores, selects_by_property},
    },
    words::text::count,
};

/// A binding that stands. The fields are in the order in which the scheduler gives clusters up.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Choice {
    is_bound: bool,
    /// For topology spread, then for affinity.
    scores: Option<[i64; 2]>,
    pub cluster: String,
    pub binding: Key,
}

impl Choice {
    pub fn of(binding: &Value) -> Option<Self> {
        let (spec, metadata) = (&binding["spec"], &binding["metadata"]);
        let score = |name: &str| spec["clusterDecision"]["clusterScore"][name].as_i64();
        (spec["state"] != "Unscheduled" && metadata["deletionTimestamp"].is_null()).then(|| Self {
            is_bound: spec["state"] == "Bound",
            scores: score("priorityScore")
                .zip(score("affinityScore"))
                .map(Into::into),
            cluster: text_at(spec, "/targetCluster").into(),
            binding: Key::new(text_at(metadata, "/namespace"), text_at(metadata, "/name")),
        })
    }
}

pub struct Choices<'a> {
    /// The hub as it is.
    pub base: &'a Repository,
    /// A placement is missing if its bindings can't be read.
    pub by_placement: &'a HashMap<Key, Vec<Choice>>,
}

fn eligible<'a>(
    repository: &'a Repository,
    placement: &Placement,
    diagnostics: &mut Diagnostics,
) -> Vec<&'a Cluster> {
    let (mut clusters, tolerations) = (
        scheduling::eligible(repository, placement, diagnostics),
        tolerations(&placement.written["policy"]),
    );
    if placement.spec.policy.placement_type != PlacementType::PickFixed {
        clusters.retain(|cluster| {
            let mut taints = repository.taints.get(&cluster.name).into_iter().flatten();
            taints.all(|taint| {
                tolerations
                    .iter()
                    .any(|toleration| toleration.tolerates(taint))
            })
        });
    }
    clusters
}

fn has(clusters: &[&Cluster], cluster: &Cluster) -> bool {
    clusters.iter().any(|other| other.name == cluster.name)
}

impl Choices<'_> {
    pub(in crate::preview) fn clusters<'a>(
        &self,
        repository: &'a Repository,
        placement: &Placement,
        diagnostics: &mut Diagnostics,
    ) -> Option<(Vec<&'a Cluster>, Schedule)> {
        let mut standing = Vec::from_iter(self.by_placement.get(&placement.key)?);
        standing.sort();
        let in_fleet = |choice: &&Choice| {
            repository
                .clusters
                .iter()
                .find(|cluster| cluster.name == choice.cluster)
        };
        let mut kept: Vec<_> = standing.iter().filter_map(in_fleet).collect();
        let eligible_now = eligible(repository, placement, diagnostics);
        let mut candidates: Vec<_> = eligible_now
            .iter()
            .copied()
            .filter(|cluster| !has(&kept, cluster))
            .collect();
        let wanted = Schedule::new(placement, 0).wanted;
        let earlier = self
            .base
            .placements
            .iter()
            .find(|earlier| earlier.key == placement.key);
        match earlier.filter(|earlier| choosing_part(earlier) == choosing_part(placement)) {
            None => kept.retain(|cluster| has(&eligible_now, cluster)),
            Some(earlier) => {
                let eligible_before = eligible(self.base, earlier, &mut Diagnostics::default());
                // The scheduler has had its reasons to pass over a cluster, and they hold unless it needs more now.
                if wanted <= earlier.spec.policy.number_of_clusters && kept.len() == standing.len()
                {
                    candidates.retain(|cluster| !has(&eligible_before, cluster));
                }
                for cluster in kept.iter().filter(|cluster| {
                    has(&eligible_before, cluster) && !has(&eligible_now, cluster)
                }) {
                    let text = format!(
                        "a cluster no longer matches {}. It loses it at the next change of the policy",
                        placement.key
                    );
                    diagnostics.add_on(&cluster.name, Severity::Warning, text);
                }
            }
        }
        let may_move = selects_by_property(placement)
            || has_scores(placement) && wanted < Some(eligible_now.len());
        if let Some(wanted) = wanted {
            kept.drain(..kept.len().saturating_sub(wanted));
            let missing = wanted - kept.len();
            if missing == 0 {
                candidates.clear();
            }
            for cluster in candidates.iter().filter(|_| missing < candidates.len()) {
                let text = format!(
                    "placement {} is shown on all that may gain it; the scheduler picks {}",
                    placement.key,
                    count(missing, "cluster")
                );
                diagnostics.add_on(&cluster.name, Severity::Note, text);
            }
        }
        kept.extend(candidates);
        kept.sort_by_key(|cluster| &cluster.name);
        kept.dedup_by_key(|cluster| &cluster.name);
        let schedule = Schedule {
            may_move,
            ..Schedule::new(placement, kept.len())
        };
        Some((kept, schedule))
    }
}
