//! Decides whether the caches may be acted on, given that a hub can go back in time. It is pure: time is an argument.
//!
//! After etcd is restored from a backup, resourceVersions repeat, and a watch that resumes misses the difference. A
//! restore stops the API server. So whenever we lose touch with the hub, we ask it for the [`Witness`], the newest write
//! that we know of, and write nothing until it has answered.
//!
//! | The hub's answer | Within [`SHORTEST_RESTORE`] | Later |
//! |---|---|---|
//! | It is behind us, or has another write at the witness's version | lost | lost |
//! | It has the witness, and we know of nothing newer | trusted | rewound to the witness |
//! | It has the witness, and we know of a newer absence | trusted | lost |
//! | It can't tell | trusted | lost |
//!
//! An absence can't be a witness, since the object may be absent from a restored history too.

use std::time::Duration;

use tokio::time::Instant;

use crate::cache::index::{Knowledge, Witness};

/// No hub is stopped, restored and started again in less.
pub const SHORTEST_RESTORE: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Trusted,
    /// The hub is being asked. Meanwhile the passes wait, and the watches hold back their events.
    Suspected(Suspicion),
    /// The caches are right, but bookmarks may have taken the watches into a lost history. They resume from here.
    Rewinding {
        to: u64,
    },
    /// The caches must be dropped.
    Lost(Loss),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Suspicion {
    /// When we lost touch with the hub.
    pub since: Instant,
    pub witness: Option<Witness>,
    /// A reply that was on its way can bring a newer witness. The hub is asked about that too, but about no third.
    is_second_witness: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Loss {
    #[error("the hub has gone back in time, as after a restore of etcd")]
    WentBack,
    #[error("the hub was out of reach, and can't show that it was not restored meanwhile")]
    Unproven,
    #[error("the hub serves more of KubeFleet's kinds now")]
    MoreKinds,
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// Comes every second. A long gap means that this process was frozen.
    Tick,
    /// A watch broke, or a routine look at the hub failed.
    LostTouch {
        since: Instant,
    },
    /// The hub has said something that one history can't hold together with our caches.
    Contradicted,
    /// The caches lack kinds that have been installed since they were filled.
    MoreKinds,
    Answered {
        asked: Instant,
        answer: Answer,
    },
    /// The watches have been rewound, or the caches dropped.
    Recovered,
}

/// What the hub says about the witness.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Confirms,
    Refutes,
    /// There is no witness, its version has been compacted, or its kind can't be read.
    CantTell,
}

pub struct Detector {
    pub state: State,
    pub last_event: Instant,
    /// When the last freeze of this process ended.
    thawed: Instant,
}

impl Detector {
    pub fn new(now: Instant) -> Self {
        Self {
            state: State::Trusted,
            last_event: now,
            thawed: now,
        }
    }

    /// Whether a restore fits into the time since the last event.
    pub fn was_frozen(&self, now: Instant) -> bool {
        now - self.last_event >= SHORTEST_RESTORE
    }

    pub fn on(&mut self, event: Event, now: Instant, knowledge: impl Fn() -> Knowledge) {
        if self.was_frozen(now) {
            self.thawed = now;
            self.suspect(self.last_event, &knowledge);
        }
        self.last_event = now;
        match event {
            Event::Tick => {}
            Event::LostTouch { since } => self.suspect(since, &knowledge),
            Event::Contradicted => self.state = State::Lost(Loss::WentBack),
            Event::MoreKinds => self.state = State::Lost(Loss::MoreKinds),
            Event::Answered { asked, answer } => {
                // An answer from before a freeze says nothing about the time of the freeze.
                if let State::Suspected(suspicion) = &self.state
                    && asked >= self.thawed
                {
                    self.state = suspicion.judge(answer, now, &knowledge);
                }
            }
            Event::Recovered => self.state = State::Trusted,
        }
    }

    fn suspect(&mut self, since: Instant, knowledge: impl Fn() -> Knowledge) {
        match &mut self.state {
            State::Trusted | State::Rewinding { .. } => {
                self.state = State::Suspected(Suspicion {
                    since,
                    witness: knowledge().witness,
                    is_second_witness: false,
                });
            }
            State::Suspected(suspicion) => suspicion.since = suspicion.since.min(since),
            State::Lost(_) => {}
        }
    }
}

impl Suspicion {
    fn judge(&self, answer: Answer, now: Instant, knowledge: impl Fn() -> Knowledge) -> State {
        match answer {
            Answer::Refutes => State::Lost(Loss::WentBack),
            Answer::Confirms | Answer::CantTell if now - self.since < SHORTEST_RESTORE => {
                State::Trusted
            }
            Answer::Confirms => self.after_confirmation(knowledge()),
            Answer::CantTell => State::Lost(Loss::Unproven),
        }
    }

    fn after_confirmation(&self, knowledge: Knowledge) -> State {
        let Some(newest) = knowledge.witness else {
            return State::Lost(Loss::Unproven);
        };
        if knowledge.has_newer_absence {
            State::Lost(Loss::Unproven)
        } else if self.witness.as_ref() == Some(&newest) {
            State::Rewinding { to: newest.version }
        } else if self.is_second_witness {
            State::Lost(Loss::Unproven)
        } else {
            State::Suspected(Self {
                since: self.since,
                witness: Some(newest),
                is_second_witness: true,
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use workgen_api::Kind;
    use workgen_core::Key;

    use super::{Answer::*, Loss::*, State::*, *};

    /// A detector, a clock and an index.
    struct Bench {
        detector: Detector,
        now: Instant,
        knowledge: Knowledge,
    }

    fn knowing(version: u64, has_newer_absence: bool) -> Knowledge {
        let witness = Witness {
            kind: Kind::Work,
            key: Key::new("a", "b"),
            version,
            summary: String::new(),
        };
        Knowledge {
            witness: Some(witness),
            has_newer_absence,
        }
    }

    impl Bench {
        fn new(knowledge: Knowledge) -> Self {
            let now = Instant::now();
            Self {
                detector: Detector::new(now),
                now,
                knowledge,
            }
        }

        fn on(&mut self, event: Event) -> State {
            self.detector.on(event, self.now, || self.knowledge.clone());
            self.detector.state.clone()
        }

        fn lose_touch_for(&mut self, seconds: u64) {
            self.on(Event::LostTouch { since: self.now });
            for _ in 0..seconds {
                self.now += Duration::from_secs(1);
                assert!(matches!(self.on(Event::Tick), Suspected(_)));
            }
        }

        fn answer(&mut self, answer: Answer) -> State {
            self.on(Event::Answered {
                asked: self.now,
                answer,
            })
        }
    }

    #[test]
    fn the_verdict_follows_from_the_answer_its_delay_and_what_we_know() {
        for (seconds, has_newer_absence, answer, verdict) in [
            (0, false, Confirms, Trusted),
            (2, true, Confirms, Trusted),
            (2, true, CantTell, Trusted),
            (0, false, Refutes, Lost(WentBack)),
            (3, false, Confirms, Rewinding { to: 7 }),
            (600, false, Confirms, Rewinding { to: 7 }),
            (3, true, Confirms, Lost(Unproven)),
            (3, false, CantTell, Lost(Unproven)),
            (3, false, Refutes, Lost(WentBack)),
        ] {
            let mut bench = Bench::new(knowing(7, has_newer_absence));
            bench.lose_touch_for(seconds);
            assert_eq!(
                bench.answer(answer),
                verdict,
                "{answer:?} after {seconds} s, absence {has_newer_absence}"
            );
            assert_eq!(bench.on(Event::Recovered), Trusted);
        }
    }

    #[test]
    fn a_freeze_counts_as_time_out_of_touch() {
        let mut bench = Bench::new(knowing(7, true));
        bench.now += Duration::from_secs(2);
        assert_eq!(bench.on(Event::Tick), Trusted);
        bench.now += SHORTEST_RESTORE;
        assert!(matches!(bench.on(Event::Tick), Suspected(_)));
        assert_eq!(bench.answer(Confirms), Lost(Unproven));
    }

    #[test]
    fn an_answer_from_before_a_freeze_is_not_taken() {
        let mut bench = Bench::new(knowing(7, false));
        bench.lose_touch_for(0);
        let asked = bench.now;
        bench.now += Duration::from_secs(60);
        assert!(matches!(
            bench.on(Event::Answered {
                asked,
                answer: Confirms
            }),
            Suspected(_)
        ));
        assert_eq!(bench.answer(Refutes), Lost(WentBack));
    }

    #[test]
    fn a_late_reply_is_checked_too_but_the_checks_end() {
        for (third, verdict) in [(8, Rewinding { to: 8 }), (9, Lost(Unproven))] {
            let mut bench = Bench::new(knowing(7, false));
            bench.lose_touch_for(5);
            bench.knowledge = knowing(8, false);
            assert!(
                matches!(bench.answer(Confirms), Suspected(second) if second.witness == bench.knowledge.witness)
            );
            bench.knowledge = knowing(third, false);
            assert_eq!(bench.answer(Confirms), verdict);
        }
    }

    #[test]
    fn nothing_but_recovery_ends_a_loss() {
        let mut bench = Bench::new(knowing(7, false));
        bench.lose_touch_for(0);
        assert_eq!(bench.on(Event::Contradicted), Lost(WentBack));
        assert_eq!(bench.answer(Confirms), Lost(WentBack));
        assert_eq!(
            bench.on(Event::LostTouch { since: bench.now }),
            Lost(WentBack)
        );
    }
}
