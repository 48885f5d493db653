//! From what a binding wants and what the hub has, to the writes that bring them in line.

mod displaced;
mod handing_over;
mod history;
mod hold;
mod layout;
mod matching;
mod moves;
mod object_move;
mod report_diff;
mod sparing;
mod strategy;
mod write_body;
mod written_mode;

use std::sync::Arc;

pub use displaced::{Displaced, Harm, displaced};
pub use handing_over::plan;
pub use hold::HELD;
pub(crate) use hold::held;
pub use moves::moves;
pub use object_move::Move;
pub(crate) use sparing::Removal;
use workgen_api::ApplyStrategy;

use self::{
    layout::LaidOut,
    matching::{Slot, Unmatched},
    sparing::Precaution,
    strategy::Strategies,
};
use crate::{
    Binding, EnvelopeMode, Failure, FailureKind, Key, Notice, NoticeKind, OnMismatch, Outcome,
    Policy, Rendering, WantedWork, Work, WorkLabels,
    hand_over::{HandOverWrite, Progress, Proposal},
    work::strategy_token,
};

/// What planning asks about objects that aren't the binding's own.
pub trait Hub {
    fn work(&self, key: &Key) -> Option<Arc<Work>>;
    fn has_binding(&self, key: &Key) -> bool;

    /// `None` too if it can't be decoded.
    fn binding(&self, key: &Key) -> Option<Arc<Binding>>;

    /// All Works in a member namespace, of any binding.
    fn works_in(&self, namespace: &str) -> Vec<Arc<Work>>;

    /// Those of them that record a hand-over. Every plan asks for these.
    fn records_in(&self, namespace: &str) -> Vec<Arc<Work>> {
        self.works_in(namespace)
            .into_iter()
            .filter(|work| work.hand_over.is_some())
            .collect()
    }

    /// Why the cluster is held, if it is.
    fn hold(&self, cluster: &str) -> Option<String>;

    /// Another binding of the same placement that is bringing objects home.
    fn turn_holder(&self, _binding: &Binding) -> Option<Key> {
        None
    }
}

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

/// A create or an update.
#[derive(Clone, Debug)]
pub struct Write {
    pub key: Key,
    pub cause: WriteCause,
    pub existing: Option<Arc<Work>>,
    pub(crate) labels: WorkLabels,
    /// `None` keeps the stored ones.
    pub manifests: Option<Arc<WantedWork>>,
    pub(crate) strategy: Option<ApplyStrategy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteCause {
    Missing,
    /// Other manifests, for other stamps.
    Outdated,
    /// Other manifests, for the same stamps.
    Repair,
    /// Other objects of the same revision.
    Layout,
    /// The same manifests, with another strategy and perhaps other labels.
    Strategy,
    /// Labels and annotations alone.
    Labels,
    /// The layout's marks alone.
    Marks,
}

impl WriteCause {
    pub fn changes_spec(self) -> bool {
        !matches!(self, Self::Labels | Self::Marks)
    }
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

    /// The same plan, with what it takes to lose no object that must stay.
    fn sparing(mut self, binding: &Binding, works: &[Arc<Work>], hub: &impl Hub) -> Self {
        match self
            .writes
            .iter()
            .find_map(|write| sparing::before(write, binding, hub))
        {
            Some(Precaution::HandOver(proposal)) => {
                let message = format!(
                    "Work {} first lets go of objects that stay on the member",
                    proposal.giver.key
                );
                let waiting = Self::strategy_only(binding, works, hub, Outcome::Waiting(message));
                return Self {
                    proposal: Some(proposal),
                    wanted: self.wanted,
                    ..waiting
                };
            }
            Some(Precaution::Write(first)) => self.precaution = Some(first),
            None => match self
                .deletes
                .iter()
                .map(|work| Removal::of(work, false, hub))
                .collect()
            {
                Ok(removals) => self.removals = removals,
                Err(first) => self.precaution = Some(*first),
            },
        }
        self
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

fn lacking_strategy(binding: &Binding, works: &[Arc<Work>], strategies: &Strategies) -> Vec<Write> {
    let write = |work: &Arc<Work>| {
        let strategy = strategies.of(Some(work), None);
        (work.spec.strategy != strategy_token(strategy.as_ref())).then(|| Write {
            key: work.key.clone(),
            cause: WriteCause::Strategy,
            existing: Some(work.clone()),
            labels: work.labels.clone(),
            manifests: None,
            strategy,
        })
    };
    works
        .iter()
        .filter(|work| work.is_live_on(&binding.spec.target_cluster))
        .filter_map(write)
        .collect()
}

fn plan_slots(
    binding: &Binding,
    laid_out: &LaidOut,
    works: &[Arc<Work>],
    hub: &impl Hub,
    policy: &Policy,
) -> Result<Plan, Failure> {
    let LaidOut {
        slots,
        relief,
        hand_over,
        restores_objects,
    } = laid_out;
    let evictions: Vec<_> = relief
        .iter()
        .filter(|found| found.cause == object_move::Cause::Evicted)
        .collect();
    let mut plan = Plan {
        proposal: hand_over.clone(),
        restores_objects: *restores_objects,
        ..Plan::new(Some(Outcome::InLine))
    };
    plan.wanted = slots
        .iter()
        .map(|slot| (slot.key.clone(), slot.wanted.clone()))
        .collect();
    // Under ReportDiff the member deletes nothing.
    if let [first, others @ ..] = &evictions[..]
        && !binding.reports_diff()
    {
        let others = if others.is_empty() {
            String::new()
        } else {
            format!(". So do {} more objects", others.len())
        };
        plan.notices.push(Notice {
            kind: NoticeKind::ObjectsEvicted,
            work: Some(first.from.clone()),
            message: format!("{first}{others}"),
        });
    }
    let strategies = Strategies::new(binding, hub);
    // A Work that keeps a mismatch may lack objects that an unwanted Work still has.
    let mut may_delete = true;
    for slot in slots {
        let kept = slot.keeps_mismatch(policy);
        may_delete &= !kept;
        if kept {
            let message = format!(
                "Work {} has the stamps of {} but other manifests, and is left so. Roll out a new revision, or run \
                 with --on-mismatch=repair",
                slot.key, binding.spec.resource_snapshot_name
            );
            plan.notices.push(Notice {
                kind: NoticeKind::WorkMismatch,
                work: Some(slot.key.clone()),
                message,
            });
        }
        if let Some(write) = write_for(slot, &strategies, kept) {
            check_size(binding, &write, policy)?;
            plan.writes.push(write);
        }
    }
    let is_forbidden = |found: &&Move| {
        found.cause == object_move::Cause::Refused
            && relief.iter().all(|allowed| allowed.object != found.object)
    };
    if let Some(forbidden) = moves::between(binding, slots, works, policy)
        .iter()
        .find(is_forbidden)
    {
        return Err(FailureKind::Check.because(forbidden.to_string()));
    }

    let awaited: Vec<_> = slots
        .iter()
        .filter_map(|slot| slot.awaited.clone())
        .collect();
    if let Some(first) = awaited.first() {
        may_delete = false;
        let message = match &first.hand_over {
            Some(departure) => format!(
                "Waiting for the member to let go of an earlier Work {}",
                departure.giver.name
            ),
            None => format!("Waiting for the terminating Work {} to go", first.key),
        };
        plan.outcome = Some(Outcome::Waiting(message));
        // The master's stamps vouch for the others, so it waits with them.
        let must_wait = |key: &Key| {
            slots.last().is_some_and(|master| master.key == *key)
                || slots
                    .iter()
                    .any(|slot| slot.key == *key && slot.awaited.is_some())
        };
        plan.writes.retain(|write| !must_wait(&write.key));
    }
    if may_delete {
        // Unwanted Works stay in ReportDiff while they wait, or the member would apply their old manifests.
        if plan.defer_leaving_report_diff(binding) {
            return Ok(plan);
        }
        let placing = works
            .iter()
            .filter(|work| !work.terminating && work.hand_over.is_none());
        let unwanted = placing.filter(|work| slots.iter().all(|slot| slot.key != work.key));
        plan.deletes = unwanted.cloned().collect();
    } else {
        let mut alone = lacking_strategy(binding, works, &strategies);
        alone.retain(|write| plan.writes.iter().all(|planned| planned.key != write.key));
        plan.writes.splice(0..0, alone);
        plan.defer_leaving_report_diff(binding);
    }
    plan.blockers = awaited;
    Ok(plan)
}

impl Slot {
    fn is_mismatch(&self) -> bool {
        !self.is_intact
            && self.existing.as_ref().is_some_and(|work| {
                work.labels.stamps.matches(&self.wanted.labels.stamps)
                    && !work.has_manifests_of(&self.wanted)
            })
    }

    fn keeps_mismatch(&self, policy: &Policy) -> bool {
        policy.on_mismatch == OnMismatch::Report && self.is_mismatch()
    }
}

fn write_for(slot: &Slot, strategies: &Strategies, keep_manifests: bool) -> Option<Write> {
    let wanted = &slot.wanted;
    // The marks tell what the Work holds, so they stay with manifests that stay.
    let marks = match slot.existing.as_ref().filter(|_| keep_manifests) {
        None => wanted.labels.marks.clone(),
        Some(work) if wanted.labels.marks.is_marked() => work.labels.marks.guarded(),
        Some(work) => work.labels.marks.clone(),
    };
    let stays = slot
        .existing
        .as_ref()
        .is_some_and(|work| keep_manifests || work.has_manifests_of(wanted));
    let strategy = strategies.of(slot.existing.as_deref(), (!stays).then_some(wanted));
    let write = |cause, manifests| {
        let (key, existing) = (slot.key.clone(), slot.existing.clone());
        let labels = WorkLabels {
            marks: marks.clone(),
            ..wanted.labels.clone()
        };
        Some(Write {
            key,
            cause,
            existing,
            labels,
            manifests,
            strategy: strategy.clone(),
        })
    };
    let Some(work) = &slot.existing else {
        return write(WriteCause::Missing, Some(wanted.clone()));
    };
    if !stays {
        let cause = match (slot.has_stamps(work), slot.is_intact) {
            (false, _) => WriteCause::Outdated,
            (true, false) => WriteCause::Repair,
            (true, true) => WriteCause::Layout,
        };
        return write(cause, Some(wanted.clone()));
    }
    let labels_match = slot.has_stamps(work)
        && work.labels.placement == wanted.labels.placement
        && work.labels.envelope == wanted.labels.envelope;
    let cause = if work.spec.strategy != strategy_token(strategy.as_ref()) {
        WriteCause::Strategy
    } else if !labels_match {
        WriteCause::Labels
    } else if work.labels.marks != marks {
        WriteCause::Marks
    } else {
        return None;
    };
    // The rendered manifests spare a read of the stored ones, but only if they are the same to the order.
    write(
        cause,
        (work.spec.content == wanted.content).then(|| wanted.clone()),
    )
}

fn check_size(binding: &Binding, write: &Write, policy: &Policy) -> Result<(), Failure> {
    if matches!(
        write.cause,
        WriteCause::Strategy | WriteCause::Labels | WriteCause::Marks
    ) {
        return Ok(());
    }
    // Serializing is the dear part, so a Work that is plainly small enough is spared it.
    let commas = write
        .manifests
        .as_ref()
        .map_or(0, |wanted| wanted.manifests.len());
    let foreign = write.existing.as_ref().map_or(0, |work| work.foreign.len());
    let marks = 13 * write.labels.marks.count_elsewhere();
    let at_most =
        write.manifest_bytes() + commas + foreign + marks + binding.object.spec.get().len() + 4096;
    if at_most <= policy.max_work_bytes {
        return Ok(());
    }
    let size = write.body(None).map_or(at_most, |body| body.len());
    if size <= policy.max_work_bytes {
        return Ok(());
    }
    Err(FailureKind::Check.because(format!(
        "Work {} would be too large: {size} bytes, and the limit is {} (--max-work-bytes)",
        write.key, policy.max_work_bytes
    )))
}
