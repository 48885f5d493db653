//! What each action's result changes.

use workgen_api::{BindingStatus, ConditionStatus, ConditionType};

use super::{
    Action, Announcement, Class, Fault, Now, Pass, PassOutcome, Rendered, Reply,
    cleanup::CleanUp,
    stall::{Refusal, Stall},
    state::State,
};
use crate::{Binding, Notice, NoticeKind, Write, WriteCause};

impl Pass {
    /// `binding` is the one that the action was decided on, if there was one.
    pub fn record(
        &mut self,
        action: &Action,
        binding: Option<&Binding>,
        result: Result<Reply, Fault>,
        now: Now,
    ) {
        match (result, self.departing.target.take()) {
            (Ok(Reply::HandedOver(_)), Some(_)) => {}
            (Ok(reply), _) => self.succeeded(binding, reply, now),
            (Err(fault), Some(work)) => self.departure_failed(&work, &fault, now),
            (Err(fault), None) => self.failed(action, binding, fault, now),
        }
    }

    fn succeeded(&mut self, binding: Option<&Binding>, reply: Reply, now: Now) {
        match reply {
            Reply::BindingRead => self.memory.to_reread.binding = false,
            Reply::WorkRead(key) => self.memory.to_reread.works.remove(key),
            Reply::WorksListed => {
                self.clean_up = CleanUp::Listed;
                self.decisions += 1;
            }
            Reply::CaughtUp => self.caught_up = true,
            Reply::BindingConfirmed => self.clean_up = CleanUp::Confirmed,
            Reply::Rendered(rendering) => {
                self.rendered = Some(Rendered {
                    inputs: self.last_view.inputs,
                    rendering,
                    is_verified: false,
                });
            }
            Reply::Outdated => {}
            Reply::InputsVerified => {
                if let Some(rendered) = &mut self.rendered {
                    rendered.is_verified = true;
                }
            }
            Reply::FinalizerAdded { binding_uid } => {
                self.memory.orphans.finalizer_added(binding_uid.into());
                // No leader has written Works without the finalizer, and the reply is the binding as it is.
                self.caught_up = true;
                self.decisions += 1;
            }
            Reply::AbandonNoted => self.decisions += 1,
            Reply::PlacementVerified => self.is_placement_verified = true,
            Reply::FinalizerRemoved => self.ending = Some(PassOutcome::Deleted),
            Reply::WorkWritten {
                write,
                uid,
                raised_generation,
            } => self.wrote(write, uid, raised_generation, now),
            Reply::HandedOver(write) => self.handed_over(write),
            Reply::WorkDeleted(key) => self.memory.orphans.forget(key),
            Reply::StatusWritten(status) => {
                let news = binding.and_then(|binding| new_failure(binding, status));
                self.announcements.extend(news.map(Announcement::Event));
            }
        }
    }

    fn wrote(&mut self, write: &Write, uid: Box<str>, raised_generation: bool, now: Now) {
        if raised_generation {
            self.memory.progress.insert(&write.key);
        }
        let Some(work) = &write.existing else {
            return self.memory.orphans.work_created(&write.key, uid);
        };
        if write.cause == WriteCause::Strategy && work.report.conflicts_with_itself {
            self.memory.waits.note_force(work, now.instant);
        }
        if write.cause == WriteCause::Repair {
            let message = format!(
                "Work {} had other manifests at generation {}, and was rewritten",
                work.key, work.generation
            );
            self.announce_once(Notice {
                kind: NoticeKind::WorkRepaired,
                work: Some(work.key.clone()),
                message,
            });
        }
    }

    fn failed(&mut self, action: &Action, binding: Option<&Binding>, fault: Fault, now: Now) {
        let was_last = self.ending.take().is_some();
        let is_writing = matches!(self.memory.state, State::Writing(_));
        match action {
            Action::WriteWork(write) => {
                if fault.is_ambiguous && write.cause.changes_spec() {
                    self.memory.progress.insert(&write.key);
                }
                return self.refused(Refusal::of(write, fault), binding, now);
            }
            Action::DeleteWork { key, uid, .. } if is_writing => {
                let refusal = Refusal {
                    work: key.clone(),
                    uid: Some(uid.clone()),
                    was_strategy_only: false,
                    fault,
                };
                return self.refused(refusal, binding, now);
            }
            // An orphan that has changed is no longer the Work that we created.
            Action::DeleteWork {
                key, version: None, ..
            } if fault.class == Class::Conflict => {
                return self.memory.orphans.forget(key);
            }
            Action::DeleteWork { key, .. } => self.memory.to_reread.works.insert(key),
            Action::HandOver(write) => self.hand_over_failed(write, &fault),
            Action::AddFinalizer { .. } | Action::RemoveFinalizer => {
                self.binding_write_failed("finalizer", &fault)
            }
            Action::NoteAbandon(_) => self.binding_write_failed("annotations", &fault),
            Action::WriteStatus(_) if was_last => self.binding_write_failed("status", &fault),
            Action::WriteStatus(_) if fault.class == Class::Conflict => {
                self.has_published_early = false
            }
            Action::WriteStatus(_) => return self.binding_write_failed("status", &fault),
            // A read that failed has changed nothing.
            Action::ReadBinding
            | Action::ReadWork(_)
            | Action::ListWorks
            | Action::CatchUp
            | Action::ConfirmBinding
            | Action::VerifyPlacement
            | Action::Render(_)
            | Action::VerifyInputs { .. }
            | Action::Done { .. } => {}
        }
        // No reply to a read of the binding says NotFound: that is a success, and the next view lacks it.
        if matches!(fault.class, Class::Conflict | Class::NotFound)
            && !matches!(action, Action::ReadBinding)
        {
            return self.conflict();
        }
        self.warn(format!(
            "the pass failed and will be repeated: {}",
            fault.message
        ));
        self.memory.state.stop_writing();
        self.memory.retries.not_before = fault.retry_after.map(|wait| now.instant + wait);
        self.ending = Some(PassOutcome::Error);
    }

    /// A conflict is normal, and never published. All is read and decided again.
    fn conflict(&mut self) {
        self.announcements.push(Announcement::Conflict);
        self.memory.state.stop_writing();
        self.memory.to_reread.binding = true;
        self.clean_up = CleanUp::Unconfirmed;
        self.decisions += 1;
    }

    fn binding_write_failed(&mut self, what: &str, fault: &Fault) {
        self.memory.to_reread.binding |= fault.is_ambiguous;
        if let (State::Stalled(stall), Class::Forbidden) = (&mut self.memory.state, fault.class) {
            stall.suspect_lock_out();
        }
        if matches!(fault.class, Class::Forbidden | Class::Invalid) {
            let message = format!("can't write the binding's {what}: {}", fault.message);
            self.announce_once(Notice {
                kind: NoticeKind::BindingWriteRefused,
                work: None,
                message,
            });
        }
    }

    /// A Work's write or deletion failed. That is no error of the pass: it becomes a stall, which the next step reports.
    fn refused(&mut self, refusal: Refusal, binding: Option<&Binding>, now: Now) {
        let Fault {
            class,
            is_ambiguous,
            retry_after,
            ..
        } = refusal.fault;
        let is_conflict =
            class == Class::Conflict || class == Class::NotFound && refusal.uid.is_some();
        if is_conflict || is_ambiguous {
            self.memory.to_reread.works.insert(&refusal.work);
        }
        if is_conflict {
            if let State::Stalled(stall) = &mut self.memory.state {
                stall.strategy_failed(class);
            }
            return self.conflict();
        }
        let earlier = match &self.memory.state {
            State::Writing(writing) => writing.retries.as_deref(),
            state => state.stall(),
        };
        if earlier.is_none_or(|earlier| earlier.refusal.fault.class != class) {
            self.warn(format!(
                "can't write Work {}: {}",
                refusal.work, refusal.fault.message
            ));
        }
        match &mut self.memory.state {
            State::Writing(writing) => {
                let mut stall = Stall::after(
                    writing.retries.take(),
                    writing.since,
                    refusal,
                    writing.inputs,
                    now,
                );
                // Once the status says Unknown, we know that we could write it before this attempt.
                let synchronized =
                    binding.and_then(|binding| binding.current(ConditionType::WorkSynchronized));
                if self.last_view.is_locked_out
                    && synchronized.is_none_or(|stored| stored.status == ConditionStatus::True)
                {
                    stall.suspect_lock_out();
                }
                // While the fault may pass, leaving ReportDiff waits for the manifests, or the old ones would be applied.
                let enters_report_diff =
                    binding.is_some_and(Binding::reports_diff) && retry_after.is_none();
                if writing.has_failed || stall.failure.is_some() || enters_report_diff {
                    stall.strategy_due = Some(now.instant);
                }
                self.memory.state = State::Stalled(Box::new(stall));
            }
            State::Stalled(stall) => stall.strategy_failed(class),
            State::Undecided | State::Settled { .. } => {}
        }
    }
}

/// The failure that a status tells of, unless the binding told of it before.
fn new_failure(before: &Binding, status: &BindingStatus) -> Option<Notice> {
    let notice = Notice::of_failure(status)?;
    let is_current = |condition: &workgen_api::Condition| {
        condition.observed_generation == Some(before.generation())
    };
    let was_told = before
        .status()
        .conditions
        .iter()
        .any(|stored| is_current(stored) && stored.message == notice.message);
    (!was_told).then_some(notice)
}
