//! The next step of a hand-over whose record exists.

use std::sync::Arc;

use workgen_api::ConditionType;

use super::{HandOver, HandOverWrite, Health, Phase, Progress, Proposal, Purpose, Step, Transfer, record_key};
use crate::{
    Binding, Hub, Key, ObjectId, Work,
    work::objects::{IN_SPEC, OWNED},
};

pub(crate) struct UnderWay<'a, H> {
    binding: &'a Binding,
    record: &'a Arc<Work>,
    hand_over: &'a Arc<HandOver>,
    /// The binding's live Works on the record's cluster.
    live: Vec<&'a Arc<Work>>,
    hub: &'a H,
}

/// What has the giver's name now.
enum GiverNow<'a> {
    Original(&'a Arc<Work>),
    Away,
    Back(&'a Arc<Work>),
    /// Someone has deleted it with the member's finalizer, or given it to another binding.
    Lost,
}

impl<'a, H: Hub> UnderWay<'a, H> {
    pub fn find(binding: &'a Binding, works: &'a [Arc<Work>], hub: &'a H) -> Option<Self> {
        let mut records = works.iter().filter(|work| !work.terminating);
        let (record, hand_over) = records.find_map(|work| Some((work, work.hand_over.as_ref()?)))?;
        let live = works.iter().filter(|work| work.is_live_on(record.cluster())).collect();
        Some(Self { binding, record, hand_over, live, hub })
    }

    pub fn purpose(&self) -> Purpose {
        self.hand_over.purpose
    }

    /// What comes before any plan, and needs no rendering. `None` if the Works may be planned.
    pub fn before_planning(&self) -> Option<Progress> {
        let is_leaving = self.binding.is_deleting() || self.record.cluster() != self.binding.spec.target_cluster;
        let is_overtaken = is_leaving || self.is_overtaken();
        match self.giver() {
            GiverNow::Original(giver) => {
                (is_overtaken || giver.generation != self.hand_over.giver.generation).then(|| self.call_off(giver))
            }
            // The member deletes what the giver owns only if it sees the giver deleted.
            GiverNow::Away if is_leaving => Some(self.at(Phase::CalledOff, Some(self.bring_giver_back()))),
            GiverNow::Away => Some(self.pass_objects()),
            GiverNow::Lost => Some(self.end(Phase::CalledOff)),
            GiverNow::Back(_) if is_leaving => Some(self.end(Phase::CalledOff)),
            // The member drops only what a Work's status lists, and only its reports tell who owns what.
            GiverNow::Back(_) if self.involved().any(|work| !work.report.is_current()) => {
                Some(self.waiting(Phase::Checking, None))
            }
            GiverNow::Back(_) => is_overtaken.then(|| self.end(Phase::CalledOff)),
        }
    }

    /// `proposal` is what the layout asks for now, and `is_in_line` says that the plan has nothing to write.
    pub fn after_planning(&self, proposal: Option<&Proposal>, is_in_line: bool) -> Progress {
        match self.giver() {
            GiverNow::Original(giver) => {
                let is_still_due = proposal.is_some_and(|proposal| {
                    proposal.giver.key == giver.key && proposal.transfers.starts_with(&self.hand_over.transfers)
                });
                // Two can start at once only across a failover.
                let has_rival = self.purpose() == Purpose::Home && self.hub.turn_holder(self.binding).is_some();
                if is_in_line && is_still_due && !has_rival { self.prepare(giver) } else { self.call_off(giver) }
            }
            GiverNow::Back(giver) => self.check(giver, is_in_line),
            GiverNow::Away | GiverNow::Lost => self.at(Phase::Checking, None),
        }
    }

    /// Whether this Work must outlast the record.
    pub fn is_returned_giver(&self, work: &Work) -> bool {
        matches!(self.giver(), GiverNow::Back(giver) if giver.key == work.key)
    }

    /// Whether the binding's status can still speak for the Works that it was written for.
    pub fn is_undisturbed(&self) -> bool {
        let HandOver { giver, works, .. } = &**self.hand_over;
        let are_all_there = works.iter().all(|name| *name == giver.name || self.live(name).is_some());
        self.purpose() == Purpose::Home && !self.is_overtaken() && are_all_there
    }

    /// Whether the Work must keep the strategy that the hand-over gave it.
    pub fn is_taking(&self, work: &Key) -> bool {
        matches!(self.giver(), GiverNow::Away) && self.hand_over.is_taker(work.name())
    }

    fn is_overtaken(&self) -> bool {
        self.record.key != record_key(self.binding) || self.binding.generation() != self.hand_over.binding_generation
    }

    fn key_of(&self, name: &str) -> Key {
        Key::new(self.record.key.namespace(), name)
    }

    fn live(&self, name: &str) -> Option<&'a Arc<Work>> {
        self.live.iter().copied().find(|work| work.name() == name)
    }

    fn involved(&self) -> impl Iterator<Item = &&'a Arc<Work>> {
        self.live.iter().filter(|work| self.hand_over.involves(work))
    }

    fn giver(&self) -> GiverNow<'a> {
        let giver = &self.hand_over.giver;
        match self.live(&giver.name) {
            Some(work) if *work.uid == giver.uid => GiverNow::Original(work),
            Some(work) => GiverNow::Back(work),
            None if self.hub.work(&self.key_of(&giver.name)).is_some() => GiverNow::Lost,
            None => GiverNow::Away,
        }
    }

    fn at(&self, phase: Phase, step: Option<Step>) -> Progress {
        Progress::new(self.hand_over, &self.record.key, phase, step)
    }

    fn end(&self, phase: Phase) -> Progress {
        self.at(phase, Some(Step::Delete(self.record.clone())))
    }

    /// For a time when the giver or a taker has no current report. News of any other kind still gets through.
    fn waiting(&self, phase: Phase, step: Option<Step>) -> Progress {
        let mut others = self.live.iter().filter(|work| !self.hand_over.involves(work));
        let holds_status =
            self.is_undisturbed() && others.all(|work| work.report.is_current()) && !self.has_new_failure();
        Progress { holds_status, ..self.at(phase, step) }
    }

    /// Whether an object that is not being handed over makes the cluster less healthy than it was.
    fn has_new_failure(&self) -> bool {
        let problems = self.live.iter().filter_map(|work| work.report.problems.as_ref());
        problems.flat_map(|problems| &problems.failed).any(|failed| {
            let object = ObjectId::reported(&failed.id).token();
            let is_applied = failed.condition.type_ != ConditionType::Applied.as_str();
            let health = if is_applied { Health::Applied } else { Health::Failing };
            Some(health) < self.hand_over.health
                && self.hand_over.transfers.iter().all(|transfer| transfer.object.token() != object)
        })
    }

    /// A member that leaves the fleet takes its finalizers off all Works, so that it keeps their objects.
    fn has_member(&self) -> bool {
        self.record.finalizers.has_members
    }

    fn call_off(&self, giver: &Arc<Work>) -> Progress {
        if self.has_member() && !giver.finalizers.has_members {
            return self.at(Phase::CalledOff, Some(Step::Write(HandOverWrite::finalizer(giver, true))));
        }
        self.end(Phase::CalledOff)
    }

    fn prepare(&self, giver: &Arc<Work>) -> Progress {
        // The giver's status goes with it, and with that the member's memory of objects that it has yet to drop.
        let step = if !self.has_member() || !giver.report.is_current() {
            None
        } else if let Some(unguarded) = self.live.iter().find(|work| !work.labels.marks.is_marked()) {
            Some(Step::Write(HandOverWrite::guard(unguarded)))
        } else if giver.finalizers.has_members {
            Some(Step::Write(HandOverWrite::finalizer(giver, false)))
        } else {
            Some(Step::Delete(giver.clone()))
        };
        self.at(Phase::Preparing, step)
    }

    fn pass_objects(&self) -> Progress {
        let mut transfers = self.hand_over.transfers.iter();
        let step = if let Some(due) = transfers.find(|transfer| self.is_due(transfer)) {
            let (key, taker) = (self.key_of(&due.to), self.live(&due.to));
            let of_taker = self.hand_over.transfers.iter().filter(|other| other.to == due.to && self.is_due(other));
            let objects = of_taker.map(|transfer| transfer.object.clone()).collect();
            Some(Step::Write(HandOverWrite::take(&key, taker, self.record, self.hand_over, objects)))
        } else {
            self.involved().all(|taker| taker.report.is_current()).then(|| self.bring_giver_back())
        };
        let retreat = step.is_some().then(|| self.bring_giver_back());
        Progress { retreat, ..self.waiting(Phase::Passing, step) }
    }

    /// Whether the object has yet to be added to its taker, and can be.
    fn is_due(&self, transfer: &Transfer) -> bool {
        let object = transfer.object.token();
        let is_lacking = match self.live(&transfer.to) {
            Some(taker) => !taker.lists(object, IN_SPEC) && taker.undecodable.is_none(),
            None => self.hub.work(&self.key_of(&transfer.to)).is_none(),
        };
        is_lacking && self.record.lists(object, IN_SPEC)
    }

    fn is_taken(&self, transfer: &Transfer) -> bool {
        let object = transfer.object.token();
        self.live(&transfer.to).is_some_and(|taker| {
            taker.report.is_current() && taker.lists(object, IN_SPEC) && taker.lists(object, OWNED)
        })
    }

    fn bring_giver_back(&self) -> Step {
        let taken = self.hand_over.transfers.iter().filter(|transfer| self.is_taken(transfer));
        let taken = taken.map(|transfer| transfer.object.clone()).collect();
        let key = self.key_of(&self.hand_over.giver.name);
        Step::Write(HandOverWrite::bring_back(&key, self.record, self.hand_over, taken, self.has_member()))
    }

    fn check(&self, giver: &Work, is_in_line: bool) -> Progress {
        let has_left = |transfer: &Transfer| !giver.lists(transfer.object.token(), IN_SPEC) || self.is_taken(transfer);
        let are_all_taken = self.hand_over.transfers.iter().all(has_left);
        match (self.purpose(), Health::of(&self.live).filter(|_| is_in_line)) {
            (Purpose::Relief, _) if are_all_taken => self.end(Phase::Finished),
            (Purpose::Relief, _) => self.at(Phase::NotTaken, None),
            (Purpose::Home, None) => self.at(Phase::Checking, None),
            (Purpose::Home, Some(_)) if !are_all_taken => self.at(Phase::NotTaken, None),
            (Purpose::Home, health) if health < self.hand_over.health => self.at(Phase::Unhealthy, None),
            (Purpose::Home, Some(_)) => self.end(Phase::Finished),
        }
    }
}
