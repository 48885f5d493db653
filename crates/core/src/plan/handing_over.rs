//! Fits a plan around a hand-over.

use std::sync::Arc;

use super::{Hub, Plan, plan_works};
use crate::{
    Binding, FailureKind, Outcome, Policy, Rendering, Work,
    hand_over::{Progress, Purpose, UnderWay},
};

/// `works` are the binding's own, in any member namespace, terminating ones included.
pub fn plan(binding: &Binding, rendering: &Rendering, works: &[Arc<Work>], hub: &impl Hub, policy: &Policy) -> Plan {
    let Some(under_way) = UnderWay::find(binding, works, hub) else {
        let mut plan = plan_works(binding, rendering, works, hub, policy);
        let due = plan.proposal.as_ref().filter(|_| plan.can_hand_over());
        plan.hand_over = due.map(|proposal| Progress::proposed(proposal, binding, works, hub));
        return plan;
    };
    if let Some(progress) = under_way.before_planning() {
        let outcome = if under_way.is_undisturbed() { Outcome::InLine } else { Outcome::Waiting(progress.to_string()) };
        let mut plan = Plan::strategy_only(binding, works, outcome);
        plan.writes.retain(|write| !under_way.is_taking(&write.key));
        return Plan { hand_over: Some(progress), ..plan };
    }
    let mut plan = plan_works(binding, rendering, works, hub, policy);
    plan.deletes.retain(|work| !under_way.is_returned_giver(work));
    let progress = under_way.after_planning(plan.proposal.as_ref(), plan.can_hand_over());
    if let Some(stop) = progress.notice() {
        if under_way.purpose() == Purpose::Relief {
            plan = Plan::strategy_only(binding, works, Outcome::Failed(FailureKind::Check.because(&stop.message)));
        }
        plan.notices.push(stop);
    }
    Plan { hand_over: Some(progress), ..plan }
}

impl Plan {
    /// A hand-over starts from Works that need nothing else. Only one for relief may leave the binding waiting.
    fn can_hand_over(&self) -> bool {
        let is_for_relief = self.proposal.as_ref().is_some_and(|proposal| proposal.purpose == Purpose::Relief);
        self.is_empty() && !self.awaits_report && (is_for_relief || self.outcome == Some(Outcome::InLine))
    }
}
