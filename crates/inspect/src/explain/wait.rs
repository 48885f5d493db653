//! The verdict of `--wait` on one look at the hub.

use super::cluster::ClusterReport;
use super::issue::State;
use super::overview::Overview;
use super::placement::{PlacementReport, Summary};
use crate::words::text::shortened;

pub enum Look {
    One {
        placement: Box<PlacementReport>,
        cluster: Option<Box<ClusterReport>>,
    },
    All(Overview),
}

impl Look {
    pub fn summaries(&self) -> &[Summary] {
        match self {
            Self::One {
                cluster: Some(report),
                ..
            } => std::slice::from_ref(&report.summary),
            Self::One { placement, .. } => std::slice::from_ref(&placement.summary),
            Self::All(overview) => &overview.placements,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Goal<'a> {
    /// Nothing is judged while the rollout still heads for this revision.
    pub after_revision: Option<&'a str>,
    /// A run that waits for a person has come far enough.
    pub ends_at_approval: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judgement {
    Arrived,
    /// It will never arrive by itself.
    Failed,
    /// It takes a person, unless that changes in a moment.
    Idle,
    Moving,
}

/// With a line of progress, which is empty on arrival.
pub fn judge(look: &Look, goal: Goal) -> (Judgement, String) {
    if let (Some(old), Look::One { placement, .. }) = (goal.after_revision, look)
        && placement.goal_revision.as_deref() == Some(old)
    {
        return before_the_revision(placement, old);
    }
    let has_arrived = |summary: &&Summary| {
        let is_at_approval = summary.run_waits_for_person && summary.lasting_state.is_none();
        summary.state.is_well() || goal.ends_at_approval && is_at_approval
    };
    let pending = Vec::from_iter(
        look.summaries()
            .iter()
            .filter(|summary| !has_arrived(summary)),
    );
    let Some(first) = pending.first() else {
        return (Judgement::Arrived, String::new());
    };
    let lasting = Vec::from_iter(pending.iter().filter_map(|summary| summary.lasting_state));
    let judgement = if lasting.is_empty() {
        Judgement::Moving
    } else if lasting.iter().all(|state| *state == State::Waiting) {
        Judgement::Idle
    } else {
        Judgement::Failed
    };
    let which = match look {
        Look::One { .. } => String::new(),
        Look::All(all) => format!(
            "{} of {} placements to go. {}: ",
            pending.len(),
            all.placements.len(),
            first.key()
        ),
    };
    let Summary {
        state,
        done,
        total,
        why,
        ..
    } = first;
    (
        judgement,
        format!(
            "{which}{}, {done} of {total} done: {}",
            state.as_str(),
            shortened(why)
        ),
    )
}

/// Invalid selectors never give a revision, and neither does a run that has failed to initialize.
fn before_the_revision(placement: &PlacementReport, old: &str) -> (Judgement, String) {
    let progress = format!("waiting for a revision after {old}");
    if let Some(run) = &placement.failed_run {
        return (
            Judgement::Failed,
            format!("{progress}, but the update run {run} failed to initialize"),
        );
    }
    let has_failed = placement
        .issues
        .iter()
        .any(|issue| issue.clusters.is_empty() && issue.state == State::Failed);
    (
        if has_failed && placement.run.is_none() {
            Judgement::Failed
        } else {
            Judgement::Moving
        },
        progress,
    )
}
