//! One placement on one cluster, in full.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use workgen_core::audit::{Assessment, FindingKind};
use workgen_core::{Binding, Inputs, ResolvedMode, Work, overrides::Override};

use super::cause::Cause;
use super::issue::{Issue, State};
use super::placement::{Summary, not_looked_at};
use super::remedy::{Advice, Remedy};
use super::rules::{self, bindings, hub, scheduling};
use crate::facts::cluster::{ClusterStatus, Detail, Running, Stage};
use crate::facts::{placement::PlacementFacts, problems::Problem};
use crate::words::displaced::DisplacedObject;
use crate::words::issue::{IssueReport, in_words};
use crate::words::overrides::{self, OverrideReport};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterReport {
    #[serde(skip)]
    pub summary: Summary,
    pub placement: String,
    #[serde(flatten)]
    pub status: ClusterStatus,
    pub state: State,
    pub latest_revision: Option<String>,
    pub goal_revision: Option<String>,
    /// The revision that the member has applied, if all the Works agree on one.
    running_revision: Option<String>,
    /// The same in words.
    pub running: String,
    pub overrides: Vec<OverrideReport>,
    pub envelope_overrides: ResolvedMode,
    pub works: Vec<WorkReport>,
    /// What the binding's revision gives this cluster, after overrides.
    pub objects: Vec<String>,
    pub displaced: Vec<DisplacedObject>,
    pub problems: Vec<Problem>,
    /// Mismatches, objects that a revision would move, and doubts about the envelope override mode.
    pub warnings: Vec<String>,
    pub issues: Vec<IssueReport>,
    pub hub: Vec<IssueReport>,
    pub blocker: Option<String>,
    pub next: String,
    pub not_looked_at: Vec<String>,
    pub now: Timestamp,
}

#[derive(Serialize)]
pub struct WorkReport {
    pub name: String,
    pub revision: Option<String>,
    pub state: &'static str,
}

/// A cluster's binding, with the snapshots that it names as far as they could be read.
#[derive(Default)]
pub struct Details {
    pub assessment: Assessment,
    pub revision: Option<Inputs>,
    pub overrides: Vec<Option<Arc<Override>>>,
}

/// The cluster's own issues, those of the whole placement and, if it waits its turn, what it waits for.
fn issues_on(placement: &PlacementFacts, status: &ClusterStatus) -> Vec<Issue> {
    let waits_its_turn =
        status.stage == Stage::NotStarted || status.stage.is_done() && !status.is_done();
    let mut issues = Vec::new();
    if waits_its_turn {
        issues.extend(awaited_cluster(placement, status));
    } else if !status.stage.is_done() {
        issues.push(bindings::unfinished(
            status,
            Cause::OnThisCluster(status.detail.clone()),
        ));
    }
    issues.extend(rules::of_placement(placement).into_iter().filter(|issue| {
        match (&issue.clusters[..], issue.state) {
            ([], State::Degraded | State::Failed) => true,
            ([], _) => !status.is_done(),
            _ if is_about_a_stage(&issue.cause) => false,
            (clusters, _) => clusters.contains(&status.cluster),
        }
    }));
    if waits_its_turn {
        if issues.iter().all(|issue| issue.state >= State::Degraded) {
            let detail = if status.stage.is_done() {
                Detail::NotReached
            } else {
                status.detail.clone()
            };
            let since = status.held_since.or(status.since);
            let advice = Advice::ForStage(Stage::NotStarted);
            issues.push(Issue::new(
                State::RollingOut,
                Cause::OnThisCluster(detail),
                since,
                advice,
            ));
        }
        if let Some((stage, first)) = placement
            .runs()
            .stage_of(&status.cluster)
            .zip(issues.first_mut())
        {
            first.cause = Cause::InRunStage {
                stage: stage.into(),
                cause: first.cause.clone().into(),
            };
        }
    }
    issues.sort_by_key(|issue| issue.state);
    hub::after_outages(placement.facts, issues)
}

/// A report on one cluster words these anew.
fn is_about_a_stage(cause: &Cause) -> bool {
    match cause {
        Cause::OnTroubledMember { binding, .. } => is_about_a_stage(binding),
        cause => matches!(cause, Cause::AtStage { .. }),
    }
}

fn awaited_cluster(placement: &PlacementFacts, status: &ClusterStatus) -> Option<Issue> {
    let other = bindings::blocker(placement)?;
    if other.cluster == status.cluster || other.stage == Stage::NotStarted {
        return None;
    }
    let cause = Cause::WaitsFor {
        cluster: other.cluster.clone(),
        stage: other.stage,
        detail: other.detail.clone(),
    };
    let remedy = Advice::FixFirst {
        cluster: other.cluster.clone(),
    }
    .into();
    Some(Issue {
        remedy,
        ..bindings::unfinished(other, cause)
    })
}

fn standing(placement: &PlacementFacts, cluster: &str) -> (ClusterStatus, Vec<Issue>) {
    if let Some(status) = placement.status_on(cluster) {
        return (status.clone(), issues_on(placement, status));
    }
    let (why, since) = scheduling::why_not_on(placement, cluster);
    let status = ClusterStatus::at(cluster, Stage::NotScheduled, Detail::NotPicked(why), since);
    let mut issues = rules::of_placement(placement);
    issues.retain(|issue| match &issue.clusters[..] {
        [] => issue.state == State::Failed,
        clusters => clusters.contains(&status.cluster),
    });
    let cause = Cause::OnThisCluster(status.detail.clone());
    issues.push(Issue::new(
        State::Degraded,
        cause,
        since,
        Advice::ForStage(Stage::NotScheduled),
    ));
    (status, issues)
}

/// `None` if the placement is not on that cluster.
pub(super) fn summary(placement: &PlacementFacts, cluster: &str) -> Option<Summary> {
    if placement.status_on(cluster).is_none() && !placement.uncleared.contains(cluster) {
        return None;
    }
    let (status, issues) = standing(placement, cluster);
    Some(Summary::new(placement, &[status], &issues))
}

pub fn report(placement: &PlacementFacts, cluster: &str, details: Details) -> ClusterReport {
    let facts = placement.facts;
    let Details {
        assessment,
        revision,
        overrides: listed,
    } = details;
    let findings = |kind| {
        let of_kind = assessment
            .findings
            .iter()
            .filter(move |finding| finding.kind == kind);
        of_kind.map(|finding| finding.detail.clone())
    };
    let (status, mut issues) = standing(placement, cluster);
    for detail in findings(FindingKind::Move) {
        issues.push(Issue::new(
            State::Degraded,
            Cause::Finding(detail),
            placement.last_revised(),
            Advice::AvoidMove,
        ));
    }
    let summary = Summary::new(placement, std::slice::from_ref(&status), &issues);
    let remedy: Remedy = issues
        .first()
        .map_or(Advice::ForStage(status.stage).into(), |issue| {
            issue.remedy.clone()
        });

    let binding = assessment.binding.as_ref();
    let works = assessment.works.iter().map(|work| WorkReport {
        name: work.key.to_string(),
        revision: work.labels.stamps.snapshot_name(placement.key.name()),
        state: work_state(work, binding.is_some_and(Binding::reports_diff)),
    });
    let modes = assessment
        .rendering
        .as_ref()
        .and_then(|rendering| rendering.modes.as_ref());
    let mode = modes.map_or(placement.policy.envelope_mode(), |modes| modes.used);
    let selected = revision.map(|inputs| {
        let manifests = inputs
            .bodies
            .iter()
            .flat_map(|body| body.seen_by_overrides(mode.mode));
        manifests
            .map(|(manifest, is_entry)| ((*manifest.id).clone(), is_entry))
            .collect()
    });
    let overrides = match binding.zip(assessment.cluster.as_ref()) {
        Some((binding, cluster)) => {
            overrides::explain(placement, binding, cluster, &selected, &listed)
        }
        None => Vec::new(),
    };
    let rendered = assessment
        .rendering
        .iter()
        .flat_map(|rendering| rendering.works.iter().flatten());
    let warnings = [
        FindingKind::Mismatched,
        FindingKind::Move,
        FindingKind::Override,
    ]
    .into_iter()
    .flat_map(findings);
    ClusterReport {
        placement: placement.key.to_string(),
        state: summary.state,
        latest_revision: placement.latest(),
        goal_revision: placement.goal(),
        running_revision: match &status.running {
            Running::Applied(revision) => Some(revision.clone()),
            _ => None,
        },
        running: status.running.to_string(),
        overrides,
        envelope_overrides: mode,
        works: works.collect(),
        objects: rendered
            .flat_map(|work| &work.manifests)
            .map(|manifest| manifest.id.to_string())
            .collect(),
        displaced: assessment
            .displaced
            .iter()
            .map(DisplacedObject::new)
            .collect(),
        problems: status
            .problems
            .iter()
            .filter(|problem| !problem.object.is_empty())
            .cloned()
            .collect(),
        warnings: warnings.chain(assessment.warning()).collect(),
        blocker: issues.first().map(|issue| issue.cause.to_string()),
        next: remedy.in_words(&facts.access),
        issues: in_words(&issues, &facts.access),
        hub: in_words(&hub::issues(facts), &facts.access),
        not_looked_at: not_looked_at(placement),
        now: facts.now,
        summary,
        status,
    }
}

fn work_state(work: &Work, reports_diff: bool) -> &'static str {
    let report = &work.report;
    match (
        reports_diff,
        report.diff_reported,
        report.applied,
        report.available,
    ) {
        _ if work.terminating => "terminating",
        _ if work.undecodable.is_some() => "undecodable",
        (true, Some(true), ..) => "compared",
        (true, Some(false), ..) => "diff failed",
        (true, None, ..) | (false, _, None, _) => "waiting for the member",
        (false, _, Some(false), _) => "apply failed",
        (false, _, Some(true), None) => "applied",
        (false, _, Some(true), Some(false)) => "applied, not available",
        (false, _, Some(true), Some(true)) if report.untrackable => {
            "applied, availability not trackable"
        }
        (false, _, Some(true), Some(true)) => "available",
    }
}
