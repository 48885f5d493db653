//! One placement in one report, however many clusters it has.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use workgen_api::Family;
use workgen_core::{Key, ResolvedMode};

use super::issue::{Issue, State};
use super::rules::{self, bindings::blocker, hub, members, scheduling};
use crate::facts::cluster::{ClusterStatus, Running, Stage};
use crate::facts::placement::PlacementFacts;
use crate::facts::problems::{self, Group, ProblemKind};
use crate::kubefleet::runs;
use crate::words::issue::{IssueReport, in_words};
use crate::words::{gaps, text::count, text::some_of};

/// What an overview shows of a placement, and a wait goes by.
#[derive(Clone, Serialize)]
pub struct Summary {
    pub name: String,
    pub namespace: String,
    pub state: State,
    pub why: String,
    /// Clusters that have come to the end of the rollout.
    pub done: usize,
    pub total: usize,
    pub since: Option<Timestamp>,
    /// The revisions that members have applied, each with on how many.
    #[serde(rename = "runningRevisions")]
    pub running: BTreeMap<String, usize>,
    /// That of its worst issue that will not pass by itself.
    #[serde(skip)]
    pub lasting_state: Option<State>,
    #[serde(skip)]
    pub run_waits_for_person: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlacementReport {
    #[serde(flatten)]
    pub summary: Summary,
    pub latest_revision: Option<String>,
    /// The revision that the rollout is heading for.
    pub goal_revision: Option<String>,
    /// The mode of its next rollout.
    pub envelope_overrides: ResolvedMode,
    pub run: Option<RunReport>,
    /// The newest run, if it has failed to initialize.
    pub failed_run: Option<String>,
    /// What is wrong with the hub itself.
    pub hub: Vec<IssueReport>,
    /// The cluster that is furthest behind, if any is.
    pub blocker: Option<ClusterStatus>,
    pub issues: Vec<IssueReport>,
    pub problems: Vec<Group>,
    pub clusters: Vec<ClusterStatus>,
    pub not_looked_at: Vec<String>,
    pub now: Timestamp,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunReport {
    pub name: String,
    /// The first stage that has not succeeded.
    pub stage: Option<String>,
    /// The approval request that it waits for.
    pub approval: Option<String>,
    /// It waits for an approval, or to be started.
    pub waits_for_person: bool,
}

impl Summary {
    /// Of these clusters, which have these issues.
    pub(super) fn new(
        placement: &PlacementFacts,
        clusters: &[ClusterStatus],
        issues: &[Issue],
    ) -> Self {
        let (state, why) = match issues.first() {
            Some(worst) => (worst.state, worst.cause.to_string()),
            None => without_issues(clusters),
        };
        let mut running = BTreeMap::new();
        for status in clusters {
            if let Running::Applied(revision) = &status.running {
                *running.entry(revision.clone()).or_default() += 1;
            }
        }
        Self {
            name: placement.key.name().into(),
            namespace: placement.key.namespace().into(),
            state,
            why,
            done: clusters.iter().filter(|status| status.is_done()).count(),
            total: clusters.len(),
            since: issues.first().and_then(|issue| issue.since),
            running,
            lasting_state: issues
                .iter()
                .find(|issue| issue.lasting)
                .map(|issue| issue.state),
            run_waits_for_person: run_report(placement).is_some_and(|run| run.waits_for_person),
        }
    }

    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

fn without_issues(clusters: &[ClusterStatus]) -> (State, String) {
    let having = |kind| {
        let has_it =
            |status: &&ClusterStatus| status.problems.iter().any(|problem| problem.kind == kind);
        clusters.iter().filter(has_it).count()
    };
    if clusters
        .iter()
        .any(|status| status.stage == Stage::Compared)
    {
        return (
            State::ReportingDiffs,
            format!("{} with diffs", count(having(ProblemKind::Diff), "cluster")),
        );
    }
    let untracked = Vec::from_iter(BTreeSet::from_iter(
        clusters.iter().flat_map(|status| &status.untracked),
    ));
    let mut why = match clusters {
        [] => "its policy wants no cluster".into(),
        _ if !untracked.is_empty() => {
            format!(
                "applied, but KubeFleet can't track the availability of {}",
                some_of(&untracked, 3)
            )
        }
        [_] => "available".into(),
        _ => "available everywhere".into(),
    };
    if let drifted @ 1.. = having(ProblemKind::Drift) {
        why += &format!("; {} with drifts", count(drifted, "cluster"));
    }
    (State::Healthy, why)
}

pub fn report(placement: &PlacementFacts) -> PlacementReport {
    let facts = placement.facts;
    let issues = hub::after_outages(facts, rules::of_placement(placement));
    let mut summary = Summary::new(placement, &placement.clusters, &issues);
    summary.total += scheduling::backlog(placement).to_bind;
    let problems = placement.clusters.iter().flat_map(|status| {
        status
            .problems
            .iter()
            .map(|problem| (status.cluster.as_str(), problem))
    });
    PlacementReport {
        summary,
        latest_revision: placement.latest(),
        goal_revision: placement.goal(),
        envelope_overrides: placement.policy.envelope_mode(),
        run: run_report(placement),
        failed_run: placement
            .runs()
            .misfired()
            .map(|run| run.metadata.name.clone()),
        hub: in_words(&hub::issues(facts), &facts.access),
        blocker: blocker(placement).cloned(),
        issues: in_words(&issues, &facts.access),
        problems: problems::group(problems),
        clusters: placement.clusters.clone(),
        not_looked_at: not_looked_at(placement),
        now: facts.now,
    }
}

fn run_report(placement: &PlacementFacts) -> Option<RunReport> {
    let run = placement.runs().current()?;
    let approval = runs::pending_approval(run, &placement.facts.approvals);
    Some(RunReport {
        name: run.metadata.name.clone(),
        stage: runs::current_stage(run).map(|stage| stage.stage_name.clone()),
        waits_for_person: runs::is_live(run) && approval.is_some() || runs::is_halted(run),
        approval: approval.map(|pending| pending.task.approval_request_name.clone()),
    })
}

/// What could not be read, less what does not matter to this placement.
pub(super) fn not_looked_at(placement: &PlacementFacts) -> Vec<String> {
    let facts = placement.facts;
    let mut unread = gaps::unread(&facts.gaps, |family| match family {
        Family::UpdateRun => placement.is_external() || placement.object().is_none(),
        Family::Approval => run_report(placement).is_some_and(|run| run.approval.is_some()),
        Family::Override => false,
        Family::InternalMember => !members::unwell(placement).is_empty(),
        _ => true,
    });
    if placement.object().is_none() && facts.gaps.has_read(Family::Placement) {
        unread.push("the placement itself (there is none of this name)".into());
    }
    match placement.selected() {
        Some(selected) if !selected.unread.is_empty() => {
            let kinds = Vec::from_iter(BTreeSet::from_iter(
                selected.unread.iter().map(|type_| &type_.kind),
            ));
            unread.push(format!(
                "selected objects of kind {} (not permitted)",
                some_of(&kinds, 6)
            ));
        }
        None if placement.object().is_some() => {
            unread.push("the selected objects (only a dump of one placement has them)".into());
        }
        _ => {}
    }
    let members = placement
        .clusters
        .iter()
        .filter_map(|status| facts.members.get(&status.cluster));
    if let unheard @ 1.. = members
        .filter(|member| member.status.agent_status.is_empty())
        .count()
    {
        unread.push(format!(
            "heartbeats (none is recorded for {})",
            count(unheard, "member")
        ));
    }
    unread
}
