//! Where one binding stands.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use workgen_api::{BindingState, BindingStatus, ConditionStatus, ConditionType};
use workgen_core::audit::{Assessment, Finding, FindingKind};
use workgen_core::{Binding, Decision, Key, NoticeKind, Outcome, Plan, ReportedProblems, Work};

use super::Facts;
use super::problems::{Problem, ProblemKind};
pub use super::stage::{Detail, NotPicked, Stage};
use super::stage::{as_stated, first_hand, last_condition};
use crate::kubefleet::conditions::{changed, created, deleted};
use crate::secrets::Secrets;
use crate::words::{detail::as_text, displaced::HandOverReport};

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    pub cluster: String,
    #[serde(skip)]
    pub key: Key,
    pub binding: String,
    pub stage: Stage,
    /// The snapshot that the binding names.
    pub revision: String,
    /// The rollout controller has something newer for it, and holds that back.
    pub held_back: bool,
    /// The scheduler no longer wants it.
    pub unscheduled: bool,
    /// Why it is at this stage.
    #[serde(rename = "cause", serialize_with = "as_text")]
    pub detail: Detail,
    /// Since when it has been at this stage.
    pub since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hand_over: Option<HandOverReport>,
    /// Why nothing may change on the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<String>,
    /// That hold keeps a change from it.
    #[serde(skip)]
    pub waits_for_hold: bool,
    /// The objects that count as available only because the member can't tell.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub untracked: BTreeSet<String>,
    #[serde(skip)]
    pub running: Running,
    #[serde(skip)]
    pub held_since: Option<Timestamp>,
    /// Its failure will not pass by itself.
    #[serde(skip)]
    pub is_lasting: bool,
    /// The rollout has another revision, or other overrides, in store for it.
    #[serde(skip)]
    pub is_behind: bool,
    /// The hub holds something newer for it, whether or not the rollout knows.
    #[serde(skip)]
    pub is_outdated: bool,
    #[serde(skip)]
    pub problems: Vec<Problem>,
    #[serde(skip)]
    pub mismatches: Vec<Finding>,
    #[serde(skip)]
    pub wrong_modes: Vec<Finding>,
}

/// What a member runs of a placement. Revisions go by their master snapshots' names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Running {
    NoBinding,
    NoWork,
    /// The Works can't be read.
    Unknown,
    Applied(String),
    PartlyApplied(String),
    Unconfirmed(String),
    OnlyCompared(String),
    Mixed(Vec<String>),
}

impl ClusterStatus {
    pub fn new(key: &Key, assessment: &Assessment, facts: &Facts, secrets: Secrets) -> Self {
        let findings = |kind| {
            let of_kind = assessment
                .findings
                .iter()
                .filter(move |finding| finding.kind == kind);
            of_kind.map(|finding| Finding {
                detail: facts.access.complete(&finding.detail),
                ..finding.clone()
            })
        };
        let undecodable = findings(FindingKind::Undecodable)
            .next()
            .map(|found| Detail::Message(found.detail));
        let Some(binding) = &assessment.binding else {
            let cluster = format!("(binding {key})");
            let status = Self::at(
                &cluster,
                Stage::Undecodable,
                undecodable.unwrap_or(Detail::None),
                None,
            );
            return Self {
                key: key.clone(),
                binding: key.to_string(),
                is_lasting: true,
                ..status
            }
            .with_own_failure();
        };
        let mut status = if facts.gaps.sees_all_of(binding) {
            Self {
                mismatches: findings(FindingKind::Mismatched).collect(),
                wrong_modes: findings(FindingKind::Override).collect(),
                hand_over: HandOverReport::all_of(key, assessment, &facts.access)
                    .into_iter()
                    .next(),
                ..Self::by_works(binding, assessment, undecodable, secrets)
            }
        } else {
            Self::by_own_status(binding, secrets)
        };
        if let Detail::Message(message) = &mut status.detail {
            *message = facts.access.complete(message);
        }
        status.hold = assessment
            .cluster
            .as_ref()
            .and_then(|cluster| cluster.hold.clone());
        status.waits_for_hold = status.hold.is_some() && waits_for_hold(binding, assessment);
        let last_change = last_change(binding);
        status
            .problems
            .extend(status.mismatches.iter().map(|finding| Problem {
                kind: ProblemKind::Mismatch,
                ..Problem::of_binding(&finding.detail, last_change)
            }));
        status.with_own_failure()
    }

    /// For a cluster without a binding.
    pub(crate) fn at(
        cluster: &str,
        stage: Stage,
        detail: Detail,
        since: Option<Timestamp>,
    ) -> Self {
        Self {
            cluster: cluster.into(),
            key: Key::new("", ""),
            binding: String::new(),
            stage,
            revision: String::new(),
            held_back: false,
            unscheduled: false,
            detail,
            since,
            hand_over: None,
            hold: None,
            waits_for_hold: false,
            untracked: BTreeSet::new(),
            running: Running::NoBinding,
            held_since: None,
            is_lasting: false,
            is_behind: false,
            is_outdated: false,
            problems: Vec::new(),
            mismatches: Vec::new(),
            wrong_modes: Vec::new(),
        }
    }

    fn of(binding: &Binding, stage: Stage, detail: Detail, problems: Vec<Problem>) -> Self {
        let since = match &detail {
            _ if binding.is_deleting() => deleted(&binding.object.metadata),
            Detail::Object(problem) if problem.since.is_some() => problem.since,
            // Until the generator has reported on this generation, the conditions' times are an earlier one's.
            _ if stage == Stage::Syncing && last_condition(binding).is_none() => None,
            _ => last_change(binding),
        };
        let is_lasting = match &detail {
            Detail::Object(problem) => problem
                .fault
                .as_ref()
                .is_some_and(|(_, fault)| fault.is_lasting()),
            _ => stage <= Stage::SyncFailed,
        };
        let rollout = binding.current(ConditionType::RolloutStarted);
        let held_back = rollout.filter(|started| started.status == ConditionStatus::False);
        Self {
            key: binding.key.clone(),
            binding: binding.key.to_string(),
            revision: binding.spec.resource_snapshot_name.clone(),
            held_back: held_back.is_some(),
            held_since: held_back.and_then(changed),
            unscheduled: binding.spec.state == BindingState::Unscheduled,
            is_lasting,
            problems,
            ..Self::at(&binding.spec.target_cluster, stage, detail, since)
        }
    }

    fn by_works(
        binding: &Binding,
        assessment: &Assessment,
        undecodable: Option<Detail>,
        secrets: Secrets,
    ) -> Self {
        let works = assessment.works.iter().map(AsRef::as_ref);
        let live: Vec<&Work> = works
            .filter(|work| work.is_live_on(&binding.spec.target_cluster))
            .collect();
        let problems = ranked(
            live.iter()
                .flat_map(|work| Problem::of_work(work, binding.reports_diff(), secrets)),
        );
        let (stage, detail) = match undecodable {
            Some(detail) => (Stage::Undecodable, detail),
            None => first_hand(binding, assessment, &live, &problems),
        };
        let mut status = Self::of(binding, stage, detail, problems);
        if stage == Stage::SyncFailed {
            // If our own plan is sound, the server has refused a write, and the controller keeps trying.
            status.is_lasting = matches!(
                assessment.plan(),
                Some(Plan {
                    outcome: Some(Outcome::Failed(_)),
                    ..
                })
            );
        }
        Self {
            running: running(binding, &live),
            untracked: untracked(assessment, &live),
            ..status
        }
    }

    /// For a user who may not read the Works or their inputs.
    fn by_own_status(binding: &Binding, secrets: Secrets) -> Self {
        let BindingStatus {
            failed_placements: failed,
            drifted_placements: drifted,
            diffed_placements: diffed,
            ..
        } = binding.status().clone();
        let stated = match last_condition(binding) {
            Some(_) => ReportedProblems {
                failed,
                drifted,
                diffed,
                ..Default::default()
            },
            None => ReportedProblems::default(),
        };
        let problems = ranked(Problem::all_of(&stated, false, secrets));
        let (stage, detail) = as_stated(binding, &problems);
        let running = match stage {
            Stage::Available | Stage::NotAvailable => {
                Running::Applied(binding.spec.resource_snapshot_name.clone())
            }
            _ => Running::Unknown,
        };
        let available = binding.current(ConditionType::Available);
        let is_untracked = available.is_some_and(|stated| {
            stated.reason == workgen_api::Reason::NotAllWorkAreAvailabilityTrackable.as_str()
        });
        let untracked = BTreeSet::from_iter(is_untracked.then(|| "some objects".into()));
        Self {
            running,
            untracked,
            ..Self::of(binding, stage, detail, problems)
        }
    }

    /// A failure before the member is listed with those of the objects.
    fn with_own_failure(mut self) -> Self {
        if self.stage <= Stage::SyncFailed {
            self.problems
                .insert(0, Problem::of_binding(&self.detail.to_string(), self.since));
        }
        self
    }

    pub fn is_done(&self) -> bool {
        self.stage.is_done() && !self.held_back && !self.unscheduled && !self.awaits_change()
    }

    pub(crate) fn awaits_change(&self) -> bool {
        self.is_behind || self.is_outdated
    }
}

fn waits_for_hold(binding: &Binding, assessment: &Assessment) -> bool {
    match &assessment.decision {
        Some(Decision::CleanUp(live)) if !live.is_empty() => true,
        Some(Decision::Serve(plan))
            if plan
                .notices
                .iter()
                .any(|notice| notice.kind == NoticeKind::ClusterHeld) =>
        {
            true
        }
        _ => binding.held_since().is_some(),
    }
}

/// Failures come first, and among them what is not applied comes before what is not available.
fn ranked(problems: impl IntoIterator<Item = Problem>) -> Vec<Problem> {
    let mut problems = Vec::from_iter(problems);
    problems.sort_by_key(|problem| (problem.kind, problem.condition.clone()));
    problems
}

fn last_change(binding: &Binding) -> Option<Timestamp> {
    binding
        .status()
        .conditions
        .iter()
        .filter_map(changed)
        .max()
        .or(created(&binding.object.metadata))
}

fn running(binding: &Binding, works: &[&Work]) -> Running {
    let stamped = |work: &&Work| {
        work.labels
            .stamps
            .snapshot_name(binding.placement())
            .unwrap_or_else(|| "an unknown revision".into())
    };
    let revisions = Vec::from_iter(works.iter().map(stamped).collect::<BTreeSet<_>>());
    match <[String; 1]>::try_from(revisions) {
        Ok([one]) if binding.reports_diff() => Running::OnlyCompared(one),
        Ok([one]) if works.iter().all(|work| work.report.applied == Some(true)) => {
            Running::Applied(one)
        }
        Ok([one]) if works.iter().any(|work| work.report.applied == Some(false)) => {
            Running::PartlyApplied(one)
        }
        Ok([one]) => Running::Unconfirmed(one),
        Err(none) if none.is_empty() => Running::NoWork,
        Err(several) => Running::Mixed(several),
    }
}

fn untracked(assessment: &Assessment, works: &[&Work]) -> BTreeSet<String> {
    let rendered = assessment
        .rendering
        .iter()
        .flat_map(|rendering| rendering.works.iter().flatten());
    let manifests = Vec::from_iter(rendered.flat_map(|work| &work.manifests));
    let mut objects = BTreeSet::new();
    for work in works.iter().filter(|work| work.report.untrackable) {
        let named = Vec::from_iter(
            manifests
                .iter()
                .filter(|manifest| work.cannot_track(manifest)),
        );
        if named.is_empty() {
            // The index keeps no names, so those of a pruned revision are unknown.
            objects.insert(format!("some objects in Work {}", work.name()));
        }
        objects.extend(named.iter().map(|manifest| manifest.id.to_string()));
    }
    objects
}
