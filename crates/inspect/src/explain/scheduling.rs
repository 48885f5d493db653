//! What a placement selects, and where the scheduler has put it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use workgen_api::{ClusterSelectorTerm, Condition, ConditionStatus, Labels, PlacementType, ResourceSelector};
use workgen_core::selector::{matches, unmet};

use crate::{
    explain::issue::{Issue, State, changed, created, find},
    facts::{placement::PlacementFacts, selected::selected_in},
    words::text::{count, some_of},
};

fn describe(selector: &ResourceSelector) -> String {
    format!("{} {}", selector.kind, if selector.name.is_empty() { "by labels" } else { &selector.name })
}

impl PlacementFacts<'_> {
    /// The placement's own condition, if it is for its current generation.
    pub(crate) fn stated(&self, type_: &str) -> Option<&Condition> {
        let placement = self.placement()?;
        find(&placement.status.conditions, type_)
            .filter(|stated| stated.observed_generation == Some(placement.metadata.generation))
    }

    pub(crate) fn has_invalid_selectors(&self) -> bool {
        self.stated("Scheduled").is_some_and(|stated| stated.reason == "InvalidResourceSelectors")
    }

    /// How many clusters the policy calls for that have no binding yet, and how many it no longer wants that have one.
    pub(crate) fn unscheduled_counts(&self) -> (usize, usize) {
        let is_met = self.stated("Scheduled").is_none_or(|stated| stated.status != ConditionStatus::False);
        let Some(placement) = self.placement().filter(|_| is_met) else { return (0, 0) };
        let bound: BTreeSet<_> =
            self.clusters.iter().filter(|status| !status.unscheduled).map(|status| &status.cluster).collect();
        let policy = &placement.spec.policy;
        match policy.placement_type {
            PlacementType::PickN => {
                let wanted = policy.number_of_clusters.unwrap_or(bound.len());
                (wanted.saturating_sub(bound.len()), bound.len().saturating_sub(wanted))
            }
            PlacementType::PickFixed => {
                let named: BTreeSet<_> = policy.cluster_names.iter().collect();
                (named.difference(&bound).count(), bound.difference(&named).count())
            }
            PlacementType::PickAll => (
                self.surroundings
                    .members
                    .keys()
                    .filter(|cluster| !bound.contains(cluster) && self.is_sure_pick(cluster))
                    .count(),
                0,
            ),
        }
    }

    /// Whether PickAll takes the cluster, by rules that need no scheduler. A ResourcePlacement also needs its namespace.
    fn is_sure_pick(&self, cluster: &str) -> bool {
        let Some((member, placement)) = self.surroundings.members.get(cluster).zip(self.placement()) else {
            return false;
        };
        let required = placement.spec.policy.affinity.cluster_affinity.required.as_ref();
        let terms = required.map_or(&[][..], |required| &required.cluster_selector_terms);
        let is_met = |term: &ClusterSelectorTerm| {
            let by_labels = term.label_selector.as_ref().map(|labels| matches(labels, &member.metadata.labels));
            term.property_selector.is_none() && by_labels == Some(Ok(true))
        };
        !self.key.is_namespaced()
            && member.spec.taints.is_empty()
            && self.surroundings.is_schedulable(cluster)
            && (terms.is_empty() || terms.iter().any(is_met))
    }

    pub(crate) fn scheduling_issue(&self) -> Option<Issue> {
        let policy = self.surroundings.policies.get(&self.key);
        let of_policy = policy
            .filter(|_| self.placement().is_none())
            .and_then(|policy| find(&policy.status.conditions, "Scheduled"));
        let scheduled = self.stated("Scheduled").or(of_policy);
        let next = "Change the placement's policy, or the clusters' labels or taints.";
        match scheduled.map(|scheduled| (scheduled.status, scheduled)) {
            Some((ConditionStatus::False, stated)) if stated.reason == "InvalidResourceSelectors" => {
                let selectors: Vec<_> = self.placement()?.spec.resource_selectors.iter().map(describe).collect();
                // KubeFleet's text has the cause last.
                let cause = stated.message.rsplit("client error: ").next().unwrap_or("");
                let cause = format!("its resource selectors ({}) are invalid: {cause}", some_of(&selectors, 3));
                Some(Issue::new(
                    State::Failed,
                    cause,
                    changed(stated),
                    "Fix spec.resourceSelectors. Until then the clusters keep what they had.",
                ))
            }
            Some((ConditionStatus::False, stated)) => {
                let wanted = self.target().map(|target| format!(" wants {target} clusters, and")).unwrap_or_default();
                Some(Issue::new(
                    State::Degraded,
                    format!("its policy{wanted} is not met: {}{}", stated.message, self.refusals()),
                    changed(stated),
                    next,
                ))
            }
            Some((ConditionStatus::True, _)) if self.unscheduled_counts() != (0, 0) => {
                let cause = match self.unscheduled_counts() {
                    (0, surplus) => format!("the scheduler has yet to give up {}", count(surplus, "cluster")),
                    (missing, _) => format!("the scheduler has yet to bind {}", count(missing, "cluster")),
                };
                Some(Issue::new(State::RollingOut, cause, None, "If this lasts, check KubeFleet's hub agent."))
            }
            Some((ConditionStatus::True, _)) if self.target() == Some(0) => None,
            Some((ConditionStatus::True, stated))
                if self.clusters.is_empty()
                    && policy.is_none_or(|policy| {
                        policy.status.target_clusters.iter().all(|decision| !decision.selected)
                    }) =>
            {
                Some(Issue::new(
                    State::Degraded,
                    format!("it is scheduled on no cluster{}", self.refusals()),
                    changed(stated),
                    next,
                ))
            }
            _ if self.clusters.is_empty() && self.placement().is_none() => {
                let since = self.masters.last().and_then(|master| master.created);
                Some(Issue::new(
                    State::Degraded,
                    "it has no binding, so the scheduler has picked no cluster",
                    since,
                    next,
                ))
            }
            None | Some((ConditionStatus::Unknown, _)) if self.placement().is_some() => {
                Some(self.not_seen_yet("KubeFleet has not scheduled its current spec yet"))
            }
            _ => self.clusters.is_empty().then(|| self.not_seen_yet("it is scheduled, but has no binding yet")),
        }
    }

    fn not_seen_yet(&self, cause: &str) -> Issue {
        let first = self.placement().filter(|placement| placement.metadata.generation <= 1);
        let since = self.spec_changed().or(first.and_then(|placement| created(&placement.metadata)));
        Issue::new(State::RollingOut, cause, since, "If this lasts, check KubeFleet's hub agent.")
    }

    /// How many clusters its policy asks for, unless that is all that match.
    pub(crate) fn target(&self) -> Option<usize> {
        let policy = &self.placement()?.spec.policy;
        match policy.placement_type {
            PlacementType::PickN => policy.number_of_clusters,
            PlacementType::PickFixed => Some(policy.cluster_names.len()),
            PlacementType::PickAll => None,
        }
    }

    /// Why clusters were passed over, to end a sentence.
    fn refusals(&self) -> String {
        let decisions =
            self.surroundings.policies.get(&self.key).into_iter().flat_map(|policy| &policy.status.target_clusters);
        let mut clusters = BTreeMap::<_, Vec<_>>::new();
        decisions
            .filter(|decision| !decision.selected)
            .for_each(|decision| clusters.entry(&decision.reason).or_default().push(&decision.cluster_name));
        let affinity = self
            .unmet_affinity(&Labels::new())
            .map(|wants| format!(". Its affinity {}", wants.replace(", and the label is absent", "")));
        let refusals = clusters.iter().take(3).map(|(reason, names)| format!(". On {}: {reason}", some_of(names, 3)));
        affinity.into_iter().chain(refusals).collect()
    }

    fn unmet_affinity(&self, labels: &Labels) -> Option<String> {
        let required = self.placement()?.spec.policy.affinity.cluster_affinity.required.as_ref()?;
        let unmet = required
            .cluster_selector_terms
            .iter()
            .map(|term| Some(unmet(term.label_selector.as_ref()?, labels).ok()??.replacen("it ", "", 1)));
        Some(unmet.collect::<Option<Vec<_>>>()?.join(", or ")).filter(|wants| !wants.is_empty())
    }

    /// For a cluster without a binding.
    pub(crate) fn why_not_on(&self, cluster: &str) -> (String, Option<Timestamp>) {
        let policy = self.surroundings.policies.get(&self.key);
        let decision = policy
            .and_then(|policy| policy.status.target_clusters.iter().find(|decision| decision.cluster_name == cluster));
        let affinity =
            self.surroundings.members.get(cluster).and_then(|member| self.unmet_affinity(&member.metadata.labels));
        let affinity = affinity.map(|wants| format!("its affinity {wants}"));
        let spec = self.placement().map(|placement| &placement.spec.policy);
        let cause = match (decision, affinity, spec) {
            (Some(decision), ..) if decision.selected => {
                "the scheduler picked it, and its binding is yet to be made or was evicted".into()
            }
            (Some(decision), affinity, _) => format!(
                "the scheduler passed it over: {}{}",
                decision.reason,
                affinity.map(|why| format!(" ({why})")).unwrap_or_default()
            ),
            (None, Some(affinity), _) => affinity,
            (None, None, Some(spec))
                if spec.placement_type == PlacementType::PickFixed
                    && !spec.cluster_names.iter().any(|name| name == cluster) =>
            {
                "it is not in the policy's clusterNames".into()
            }
            (None, None, Some(spec)) if spec.number_of_clusters.is_some_and(|wanted| wanted <= self.clusters.len()) => {
                "the policy has as many clusters as it wants".into()
            }
            _ => "it has no binding, and the scheduler has recorded no reason".into(),
        };
        (cause, policy.and_then(|policy| changed(find(&policy.status.conditions, "Scheduled")?)))
    }

    /// A selector that matches nothing is no failure to KubeFleet: the placement turns green without those objects.
    pub(crate) fn selection_issue(&self) -> Option<Issue> {
        let goal = self.goal_inputs.as_ref()?;
        let selected = || selected_in(goal).map(|manifest| &manifest.id);
        let selectors = self.placement().map_or(&[][..], |placement| &placement.spec.resource_selectors);
        // A run may have gone back to a revision from before a selector was added.
        let is_idle = |selector: &&ResourceSelector| {
            selected().next().is_none()
                || !self.is_external()
                    && !selector.name.is_empty()
                    && selected().all(|id| (&id.kind, &id.name) != (&selector.kind, &selector.name))
        };
        let idle: Vec<_> = selectors.iter().filter(is_idle).map(describe).collect();
        let cause = match (selected().next(), &idle[..]) {
            (None, []) => "it selects nothing, so zero objects are placed".into(),
            (None, idle) => {
                format!("it selects nothing, so zero objects are placed: nothing matches {}", some_of(idle, 3))
            }
            (Some(_), []) => return None,
            (Some(_), idle) => format!("nothing matches its selector of {}", some_of(idle, 3)),
        };
        Some(Issue::new(
            State::Degraded,
            cause,
            goal.revision.parts[0].meta.created,
            "Fix spec.resourceSelectors, or create what they name on the hub.",
        ))
    }
}
