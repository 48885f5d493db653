//! Fits a plan around a hand-over.

use std::sync::Arc;

use super::{
    Hub, Plan, plan_works,
    strategy::{Strategies, is_forced},
};
use crate::{
    Binding, Outcome, Policy, Rendering, Work,
    hand_over::{Progress, Proposal, Purpose, UnderWay, without_departures},
    work::strategy_token,
};

/// `works` are the binding's own, in any member namespace, terminating ones included.
pub fn plan(
    binding: &Binding,
    rendering: &Rendering,
    works: &[Arc<Work>],
    hub: &impl Hub,
    policy: &Policy,
) -> Plan {
    let works = without_departures(works);
    let mut plan = match UnderWay::find(binding, &works, hub) {
        Some(under_way) => plan_around(&under_way, binding, rendering, &works, hub, policy),
        None => {
            let mut plan = plan_works(binding, rendering, &works, hub, policy);
            let due = plan.proposal.as_ref().filter(|_| plan.can_hand_over());
            plan.hand_over = due.map(|proposal| Progress::proposed(proposal, binding, &works, hub));
            plan
        }
    };
    // A strategy that is not the binding's must end when its reason does.
    let strategy = strategy_token(binding.spec.apply_strategy.as_ref());
    if works
        .iter()
        .any(|work| work.is_live_on(&binding.spec.target_cluster) && work.spec.strategy != strategy)
    {
        plan.blockers
            .extend(Strategies::new(binding, hub).barring_works());
        plan.awaits_report |= works
            .iter()
            .any(|work| is_forced(work, &binding.spec.apply_strategy));
    }
    plan
}

fn plan_around<H: Hub>(
    under_way: &UnderWay<H>,
    binding: &Binding,
    rendering: &Rendering,
    works: &[Arc<Work>],
    hub: &H,
    policy: &Policy,
) -> Plan {
    if let Some(progress) = under_way.before_planning() {
        let outcome = if under_way.is_undisturbed() {
            Outcome::InLine
        } else {
            Outcome::Waiting(progress.to_string())
        };
        let mut plan = Plan::strategy_only(binding, works, hub, outcome);
        plan.writes.retain(|write| !under_way.is_taking(&write.key));
        return Plan {
            hand_over: Some(progress),
            ..plan
        };
    }
    let mut plan = plan_works(binding, rendering, works, hub, policy);
    plan.deletes
        .retain(|work| !under_way.is_returned_giver(work));
    plan.removals
        .retain(|removal| plan.deletes.iter().any(|work| work.key == *removal.work()));
    let progress = under_way.after_planning(plan.proposal.as_ref(), plan.can_hand_over());
    if let Some(stop) = progress.notice() {
        if under_way.purpose() != Purpose::Home {
            plan = Plan::strategy_only(binding, works, hub, Outcome::Waiting(stop.message.clone()));
        }
        plan.notices.push(stop);
    }
    plan.blockers.extend(progress.rivals.iter().cloned());
    Plan {
        hand_over: Some(progress),
        ..plan
    }
}

impl Plan {
    /// A hand-over starts from Works that need nothing else. Only one that a revision needs may leave the binding waiting.
    fn can_hand_over(&self) -> bool {
        let is_for_revision = self
            .proposal
            .as_ref()
            .is_some_and(Proposal::precedes_revision);
        self.is_empty()
            && !self.awaits_report
            && (is_for_revision || self.outcome == Some(Outcome::InLine))
    }
}
