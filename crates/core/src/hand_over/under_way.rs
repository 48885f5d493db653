//! The next step of a hand-over whose record exists.

use std::sync::Arc;

use workgen_api::ConditionType;

use super::{
    HandOver, HandOverWrite, Health, Neighbours, Phase, Progress, Proposal, Purpose, Step,
    record_key,
};
use crate::{
    Binding, Hub, Key, ObjectId, Work,
    work::objects::{IN_SPEC, OWNED, Token},
};

pub(crate) struct UnderWay<'a, H> {
    binding: &'a Binding,
    record: &'a Arc<Work>,
    hand_over: &'a Arc<HandOver>,
    /// Each object, with its taker's name.
    passes: Vec<(Token, String)>,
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
    /// `works` are without those that leave, and their records.
    pub fn find(binding: &'a Binding, works: &'a [Arc<Work>], hub: &'a H) -> Option<Self> {
        let mut records = works.iter().filter(|work| !work.terminating);
        let (record, hand_over) =
            records.find_map(|work| Some((work, work.hand_over.as_ref()?)))?;
        let live = works
            .iter()
            .filter(|work| work.is_live_on(record.cluster()))
            .collect();
        Some(Self {
            binding,
            record,
            hand_over,
            passes: hand_over.passes(),
            live,
            hub,
        })
    }

    pub fn purpose(&self) -> Purpose {
        self.hand_over.purpose
    }

    /// What comes before any plan, and needs no rendering. `None` if the Works may be planned.
    pub fn before_planning(&self) -> Option<Progress> {
        let is_leaving =
            self.binding.is_deleting() || self.record.cluster() != self.binding.spec.target_cluster;
        let is_overtaken = is_leaving || self.is_overtaken();
        match self.giver() {
            GiverNow::Original(giver) => (is_overtaken
                || giver.generation != self.hand_over.giver.generation)
                .then(|| self.call_off(giver)),
            // The member deletes what the giver owns only if it sees the giver deleted.
            GiverNow::Away if is_leaving => {
                Some(self.at(Phase::CalledOff, Some(self.bring_giver_back())))
            }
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
                    proposal.giver.key == giver.key
                        && proposal.transfers.starts_with(&self.hand_over.transfers)
                        && proposal.released == self.hand_over.released
                });
                // Two can start at once only across a failover.
                let is_out_of_turn =
                    self.purpose() == Purpose::Home && self.hub.turn_holder(self.binding).is_some();
                if is_in_line && is_still_due && !is_out_of_turn {
                    self.prepare(giver)
                } else {
                    self.call_off(giver)
                }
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
        let are_all_there = works
            .iter()
            .all(|name| *name == giver.name || self.live(name).is_some());
        self.purpose() == Purpose::Home && !self.is_overtaken() && are_all_there
    }

    /// Whether the Work must keep the strategy that the hand-over gave it.
    pub fn is_taking(&self, work: &Key) -> bool {
        matches!(self.giver(), GiverNow::Away) && self.hand_over.is_taker(work.name())
    }

    fn is_overtaken(&self) -> bool {
        self.record.key != record_key(&self.binding.member_namespace(), self.binding.uid())
            || self.binding.generation() != self.hand_over.binding_generation
    }

    fn key_of(&self, name: &str) -> Key {
        Key::new(self.record.key.namespace(), name)
    }

    fn live(&self, name: &str) -> Option<&'a Arc<Work>> {
        self.live.iter().copied().find(|work| work.name() == name)
    }

    fn involved(&self) -> impl Iterator<Item = &&'a Arc<Work>> {
        self.live
            .iter()
            .filter(|work| self.hand_over.involves(work))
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
        let mut others = self
            .live
            .iter()
            .filter(|work| !self.hand_over.involves(work));
        let holds_status = self.is_undisturbed()
            && others.all(|work| work.report.is_current())
            && !self.has_new_failure();
        Progress {
            holds_status,
            ..self.at(phase, step)
        }
    }

    /// Whether an object that is not being handed over makes the cluster less healthy than it was.
    fn has_new_failure(&self) -> bool {
        let problems = self
            .live
            .iter()
            .filter_map(|work| work.report.problems.as_ref());
        problems
            .flat_map(|problems| &problems.failed)
            .any(|failed| {
                let object = ObjectId::reported(&failed.id).token();
                let is_applied = failed.condition.type_ != ConditionType::Applied.as_str();
                let health = if is_applied {
                    Health::Applied
                } else {
                    Health::Failing
                };
                Some(health) < self.hand_over.health
                    && self.passes.iter().all(|(passed, _)| *passed != object)
            })
    }

    /// A member that leaves the fleet takes its finalizers off all Works, so that it keeps their objects.
    fn has_member(&self) -> bool {
        self.record.finalizers.has_members
    }

    fn call_off(&self, giver: &Arc<Work>) -> Progress {
        if self.has_member() && !giver.finalizers.has_members {
            return self.at(
                Phase::CalledOff,
                Some(Step::Write(HandOverWrite::finalizer(giver, true))),
            );
        }
        self.end(Phase::CalledOff)
    }

    fn prepare(&self, giver: &Arc<Work>) -> Progress {
        let rivals = Neighbours::of(giver, self.hub).rivals(self.record);
        // The giver's status goes with it, and with that the member's memory of objects that it has yet to drop.
        let step = if !self.has_member() || !giver.report.is_current() {
            None
        } else if let Some(unguarded) = self.live.iter().find(|work| !work.labels.marks.is_marked())
        {
            Some(Step::Write(HandOverWrite::guard(unguarded)))
        } else if let Some(rival) = rivals.iter().find(|rival| rival.spec.takes_over) {
            Some(Step::Write(HandOverWrite::bar(rival)))
        } else {
            // A rival that the member is still applying as it was could find the giver gone.
            rivals
                .iter()
                .all(|rival| rival.report.is_current())
                .then(|| Step::lift(giver))
        };
        Progress {
            rivals,
            ..self.at(Phase::Preparing, step)
        }
    }

    fn pass_objects(&self) -> Progress {
        let due: Vec<_> = self
            .passes
            .iter()
            .filter(|(object, taker)| self.is_due(*object, taker))
            .collect();
        let step = if let Some((_, first)) = due.first() {
            let objects = due
                .iter()
                .filter(|(_, taker)| taker == first)
                .map(|(object, _)| *object)
                .collect();
            let key = self.key_of(first);
            Some(Step::Write(HandOverWrite::take(
                &key,
                self.live(first),
                self.record,
                self.hand_over,
                objects,
            )))
        } else {
            self.involved()
                .all(|taker| taker.report.is_current())
                .then(|| self.bring_giver_back())
        };
        let retreat = step.is_some().then(|| self.bring_giver_back());
        Progress {
            retreat,
            ..self.waiting(Phase::Passing, step)
        }
    }

    /// Whether the object has yet to be added to its taker, and can be.
    fn is_due(&self, object: Token, taker: &str) -> bool {
        let is_lacking = match self.live(taker) {
            Some(taker) => !taker.lists(object, IN_SPEC) && taker.undecodable.is_none(),
            None => self.hub.work(&self.key_of(taker)).is_none(),
        };
        is_lacking && self.record.lists(object, IN_SPEC)
    }

    fn is_taken(&self, object: Token, taker: &str) -> bool {
        self.live(taker).is_some_and(|taker| {
            taker.report.is_current() && taker.lists(object, IN_SPEC) && taker.lists(object, OWNED)
        })
    }

    fn bring_giver_back(&self) -> Step {
        let taken = self
            .passes
            .iter()
            .filter(|(object, taker)| self.is_taken(*object, taker));
        let taken = taken.map(|(object, _)| *object).collect();
        let key = self.key_of(&self.hand_over.giver.name);
        Step::Write(HandOverWrite::bring_back(
            &key,
            self.record,
            self.hand_over,
            taken,
            self.has_member(),
        ))
    }

    fn check(&self, giver: &Work, is_in_line: bool) -> Progress {
        let has_left = |(object, taker): &(Token, String)| {
            !giver.lists(*object, IN_SPEC) || self.is_taken(*object, taker)
        };
        let are_all_taken = self.passes.iter().all(has_left);
        if self.purpose() != Purpose::Home {
            return if are_all_taken {
                self.end(Phase::Finished)
            } else {
                self.start_over(giver)
            };
        }
        match Health::of(&self.live).filter(|_| is_in_line) {
            None => self.at(Phase::Checking, None),
            Some(_) if !are_all_taken => self.start_over(giver),
            health if health < self.hand_over.health => self.at(Phase::Unhealthy, None),
            Some(_) => self.end(Phase::Finished),
        }
    }

    /// Takes what the giver still owns out of the takers, so that the next attempt wakes the member again. Without the
    /// record, the next plan proposes that attempt.
    fn start_over(&self, giver: &Work) -> Progress {
        for taker in self.involved().filter(|work| work.key != giver.key) {
            let passed = self.passes.iter().map(|(object, _)| *object);
            let is_in_vain = |object: &Token| {
                giver.lists(*object, OWNED)
                    && taker.lists(*object, IN_SPEC)
                    && !taker.lists(*object, OWNED)
            };
            let objects: Vec<_> = passed.filter(is_in_vain).collect();
            if !objects.is_empty() {
                return self.at(
                    Phase::NotTaken,
                    Some(Step::Write(HandOverWrite::take_back(taker, objects))),
                );
            }
        }
        self.end(Phase::NotTaken)
    }
}
