//! What the hub now holds for one cluster that its binding lacks, and whether KubeFleet will bring it by itself.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use workgen_api::{ApplyStrategy, Family};
use workgen_core::{Binding, Cluster, Inputs, Key, Rendering, audit::Assessment, render};

use super::placement::{ComingFailure, PlacementFacts};
use super::{Facts, LatestOverride};
use crate::kubefleet::overrides::{matches_cluster, override_of};

/// An override that wakes the rollout controller has reached a binding, or been held back, within this many seconds.
const WAKES_WITHIN: i64 = 60;

pub(crate) struct Difference {
    pub cluster: String,
    pub lack: Lack,
    pub since: Option<Timestamp>,
    /// `None` if it comes by itself.
    pub idle: Option<Idle>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    /// An apply strategy of this type.
    Strategy(String),
    Override(Key),
    RemovalOf(Key),
}

/// Why KubeFleet starts no rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Idle {
    NeedsRun,
    OverrideNamesNoPlacement,
    Relabelled,
    /// It would have by now.
    Overdue,
}

/// `is_behind` says that the binding is yet to get the goal's revision, which brings its overrides with it.
pub(super) fn find(
    placement: &mut PlacementFacts,
    assessment: &Assessment,
    is_behind: bool,
) -> Vec<Difference> {
    let Some((binding, cluster)) = assessment.binding.as_ref().zip(assessment.cluster.as_ref())
    else {
        return Vec::new();
    };
    let mut wanted = placement.overrides.clone();
    wanted.retain(|latest| matches_cluster(&latest.body, cluster));
    let lists = Lists {
        wanted,
        listed: binding.override_snapshots().map(|(_, key)| key).collect(),
    };
    let may_change = lists.listed != lists.wanted_keys() || is_behind && !lists.wanted.is_empty();
    let next = if may_change {
        render_next(placement, binding, cluster, &lists)
    } else {
        None
    };
    if is_behind {
        return Vec::new();
    }
    let contents = |rendering: &Rendering| {
        let works = rendering.works.as_ref().ok()?;
        Some(Vec::from_iter(works.iter().map(|work| work.content)))
    };
    // The snapshots of a deleted override are gone, so the present rendering fails, and counts as another.
    let manifests_differ = next
        .zip(assessment.rendering.as_ref())
        .is_some_and(|(next, now)| contents(&next) != contents(now));
    let mut differences = Vec::from_iter(of_strategy(placement, binding));
    if manifests_differ && placement.facts.gaps.has_read(Family::OverrideSnapshot) {
        differences.extend(of_overrides(placement, cluster, &lists));
    }
    differences
}

/// The overrides that a binding should list, and the snapshots that it does.
struct Lists<'a> {
    wanted: Vec<&'a LatestOverride>,
    listed: BTreeSet<Key>,
}

impl Lists<'_> {
    fn wanted_keys(&self) -> BTreeSet<Key> {
        self.wanted
            .iter()
            .map(|latest| latest.body.key.clone())
            .collect()
    }

    fn unlisted(&self) -> impl Iterator<Item = &&LatestOverride> {
        self.wanted
            .iter()
            .filter(|latest| !self.listed.contains(&latest.body.key))
    }
}

/// What the binding will be given next. A failure is noted as a coming one.
fn render_next(
    placement: &mut PlacementFacts,
    binding: &Binding,
    cluster: &Arc<Cluster>,
    lists: &Lists,
) -> Option<Rendering> {
    let goal = placement.goal_inputs.as_ref()?;
    let overrides = lists
        .wanted
        .iter()
        .map(|latest| latest.body.clone())
        .collect();
    let inputs = Inputs {
        revision: goal.revision.clone(),
        bodies: goal.bodies.clone(),
        overrides,
    };
    let next = render(binding, &inputs, cluster, placement.policy, &());
    let Err(failure) = &next.works else {
        return Some(next);
    };
    let since = lists
        .unlisted()
        .filter_map(|latest| latest.since)
        .max()
        .or(goal.revision.parts[0].meta.created);
    let coming = placement.coming_failures.entry(failure.message.clone());
    coming
        .or_insert(ComingFailure {
            since,
            clusters: Vec::new(),
        })
        .clusters
        .push(cluster.name.clone());
    None
}

fn of_strategy(placement: &PlacementFacts, binding: &Binding) -> Option<Difference> {
    let wanted =
        ApplyStrategy::in_effect(placement.object()?.spec.strategy.apply_strategy.as_ref());
    if wanted == ApplyStrategy::in_effect(binding.spec.apply_strategy.as_ref()) {
        return None;
    }
    let needs_run = placement.is_external() && !placement.runs().bring_strategy(&wanted);
    Some(Difference {
        cluster: binding.spec.target_cluster.clone(),
        lack: Lack::Strategy(wanted.type_.unwrap_or_default()),
        since: placement.spec_changed(),
        idle: needs_run.then_some(Idle::NeedsRun),
    })
}

fn of_overrides(placement: &PlacementFacts, cluster: &Cluster, lists: &Lists) -> Vec<Difference> {
    let wanted = lists.wanted_keys();
    let added = lists.unlisted().map(|latest| match latest.is_snapshot {
        true => override_of(&latest.body.key),
        false => latest.body.key.clone(),
    });
    let dropped = lists.listed.difference(&wanted).map(override_of);
    let difference = |source: Key| {
        let mut difference = of_override(placement.facts, cluster, source);
        if placement.is_external() {
            let comes_with_run = placement.runs().bring_overrides(&cluster.name, &wanted);
            difference.idle = (!comes_with_run).then_some(Idle::NeedsRun);
        }
        difference
    };
    added
        .chain(dropped)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(difference)
        .collect()
}

/// The rollout controller wakes for a snapshot of an override with `spec.placement`, and never for a cluster's labels.
fn of_override(facts: &Facts, cluster: &Cluster, source: Key) -> Difference {
    let name = cluster.name.clone();
    let Some(latest) = facts.overrides.get(&source) else {
        let idle = Some(Idle::OverrideNamesNoPlacement);
        return Difference {
            cluster: name,
            lack: Lack::RemovalOf(source),
            since: None,
            idle,
        };
    };
    let relabelled = facts.relabellings.get(&name).copied();
    let (since, idle) =
        if latest.is_snapshot && latest.body.reads_labels() && relabelled > latest.since {
            (relabelled, Some(Idle::Relabelled))
        } else if latest.body.spec.placement.is_none() {
            (latest.since, Some(Idle::OverrideNamesNoPlacement))
        } else if !latest.is_snapshot || facts.is_within(latest.since, WAKES_WITHIN) {
            (latest.since, None)
        } else {
            (None, Some(Idle::Overdue))
        };
    Difference {
        cluster: name,
        lack: Lack::Override(source),
        since,
        idle,
    }
}
