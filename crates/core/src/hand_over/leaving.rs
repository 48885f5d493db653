//! A Work that goes for good while some of its objects stay. Its record needs no binding, so an offline member holds up
//! no placement's deletion.

use std::{borrow::Cow, sync::Arc};

use super::{
    Giver, HandOver, HandOverWrite, Neighbours, Phase, Progress, Purpose, Step, record_key,
};
use crate::{
    Hub, Key, Work,
    work::objects::{DELETABLE, IN_SPEC, IN_STATUS, ONLY_COMPARED, Token, UNDELETABLE},
};

fn departure_of(record: &Work) -> Option<&Arc<HandOver>> {
    record
        .hand_over
        .as_ref()
        .filter(|hand_over| hand_over.is_departure())
}

/// The record of a Work of this name that is leaving. Until that is gone, a new Work of the name would inherit the
/// objects, and the sweep would take its AppliedWork.
pub fn departure_from(key: &Key, hub: &impl Hub) -> Option<Arc<Work>> {
    let mut records = hub.records_in(key.namespace()).into_iter();
    records.find(|record| {
        departure_of(record).is_some_and(|departure| departure.giver.name == key.name())
    })
}

pub(super) fn is_leaving(work: &Work, hub: &impl Hub) -> bool {
    departure_from(&work.key, hub).is_some()
}

/// A binding's Works, less those that are leaving and their records. Both count as gone for it.
pub fn without_departures(works: &[Arc<Work>]) -> Cow<'_, [Arc<Work>]> {
    if works.iter().all(|work| departure_of(work).is_none()) {
        return works.into();
    }
    let givers: Vec<_> = works
        .iter()
        .filter_map(|work| Some(&*departure_of(work)?.giver.uid))
        .collect();
    works
        .iter()
        .filter(|work| departure_of(work).is_none() && !givers.contains(&&*work.uid))
        .cloned()
        .collect()
}

/// Where each departure among a binding's Works stands. On a held cluster none takes a step.
pub fn departures(works: &[Arc<Work>], hub: &impl Hub) -> Vec<Progress> {
    let progress = |record: &Arc<Work>| {
        let departure = departure_of(record)?;
        let (phase, step) = match departure.original_giver(record, hub) {
            // Someone has deleted it with the member's finalizer, so nothing is left to save.
            Some(giver) if giver.terminating && giver.finalizers.has_members => {
                (Phase::CalledOff, Some(Step::Delete(record.clone())))
            }
            Some(giver) if giver.terminating => (Phase::Sweeping, None),
            Some(giver) => (
                Phase::Trimming,
                trim_and_lift(departure, record, &giver, hub),
            ),
            None => sweep(departure, record, hub),
        };
        let step = step.filter(|_| hub.hold(record.cluster()).is_none());
        Some(Progress::new(departure, &record.key, phase, step))
    };
    works
        .iter()
        .filter(|work| !work.terminating)
        .filter_map(progress)
        .collect()
}

impl HandOverWrite {
    /// The record that must take the place of this Work's deletion, if any.
    pub(crate) fn departure(giver: &Arc<Work>, released: Vec<Token>) -> Option<Self> {
        // Without its finalizer the member deletes nothing: it has never seen the Work, or has left the fleet.
        if released.is_empty() || !giver.finalizers.has_members {
            return None;
        }
        let hand_over = HandOver {
            purpose: Purpose::Leave,
            giver: Giver {
                name: giver.name().into(),
                uid: giver.uid.to_string(),
                generation: giver.generation,
                shell: serde_json::Value::Null,
            },
            transfers: Vec::new(),
            released,
            binding_generation: 0,
            apply_strategy: None,
            works: Vec::new(),
            health: None,
        };
        Some(Self::record(
            &record_key(giver.key.namespace(), &giver.uid),
            &Arc::new(hand_over),
            giver,
        ))
    }
}

fn trim_and_lift(
    departure: &Arc<HandOver>,
    record: &Work,
    giver: &Arc<Work>,
    hub: &impl Hub,
) -> Option<Step> {
    let objects = || giver.spec.objects.having(IN_SPEC | IN_STATUS);
    if objects().any(|(object, _)| !departure.releases(object)) {
        // The member goes by the status: it must find there all that goes, and nothing that stays.
        let is_misleading = |(object, flags): (Token, u64)| {
            let wrong = if departure.releases(object) {
                DELETABLE | ONLY_COMPARED
            } else {
                UNDELETABLE
            };
            flags & wrong != 0
        };
        if objects().any(is_misleading) {
            return Some(Step::Write(HandOverWrite::condemn_the_rest(
                giver, departure,
            )));
        }
        return (giver.spec.load.count > 0)
            .then(|| Step::Write(HandOverWrite::empty(giver, &departure.released)));
    }
    // The end of the bar is what wakes the member for an heir, which it may otherwise try only after minutes.
    let heirs = Neighbours::of(giver, hub).rivals(record);
    match heirs.iter().find(|heir| heir.spec.takes_over) {
        Some(heir) => Some(Step::Write(HandOverWrite::bar(heir))),
        None => Some(Step::lift(giver)),
    }
}

/// The record places the giver's AppliedWork with the finalizer `orphan`, and then drops it. To delete the record while
/// it lists the AppliedWork would destroy all the objects.
fn sweep(departure: &HandOver, record: &Arc<Work>, hub: &impl Hub) -> (Phase, Option<Step>) {
    let delete = Some(Step::Delete(record.clone()));
    if record.spec.reports_diff {
        // Someone has created a Work of that name, so the AppliedWork is in use.
        if hub
            .work(&Key::new(record.key.namespace(), &departure.giver.name))
            .is_some()
        {
            return (Phase::CalledOff, delete);
        }
        (
            Phase::Sweeping,
            Some(Step::Write(HandOverWrite::sweep(
                record,
                &departure.giver.name,
            ))),
        )
    } else if record.spec.load.count > 0 {
        let is_placed = record.report.applied == Some(true);
        (
            Phase::Sweeping,
            is_placed.then(|| Step::Write(HandOverWrite::empty(record, &[]))),
        )
    } else if record.report.is_current() {
        (Phase::Finished, delete)
    } else {
        (Phase::Sweeping, None)
    }
}
