//! From what a binding wants and what the hub has, to the writes that bring them in line.

mod displaced;
mod handing_over;
mod history;
mod hold;
mod hub;
mod layout;
mod matching;
mod moves;
mod object_move;
mod report_diff;
mod slots;
mod sparing;
mod strategy;
mod write;
mod written_mode;

use std::sync::Arc;

pub use displaced::{Displaced, Harm, displaced};
pub use handing_over::plan;
pub use hold::HELD;
pub(crate) use hold::held;
pub use hub::Hub;
pub use moves::moves;
pub use object_move::Move;
pub(crate) use sparing::Removal;
pub use write::{Write, WriteCause};

use self::{
    layout::LaidOut,
    matching::Unmatched,
    slots::plan_slots,
    strategy::{Strategies, lacking_strategy},
};
use crate::{
    Binding, EnvelopeMode, Failure, FailureKind, Key, Notice, NoticeKind, Outcome, Policy,
    Rendering, WantedWork, Work,
    hand_over::{HandOverWrite, Progress, Proposal},
};

#[derive(Clone, Debug)]
pub struct Plan {
    /// The Works as they are laid out, unless the revision can't be rendered or fails a check.
    wanted: Vec<(Key, Arc<WantedWork>)>,
    /// In order.
    pub writes: Vec<Write>,
    /// Only once every write has succeeded.
    pub deletes: Vec<Arc<Work>>,
    /// How each of those goes.
    pub(crate) removals: Vec<Removal>,
    /// A write that must come before all these. It changes the plan.
    pub(crate) precaution: Option<HandOverWrite>,
    /// Where the Works stand once all that is done. `None` when one of them can't be read, and so nothing is known.
    pub outcome: Option<Outcome>,
    pub notices: Vec<Notice>,
    /// Others' Works that hold a wanted name, bar one of ours, or are being barred. The plan changes when they, or their owners, do.
    pub blockers: Vec<Arc<Work>>,
    /// The plan changes when the member reports, which no other plan does.
    pub(crate) awaits_report: bool,
    /// A hand-over that is due or under way. Its step comes before the writes.
    pub hand_over: Option<Progress>,
    proposal: Option<Proposal>,
    /// It puts back an object that the layout has lost, so a status that says all is well is wrong until then.
    pub(crate) restores_objects: bool,
    /// The envelope override mode that the Works were written in, if the pin names the other.
    pub explained_by: Option<EnvelopeMode>,
}

impl Plan {
    fn new(outcome: Option<Outcome>) -> Self {
        Self {
            wanted: Vec::new(),
            writes: Vec::new(),
            deletes: Vec::new(),
            removals: Vec::new(),
            precaution: None,
            outcome,
            notices: Vec::new(),
            blockers: Vec::new(),
            awaits_report: false,
            hand_over: None,
            proposal: None,
            restores_objects: false,
            explained_by: None,
        }
    }

    fn strategy_only(
        binding: &Binding,
        works: &[Arc<Work>],
        hub: &impl Hub,
        outcome: Outcome,
    ) -> Self {
        let mut plan = Self {
            writes: lacking_strategy(binding, works, &Strategies::new(binding, hub)),
            ..Self::new(Some(outcome))
        };
        plan.defer_leaving_report_diff(binding);
        plan
    }

    /// Says whether a Work must wait for that.
    fn defer_leaving_report_diff(&mut self, binding: &Binding) -> bool {
        let Some(work) = report_diff::defer_leaving(binding, &mut self.writes) else {
            return false;
        };
        if self.outcome == Some(Outcome::InLine) {
            let message = format!(
                "Waiting for the member to compare Work {work}, which leaves ReportDiff after that"
            );
            self.outcome = Some(Outcome::Waiting(message));
        }
        self.awaits_report = true;
        true
    }

    fn undecodable(work: &Work) -> Self {
        let cause = work
            .undecodable
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
        Self::unknown(
            Some(work.key.clone()),
            format!("Work {} can't be decoded ({cause})", work.key),
        )
    }

    fn unknown(work: Option<Key>, message: String) -> Self {
        Self {
            notices: vec![Notice {
                kind: NoticeKind::Undecodable,
                work,
                message,
            }],
            ..Self::new(None)
        }
    }

    /// Ends a message about a difference that the other envelope override mode would explain.
    pub fn flag_hint(&self) -> Option<String> {
        self.explained_by
            .map(|mode| format!(". The Works are what --envelope-overrides={mode} gives"))
    }

    /// Each wanted Work, as it would be written if it did not exist.
    pub fn creations(&self, binding: &Binding) -> impl Iterator<Item = Write> {
        self.wanted.iter().map(|(key, wanted)| Write {
            key: key.clone(),
            cause: WriteCause::Missing,
            existing: None,
            labels: wanted.labels.clone(),
            manifests: Some(wanted.clone()),
            strategy: binding.spec.apply_strategy.clone(),
        })
    }

    /// Whether the binding's status must stay as it is, because a hand-over has put the Works' reports out of date.
    pub fn holds_status(&self) -> bool {
        self.hand_over
            .as_ref()
            .is_some_and(|progress| progress.holds_status)
    }

    /// Whether the Works are right as they are.
    pub fn is_in_line(&self) -> bool {
        self.is_empty() && self.notices.is_empty() && self.outcome == Some(Outcome::InLine)
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty() && self.deletes.is_empty()
    }
}

/// The plan as if no hand-over were under way.
fn plan_works(
    binding: &Binding,
    rendering: &Rendering,
    works: &[Arc<Work>],
    hub: &impl Hub,
    policy: &Policy,
) -> Plan {
    if let Some(work) = works
        .iter()
        .find(|work| work.undecodable.is_some() && !work.terminating)
    {
        return Plan::undecodable(work);
    }
    let as_written = rendering.as_written(binding, works, hub, policy);
    let rendering = as_written.as_ref().unwrap_or(rendering);
    let mut plan = plan_rendered(binding, rendering, works, hub, policy)
        .heeding_holds(binding, works, hub)
        .sparing(binding, works, hub);
    if let Some(modes) = &rendering.modes {
        if rendering.is_written_in_other_mode(binding, works, hub, policy) {
            plan.explained_by = Some(modes.used.mode.other());
        }
        if let Some(message) = modes.used.contradiction(modes.signs) {
            plan.notices.push(Notice {
                kind: NoticeKind::EnvelopeModeContradicted,
                work: None,
                message,
            });
        }
    }
    plan
}

/// Finds each rendered Work on the hub, and lays the objects out among them.
fn arrange(
    binding: &Binding,
    wanted: &[Arc<WantedWork>],
    works: &[Arc<Work>],
    hub: &impl Hub,
    policy: &Policy,
) -> Result<LaidOut, Unmatched> {
    let slots = matching::assign(binding, wanted, works, hub)?;
    layout::lay_out(binding, slots, works, hub, policy).map_err(Unmatched::Overfull)
}

fn plan_rendered(
    binding: &Binding,
    rendering: &Rendering,
    works: &[Arc<Work>],
    hub: &impl Hub,
    policy: &Policy,
) -> Plan {
    let failed = |failure| Plan::strategy_only(binding, works, hub, Outcome::Failed(failure));
    let wanted = match &rendering.works {
        Ok(wanted) => wanted,
        Err(Failure {
            kind: FailureKind::Undecodable,
            message,
        }) => return Plan::unknown(None, message.clone()),
        Err(failure) => return history::without_rendering(binding, failure, works, hub, policy),
    };
    match arrange(binding, wanted, works, hub, policy) {
        Ok(LaidOut {
            hand_over: Some(relief),
            ..
        }) if relief.precedes_revision() => {
            let message = format!(
                "Work {} would be too full, so it first hands objects over",
                relief.giver.key
            );
            Plan {
                proposal: Some(relief),
                ..Plan::strategy_only(binding, works, hub, Outcome::Waiting(message))
            }
        }
        Ok(laid_out) => plan_slots(binding, &laid_out, works, hub, policy).unwrap_or_else(failed),
        Err(Unmatched::Overfull(refused)) => {
            let is_unreported = hub
                .work(&refused.from)
                .is_some_and(|work| !work.report.is_current());
            let plan = if is_unreported && !binding.reports_diff() {
                let message = format!(
                    "Work {} would be too full, and waits for the member's report",
                    refused.from
                );
                Plan::strategy_only(binding, works, hub, Outcome::Waiting(message))
            } else {
                failed(FailureKind::Check.because(refused.to_string()))
            };
            Plan {
                awaits_report: true,
                ..plan
            }
        }
        Err(Unmatched::Invalid(message)) => failed(FailureKind::Check.because(message)),
        Err(Unmatched::Undecodable(work)) => Plan {
            blockers: vec![work.clone()],
            ..Plan::undecodable(&work)
        },
        Err(Unmatched::Foreign(work, message)) => Plan {
            blockers: vec![work],
            ..failed(FailureKind::Check.because(message))
        },
        Err(Unmatched::Duplicates(work, message)) => {
            let notice = Notice {
                kind: NoticeKind::DuplicateEnvelopeWorks,
                work: Some(work),
                message: message.clone(),
            };
            Plan {
                notices: vec![notice],
                ..failed(FailureKind::Check.because(message))
            }
        }
    }
}

/// Gives the binding's strategy, and nothing else, to each of its live Works that lacks it.
pub fn strategy_writes(binding: &Binding, works: &[Arc<Work>], hub: &impl Hub) -> Vec<Write> {
    Plan::strategy_only(binding, works, hub, Outcome::InLine).writes
}
