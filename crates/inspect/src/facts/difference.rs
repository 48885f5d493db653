//! What the hub now holds for one cluster that its binding lacks, and whether KubeFleet will bring it by itself.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use workgen_api::ApplyStrategy;
use workgen_core::{
    Binding, Cluster, Inputs, Key, Rendering, audit::Assessment, overrides::Override, render, selector::rule_matches,
};

use crate::facts::{LatestOverride, override_of, placement::PlacementFacts};

/// An override that wakes the rollout controller has reached a binding, or been held back, within this many seconds.
const WAKES_WITHIN: i64 = 60;

pub(crate) struct Difference {
    pub cluster: String,
    /// Such as "the override app/sizing".
    pub what: String,
    pub since: Option<Timestamp>,
    pub comes_by_itself: bool,
    /// Why it doesn't, under a rolling update.
    pub why_idle: &'static str,
}

impl<'a> PlacementFacts<'a> {
    /// `is_behind` says that the binding is yet to get the goal's revision, which brings its overrides with it.
    pub(crate) fn differences_on(&mut self, assessment: &Assessment, is_behind: bool) -> Vec<Difference> {
        let Some((binding, cluster)) = assessment.binding.as_ref().zip(assessment.cluster.as_ref()) else {
            return Vec::new();
        };
        let applies = |body: &Override| {
            body.rules().iter().any(|rule| rule_matches(rule.cluster_selector.as_ref(), &cluster.labels) != Ok(false))
        };
        let wanted: Vec<_> = self.overrides.iter().copied().filter(|latest| applies(&latest.body)).collect();
        let listed: BTreeSet<_> = binding.override_snapshots().map(|(_, key)| key).collect();
        let lists_differ = listed != wanted.iter().map(|latest| latest.body.key.clone()).collect();
        let next = (lists_differ || is_behind && !wanted.is_empty())
            .then(|| self.render_next(binding, cluster, &wanted, &listed));
        if is_behind {
            return Vec::new();
        }
        let contents = |rendering: &Rendering| {
            rendering.works.as_ref().ok().map(|works| works.iter().map(|work| work.content).collect::<Vec<_>>())
        };
        // The snapshots of a deleted override are gone, so the present rendering fails, and counts as another.
        let manifests_differ = next
            .flatten()
            .zip(assessment.rendering.as_ref())
            .is_some_and(|(next, now)| contents(&next) != contents(now));
        let mut differences = Vec::from_iter(self.strategy_difference(binding));
        if manifests_differ && self.surroundings.has_read("ResourceOverrideSnapshot") {
            differences.extend(self.override_differences(cluster, &wanted, &listed));
        }
        differences
    }

    /// What the binding will be given next. A failure is noted as a coming one.
    fn render_next(
        &mut self,
        binding: &Binding,
        cluster: &Arc<Cluster>,
        wanted: &[&LatestOverride],
        listed: &BTreeSet<Key>,
    ) -> Option<Rendering> {
        let goal = self.goal_inputs.as_ref()?;
        let overrides = wanted.iter().map(|latest| latest.body.clone()).collect();
        let inputs = Inputs { revision: goal.revision.clone(), bodies: goal.bodies.clone(), overrides };
        let next = render(binding, &inputs, cluster, self.policy, &());
        let Err(failure) = &next.works else { return Some(next) };
        let new = wanted.iter().filter(|latest| !listed.contains(&latest.body.key));
        let since = new.filter_map(|latest| latest.since).max().or(goal.revision.parts[0].meta.created);
        self.coming_failures.entry(failure.message.clone()).or_insert((since, Vec::new())).1.push(cluster.name.clone());
        None
    }

    fn strategy_difference(&self, binding: &Binding) -> Option<Difference> {
        let wanted = ApplyStrategy::in_effect(self.placement()?.spec.strategy.apply_strategy.as_ref());
        (wanted != ApplyStrategy::in_effect(binding.spec.apply_strategy.as_ref())).then(|| Difference {
            cluster: binding.spec.target_cluster.clone(),
            what: format!("the new apply strategy ({})", wanted.type_.as_deref().unwrap_or("")),
            since: self.spec_changed(),
            comes_by_itself: !self.is_external() || self.run_brings_strategy(&wanted),
            why_idle: "",
        })
    }

    fn override_differences(
        &self,
        cluster: &Cluster,
        wanted: &[&LatestOverride],
        listed: &BTreeSet<Key>,
    ) -> Vec<Difference> {
        let source = |latest: &LatestOverride| {
            if latest.is_snapshot { override_of(&latest.body.key) } else { latest.body.key.clone() }
        };
        let added = wanted.iter().filter(|latest| !listed.contains(&latest.body.key)).map(|latest| source(latest));
        let dropped = listed.iter().filter(|key| wanted.iter().all(|latest| latest.body.key != **key)).map(override_of);
        let keys = wanted.iter().map(|latest| latest.body.key.clone()).collect();
        let comes_with_run = self.run_brings_overrides(&cluster.name, &keys);
        let difference = |source: Key| {
            let mut difference = self.override_difference(cluster, &source);
            if self.is_external() {
                difference.comes_by_itself = comes_with_run;
            }
            difference
        };
        added.chain(dropped).collect::<BTreeSet<_>>().into_iter().map(difference).collect()
    }

    /// The rollout controller wakes for a snapshot of an override with `spec.placement`, and never for a cluster's labels.
    fn override_difference(&self, cluster: &Cluster, source: &Key) -> Difference {
        let idle = |what, since, why_idle| Difference {
            cluster: cluster.name.clone(),
            what,
            since,
            comes_by_itself: false,
            why_idle,
        };
        let unplaced = "KubeFleet starts no rollout for an override without spec.placement";
        let Some(latest) = self.surroundings.overrides.get(source) else {
            return idle(format!("the removal of the override {source}"), None, unplaced);
        };
        let what = format!("the override {source} as it is now");
        let relabelled = self.surroundings.relabellings.get(&cluster.name).copied();
        if latest.is_snapshot && latest.body.reads_labels() && relabelled > latest.since {
            return idle(what, relabelled, "KubeFleet starts no rollout for a change of a cluster's labels");
        }
        if latest.body.spec.placement.is_none() {
            return idle(what, latest.since, unplaced);
        }
        let is_recent = latest.since.is_some_and(|since| self.surroundings.seconds_since(since) <= WAKES_WITHIN);
        match is_recent || !latest.is_snapshot {
            true => Difference { comes_by_itself: true, ..idle(what, latest.since, "") },
            false => {
                idle(what, None, "KubeFleet has started no rollout for it, as after a change of a cluster's labels")
            }
        }
    }
}
