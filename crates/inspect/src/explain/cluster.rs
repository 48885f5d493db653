//! One placement on one cluster, in full.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use serde::Serialize;
use workgen_core::{
    Binding, Inputs, ResolvedMode, Work,
    audit::{Assessment, FindingKind},
    overrides::Override,
};

use crate::{
    displaced::DisplacedObject,
    explain::{
        issue::{Issue, State},
        overrides::{self, OverrideReport},
        placement::{PlacementReport, Summary, verdict},
    },
    facts::{
        cluster::{ClusterStatus, Stage},
        placement::PlacementFacts,
        problems::Problem,
    },
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterReport {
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
    pub issues: Vec<Issue>,
    pub hub: Vec<Issue>,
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
pub struct Details {
    pub assessment: Assessment,
    pub revision: Option<Inputs>,
    pub overrides: Vec<Option<Arc<Override>>>,
}

impl PlacementFacts<'_> {
    /// Beside a binding that is on its way out, there may be a new one.
    pub fn status_on(&self, cluster: &str) -> Option<&ClusterStatus> {
        self.clusters
            .iter()
            .filter(|status| status.cluster == cluster)
            .min_by_key(|status| (status.stage == Stage::Deleting, status.unscheduled))
    }

    /// The cluster's own issues, those of the whole placement and, if it waits its turn, what it waits for.
    fn issues_on(&self, status: &ClusterStatus, placement: &PlacementReport) -> Vec<Issue> {
        let waits_its_turn = status.stage == Stage::NotStarted || status.stage.is_done() && !status.is_done();
        let own = (!status.stage.is_done() && !waits_its_turn)
            .then(|| Issue { cause: status.cause.clone(), ..self.cluster_issue(status, 0) });
        let blocker = placement
            .blocker
            .as_ref()
            .filter(|other| waits_its_turn && other.cluster != status.cluster && other.stage != Stage::NotStarted);
        let waits_for = blocker.map(|other| {
            let cause = format!("the rollout waits for {} ({}): {}", other.cluster, other.stage.words().0, other.cause);
            Issue {
                cause,
                next: format!("Fix {} first: see --cluster {0}.", other.cluster),
                ..self.cluster_issue(other, 0)
            }
        });
        let outages = self.surroundings.outages().len();
        let concerns = |issue: &&Issue| match (&issue.clusters[..], issue.state) {
            ([], State::Degraded | State::Failed) => true,
            ([], _) => !status.is_done(),
            (clusters, State::Degraded | State::Waiting | State::Stuck) => clusters.contains(&status.cluster),
            _ => false,
        };
        let mut issues: Vec<_> = own
            .into_iter()
            .chain(waits_for)
            .chain(placement.issues[outages..].iter().filter(concerns).cloned())
            .collect();
        if waits_its_turn && issues.iter().all(|issue| issue.state >= State::Degraded) {
            let cause = if status.cause.is_empty() {
                "the rollout strategy has not come to this cluster yet"
            } else {
                &status.cause
            };
            issues.push(Issue::new(
                State::RollingOut,
                cause,
                status.held_since.or(status.since),
                Stage::NotStarted.words().1,
            ));
        }
        if let (Some(stage), Some(issue)) =
            (self.stage_of(&status.cluster).filter(|_| waits_its_turn), issues.first_mut())
        {
            issue.cause += &format!(". This cluster is in stage {stage}");
        }
        issues.sort_by_key(|issue| issue.state);
        self.surroundings.after_outages(issues)
    }

    /// The placement's row and issues for one cluster, if it has a binding there.
    pub fn summary_on(&self, cluster: &str, placement: &PlacementReport) -> Option<(Summary, Vec<Issue>)> {
        let status = self.status_on(cluster)?;
        let issues = self.issues_on(status, placement);
        let (state, why) = verdict(&issues, [status].into_iter());
        let since = issues.first().and_then(|issue| issue.since);
        let summary = Summary {
            state,
            why: why.replace(" everywhere", ""),
            since,
            done: status.is_done().into(),
            total: 1,
            ..placement.summary.clone()
        };
        Some((summary, issues))
    }

    pub fn report_on(&self, cluster: &str, placement: &PlacementReport, details: Option<Details>) -> ClusterReport {
        let (status, mut issues) = match self.status_on(cluster) {
            Some(status) => (status.clone(), self.issues_on(status, placement)),
            None => {
                let (cause, since) = self.why_not_on(cluster);
                let own = Issue::new(State::Degraded, cause.clone(), since, Stage::NotScheduled.words().1);
                let failed =
                    placement.issues.iter().filter(|issue| issue.clusters.is_empty() && issue.state == State::Failed);
                (ClusterStatus::unbound(cluster, cause, since), failed.cloned().chain([own]).collect())
            }
        };
        let Details { assessment, revision, overrides: listed } =
            details.unwrap_or(Details { assessment: Assessment::default(), revision: None, overrides: Vec::new() });
        let findings = |kind| {
            assessment.findings.iter().filter(move |finding| finding.kind == kind).map(|finding| finding.detail.clone())
        };
        let next = "Change the revision, or consent, before it is rolled out.";
        issues.extend(findings(FindingKind::Move).map(|detail| {
            Issue::new(State::Degraded, detail, self.masters.last().and_then(|master| master.created), next)
        }));
        let live: Vec<&Work> =
            assessment.works.iter().map(AsRef::as_ref).filter(|work| work.is_live_on(cluster)).collect();
        let binding = assessment.binding.as_ref();
        let (running_revision, running) = match binding {
            Some(_) if live.is_empty() && !self.surroundings.has_read("Work") => {
                (None, "unknown, since the Works can't be read".into())
            }
            Some(binding) => running(binding, &live),
            None => (None, "nothing that a binding is known to have placed".into()),
        };
        let works = assessment.works.iter().map(|work| WorkReport {
            name: work.key.to_string(),
            revision: work.labels.stamps.snapshot_name(self.key.name()),
            state: work_state(work, binding.is_some_and(Binding::reports_diff)),
        });
        let modes = assessment.rendering.as_ref().and_then(|rendering| rendering.modes.as_ref());
        let mode = modes.map_or(self.policy.envelope_mode(), |modes| modes.used);
        let selected = revision.map(|inputs| {
            let manifests = inputs.bodies.iter().flat_map(|body| body.seen_by_overrides(mode.mode));
            manifests.map(|(manifest, is_entry)| ((*manifest.id).clone(), is_entry)).collect()
        });
        let rendered = assessment.rendering.iter().flat_map(|rendering| rendering.works.iter().flatten());
        ClusterReport {
            placement: self.key.to_string(),
            state: verdict(&issues, [&status].into_iter()).0,
            latest_revision: placement.latest_revision.clone(),
            goal_revision: placement.goal_revision.clone(),
            running_revision,
            running,
            overrides: binding
                .zip(assessment.cluster.as_ref())
                .map(|(binding, cluster)| overrides::explain(self, binding, cluster, &selected, &listed))
                .unwrap_or_default(),
            envelope_overrides: mode,
            works: works.collect(),
            objects: rendered.flat_map(|work| &work.manifests).map(|manifest| manifest.id.to_string()).collect(),
            displaced: assessment.displaced.iter().map(DisplacedObject::new).collect(),
            problems: status.problems.iter().filter(|problem| !problem.object.is_empty()).cloned().collect(),
            warnings: findings(FindingKind::Mismatched)
                .chain(findings(FindingKind::Move))
                .chain(findings(FindingKind::Override))
                .chain(assessment.warning())
                .collect(),
            blocker: issues.first().map(|issue| issue.cause.clone()),
            next: issues.first().map_or_else(|| status.stage.words().1.into(), |issue| issue.next.clone()),
            issues,
            hub: placement.hub.clone(),
            not_looked_at: placement.not_looked_at.clone(),
            now: placement.now,
            status,
        }
    }
}

fn running(binding: &Binding, works: &[&Work]) -> (Option<String>, String) {
    let stamped = |work: &&Work| {
        work.labels.stamps.snapshot_name(binding.placement()).unwrap_or_else(|| "an unknown revision".into())
    };
    let revisions: Vec<_> = works.iter().map(stamped).collect::<BTreeSet<_>>().into_iter().collect();
    let all_applied = works.iter().all(|work| work.report.applied == Some(true));
    match &revisions[..] {
        [] => (None, "nothing: there is no Work".into()),
        [one] if binding.reports_diff() => (None, format!("what was there before; {one} is only compared with it")),
        [one] if all_applied => (Some(one.clone()), one.clone()),
        [one] if works.iter().any(|work| work.report.applied == Some(false)) => {
            (None, format!("{one} in part: some of it failed to apply"))
        }
        [one] => (None, format!("what was there before; the member has not confirmed {one} yet")),
        several => (None, format!("a mix of {}", several.join(" and "))),
    }
}

fn work_state(work: &Work, reports_diff: bool) -> &'static str {
    let report = &work.report;
    match (reports_diff, report.diff_reported, report.applied, report.available) {
        _ if work.terminating => "terminating",
        _ if work.undecodable.is_some() => "undecodable",
        (true, Some(true), ..) => "compared",
        (true, Some(false), ..) => "diff failed",
        (true, None, ..) | (false, _, None, _) => "waiting for the member",
        (false, _, Some(false), _) => "apply failed",
        (false, _, Some(true), None) => "applied",
        (false, _, Some(true), Some(false)) => "applied, not available",
        (false, _, Some(true), Some(true)) if report.untrackable => "applied, availability not trackable",
        (false, _, Some(true), Some(true)) => "available",
    }
}
