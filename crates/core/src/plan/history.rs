//! Works that were written for a binding's spec, which can no longer be rendered.

use std::sync::Arc;

use workgen_api::ConditionType;

use super::{Hub, Plan};
use crate::{
    Binding, Failure, FailureKind, Marks, Notice, NoticeKind, OnMismatch, Outcome, Policy, Stamps,
    Work, render::base_name,
};

/// Ends the message of a failure that no Work's stamps can undo. The status is what remembers it over a restart.
const LOST: &str = ", and one of the Works that were written for it has gone";

impl Failure {
    /// The same failure, for a binding that we have seen lose a Work.
    pub(crate) fn after_a_loss(&self) -> Self {
        match self.kind {
            FailureKind::Missing | FailureKind::Incomplete | FailureKind::Override => {
                FailureKind::Lost.because(format!("{self}{LOST}"))
            }
            _ => self.clone(),
        }
    }
}

/// What follows from a rendering that failed.
pub(super) fn without_rendering(
    binding: &Binding,
    failure: &Failure,
    works: &[Arc<Work>],
    hub: &impl Hub,
    policy: &Policy,
) -> Plan {
    let with_outcome = |outcome| Plan::strategy_only(binding, works, hub, outcome);
    let is_tolerable = failure.kind.is_absence()
        || failure.kind == FailureKind::Override && policy.on_mismatch == OnMismatch::Report;
    let wanted = Stamps::wanted(&binding.spec);
    let vouches = |work: &&Arc<Work>| work.labels.stamps.vouch_for(&wanted, binding.placement());
    let placing = works
        .iter()
        .filter(|work| work.cluster() == binding.spec.target_cluster && work.hand_over.is_none());
    let (terminating, live): (Vec<_>, Vec<_>) = placing.partition(|work| work.terminating);
    let master = format!("{}-work", base_name(&binding.placement_key()));
    let was_written = live.iter().any(|work| work.name() == master) && live.iter().all(vouches);

    let published = ConditionType::Overridden
        .find(&binding.status().conditions)
        .is_some_and(|stored| {
            let is_current = stored.observed_generation == Some(binding.generation());
            stored.message.ends_with(LOST)
                && (is_current || stored.message == failure.after_a_loss().message)
        });
    if is_tolerable
        && (published || terminating.iter().any(vouches) || was_written && lacks_a_holder(&live))
    {
        return with_outcome(Outcome::Failed(failure.after_a_loss()));
    }
    if !is_tolerable || !was_written {
        return with_outcome(Outcome::Failed(failure.clone()));
    }
    let mut plan = with_outcome(Outcome::InLine);
    if failure.kind == FailureKind::Override {
        let message =
            format!("The Works are left as they are, but the next rollout will fail: {failure}");
        plan.notices.push(Notice {
            kind: NoticeKind::WorkMismatch,
            work: None,
            message,
        });
    }
    plan
}

/// Whether the homes count on more displaced objects than the Works hold.
fn lacks_a_holder(live: &[&Arc<Work>]) -> bool {
    let marks = || live.iter().map(|work| &work.labels.marks);
    marks().map(Marks::count_elsewhere).sum::<usize>()
        > marks().map(|marks| marks.displaced as usize).sum()
}
