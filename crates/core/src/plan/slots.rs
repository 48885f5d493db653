//! The writes and deletions that give each Work what the layout has for it.

use std::sync::Arc;

use super::{
    Hub, Move, Plan, Write, WriteCause,
    layout::LaidOut,
    matching::Slot,
    moves, object_move,
    strategy::{Strategies, lacking_strategy},
};
use crate::{
    Binding, Failure, FailureKind, Key, Notice, NoticeKind, OnMismatch, Outcome, Policy, Work,
    WorkLabels, work::strategy_token,
};

pub(super) fn plan_slots(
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
    pub(super) fn is_mismatch(&self) -> bool {
        !self.is_intact
            && self.existing.as_ref().is_some_and(|work| {
                work.labels.stamps.matches(&self.wanted.labels.stamps)
                    && !work.has_manifests_of(&self.wanted)
            })
    }

    pub(super) fn keeps_mismatch(&self, policy: &Policy) -> bool {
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
