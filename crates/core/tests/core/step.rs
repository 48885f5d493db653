//! The step, driven as the controller drives it, with scripted faults and a clock that the test sets.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use workgen_core::step::*;

use crate::fleet::*;

struct Driver {
    fleet: Fleet,
    memory: Memory,
    start: Instant,
    may_lack_writes: bool,
    is_locked_out: bool,
}

impl Driver {
    /// With a status for its Works, which have then been given a new revision that drops one.
    fn rolling_out() -> Self {
        let mut driver = Self::of(Fleet::served());
        driver.pass(0, &[]);
        driver.fleet.roll_out(vec![vec![config_map("a", "2")]]);
        driver
    }

    fn of(fleet: Fleet) -> Self {
        Self {
            fleet,
            memory: Memory::default(),
            start: Instant::now(),
            may_lack_writes: false,
            is_locked_out: false,
        }
    }

    /// Runs a pass so many seconds in. Each fault strikes the first action whose name starts so. Returns what was done.
    fn pass(&mut self, seconds: u64, faults: &[(&str, Class)]) -> String {
        let now = Now {
            instant: self.start + Duration::from_secs(seconds),
            wall: Timestamp::UNIX_EPOCH,
            jitter: 0.0,
        };
        let (mut pass, mut faults, mut done) = (
            Pass::new(std::mem::take(&mut self.memory)),
            faults.to_vec(),
            Vec::new(),
        );
        loop {
            let (binding, works) = (self.fleet.binding(), self.fleet.works());
            let view = View {
                key: &binding.key,
                binding: Found::Binding(&binding),
                cluster: Some(&self.fleet.cluster),
                placement: None,
                works: &works,
                inputs: fingerprint(&(binding.generation(), self.fleet.parts.len())),
                may_lack_writes: self.may_lack_writes,
                is_locked_out: self.is_locked_out,
                hub: &self.fleet,
                policy: &self.fleet.policy,
            };
            let action = pass.next(&view, now);
            let name = describe(&action);
            done.extend(events(&mut pass));
            if let Action::Done { again, .. } = action {
                self.memory = pass.memory;
                done.push(
                    name + &again
                        .map(|at| format!(" for {:?}", at - now.instant))
                        .unwrap_or_default(),
                );
                return done.join(", ");
            }
            let fault = faults
                .iter()
                .position(|(at, _)| name.starts_with(at))
                .map(|at| faults.remove(at).1);
            done.push(if fault.is_some() { name + "!" } else { name });
            let fault = fault.map(|class| Fault {
                class,
                message: "no".into(),
                retry_after: None,
                is_ambiguous: class == Class::Passing,
            });
            let result = fault.map_or_else(|| Ok(carry_out(&mut self.fleet, &action)), Err);
            pass.record(&action, Some(&binding), result, now);
        }
    }
}

/// Does to the fleet what the controller would do to the hub.
pub fn carry_out<'a>(fleet: &mut Fleet, action: &'a Action) -> Reply<'a> {
    match action {
        Action::ReadBinding => Reply::BindingRead,
        Action::ReadWork(key) => Reply::WorkRead(key),
        Action::ListWorks => Reply::WorksListed,
        Action::CatchUp => Reply::CaughtUp,
        Action::ConfirmBinding => Reply::BindingConfirmed,
        Action::Render(_) => Reply::Rendered(fleet.rendering()),
        Action::VerifyInputs { .. } => Reply::InputsVerified,
        Action::VerifyPlacement => Reply::PlacementVerified,
        Action::NoteAbandon(note) => {
            fleet.binding = json!(fleet.binding().with_marks(note.as_deref()));
            Reply::AbandonNoted
        }
        Action::AddFinalizer { abandon_note } => {
            fleet.binding = json!(fleet.binding().with_marks(abandon_note.as_deref()));
            Reply::FinalizerAdded { binding_uid: "u" }
        }
        Action::RemoveFinalizer => Reply::FinalizerRemoved,
        Action::WriteWork(write) => Reply::WorkWritten {
            write,
            uid: write.key.name().into(),
            raised_generation: fleet.write(write),
        },
        Action::HandOver(_) => panic!("a hand-over takes a member, which the model has"),
        Action::DeleteWork { key, .. } => {
            fleet.works.remove(key.name());
            Reply::WorkDeleted(key)
        }
        Action::WriteStatus(status) => {
            fleet.binding["status"] = json!(status);
            Reply::StatusWritten(status)
        }
        Action::Done { .. } => panic!("the pass is over"),
    }
}

fn events(pass: &mut Pass) -> impl Iterator<Item = String> {
    pass.announcements
        .drain(..)
        .filter(|announcement| matches!(announcement, Announcement::Event(_)))
        .map(|_| "Event".into())
}

fn describe(action: &Action) -> String {
    match action {
        Action::WriteWork(write) => format!("write {}", write.key.name()),
        Action::DeleteWork { key, .. } => format!("delete {}", key.name()),
        Action::WriteStatus(status) => {
            format!("status {}", status.conditions.last().unwrap().reason)
        }
        Action::Done { outcome, .. } => outcome.as_str().into(),
        other => format!("{other:?}")
            .split(['(', ' '])
            .next()
            .unwrap()
            .into(),
    }
}

#[test]
fn a_binding_is_served_by_its_state() {
    let new = |change: fn(&mut Value)| {
        let mut fleet = Fleet::new(vec![vec![], vec![]]);
        fleet.binding["metadata"]["finalizers"] = json!([]);
        change(&mut fleet.binding);
        Driver::of(fleet).pass(0, &[])
    };
    assert_eq!(
        new(|_| ()),
        "AddFinalizer, Render, VerifyInputs, write p-0, write p-work, status ApplyInProgress, in_line"
    );
    assert_eq!(
        new(|binding| binding["metadata"]["generation"] = 9.into()),
        "skipped"
    );
    assert_eq!(
        new(|binding| binding["spec"]["state"] = "Scheduled".into()),
        "skipped"
    );
    assert_eq!(
        new(|binding| binding["metadata"]["deletionTimestamp"] = "t".into()),
        "skipped"
    );

    let mut deleting = Driver::of(Fleet::served());
    deleting.fleet.binding["metadata"]["deletionTimestamp"] = "t".into();
    assert_eq!(
        deleting.pass(0, &[]),
        "VerifyPlacement, ConfirmBinding, delete p-0, delete p-work, ListWorks, RemoveFinalizer, deleted"
    );
}

#[test]
fn each_fault_in_a_rollout_has_its_answer() {
    use Class::*;
    const REST: &str = "ConfirmBinding, delete p-0, status ApplyInProgress, in_line";
    let table: &[(&[(&str, Class)], String)] = &[
        (&[], format!("write p-work, {REST}")),
        (
            &[("write", Conflict)],
            format!("write p-work!, ReadBinding, ReadWork, write p-work, {REST}"),
        ),
        (
            &[("write", NotFound)],
            format!("write p-work!, ReadBinding, ReadWork, write p-work, {REST}"),
        ),
        (
            &[("Confirm", Conflict)],
            format!("write p-work, ConfirmBinding!, ReadBinding, {REST}"),
        ),
        (
            &[("Confirm", Passing)],
            "write p-work, ConfirmBinding!, error for 100ms".into(),
        ),
        (
            &[("write", Passing)],
            "write p-work!, waiting for 100ms".into(),
        ),
        (
            &[("write", Forbidden)],
            "write p-work!, status SyncWorkFailed, Event, failed for 100ms".into(),
        ),
        (
            &[("write", Invalid)],
            "write p-work!, status SyncWorkFailed, Event, failed for 600s".into(),
        ),
    ];
    for (faults, expected) in table {
        assert_eq!(
            Driver::rolling_out().pass(0, faults),
            format!("Render, VerifyInputs, {expected}")
        );
    }
    assert_eq!(
        Driver::rolling_out().pass(0, &[("Verify", Passing)]),
        "Render, VerifyInputs!, error for 100ms"
    );
    let mut new_leader = Driver {
        may_lack_writes: true,
        ..Driver::rolling_out()
    };
    assert_eq!(
        new_leader.pass(0, &[]),
        format!("Render, VerifyInputs, CatchUp, write p-work, {REST}")
    );
}

#[test]
fn a_passing_fault_is_silent_then_unknown_then_failed() {
    let mut driver = Driver::rolling_out();
    let statuses = [0, 4, 5, 59, 60].map(|seconds| {
        let done = driver.pass(seconds, &[("write", Class::Passing)]);
        done.split(", ")
            .find_map(|action| action.strip_prefix("status "))
            .unwrap_or("")
            .to_owned()
    });
    assert_eq!(
        statuses,
        ["", "", "WorkNotSynchronizedYet", "", "SyncWorkFailed"]
    );
}

#[test]
fn a_refusal_during_a_lock_out_counts_only_once_a_status_got_through_before_it() {
    let mut driver = Driver::rolling_out();
    let both = [("write", Class::Forbidden), ("status", Class::Forbidden)];
    assert!(driver.pass(0, &both).contains("status SyncWorkFailed!"));
    driver.is_locked_out = true;
    assert!(
        driver
            .pass(1, &both[..1])
            .contains("write p-work!, status WorkNotSynchronizedYet, waiting")
    );
    assert!(
        driver
            .pass(2, &both[..1])
            .contains("write p-work!, status SyncWorkFailed, Event")
    );
}

#[test]
fn a_report_needs_no_rendering_and_a_lasting_problem_is_told_again() {
    let mut driver = Driver::of(Fleet::served());
    driver.pass(0, &[]);
    ["p-0", "p-work"]
        .iter()
        .for_each(|work| driver.fleet.report(work, "Applied=True Available=True"));
    assert_eq!(driver.pass(0, &[]), "status AllWorkAreAvailable, in_line");

    driver.fleet.parts.clear();
    assert_eq!(driver.pass(0, &[]), "Render, in_line");
    driver.fleet.works.remove("p-0");
    assert_eq!(
        driver.pass(0, &[]),
        "Render, VerifyInputs, status OverriddenFailed, Event, failed for 600s"
    );
    assert_eq!(driver.pass(599, &[]), "failed for 1s");
    assert_eq!(
        driver.pass(600, &[]),
        "Render, VerifyInputs, Event, failed for 600s"
    );
}

#[test]
fn the_status_stops_being_true_before_a_lost_object_is_put_back() {
    let mut driver = Driver::of(Fleet::served());
    driver
        .fleet
        .roll_out(vec![vec![config_map("a", "1"), config_map("b", "1")]]);
    driver.pass(0, &[]);
    driver.fleet.works.remove("p-0");
    assert_eq!(
        driver.pass(0, &[("write", Class::Conflict)]),
        "Render, VerifyInputs, status WorkNotSynchronizedYet, write p-work!, ReadBinding, ReadWork, write p-work, \
         status ApplyInProgress, in_line"
    );
}

#[test]
fn a_part_that_is_missing_gets_five_seconds_to_arrive() {
    let mut driver = Driver::of(Fleet::new(vec![vec![], vec![], vec![]]));
    driver.fleet.missing_parts = 1;
    assert_eq!(driver.pass(0, &[]), "Render, VerifyInputs, waiting for 5s");
    assert_eq!(driver.pass(4, &[]), "Render, VerifyInputs, waiting for 1s");
    assert_eq!(
        driver.pass(5, &[]),
        "Render, VerifyInputs, status OverriddenFailed, Event, failed for 600s"
    );
}
