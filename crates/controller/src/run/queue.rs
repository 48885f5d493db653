//! One queue for all bindings. Each waits at most once, and is in at most one pass.
//!
//! Placements take turns, and one that had nothing waiting goes first, so that a large rollout delays no other
//! change. The last free worker is kept for a placement that has no pass under way, since a rollout's passes can be
//! long. The start-up sweep gets what time is left.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};
use workgen_core::{Key, step::PassOutcome};

/// Bindings of one placement in a row, which share its snapshots while they are in the cache.
const TURN: u32 = 8;
/// Under constant load, one pick in so many still goes to the placements taking turns, and to the sweep.
const TURNS_SHARE: u32 = 4;
const SWEEP_SHARE: u32 = 32;
/// With fewer workers, none is kept free.
const WORKERS_TO_SPARE_ONE: usize = 4;
/// A binding is overdue when so long after a pass took it up, no pass has got through.
const OVERDUE_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Sweep,
    Placement(u64),
}

#[derive(Default)]
pub struct Queue {
    /// `None` while nobody serves it.
    lines: Mutex<Option<Lines>>,
    ready: Notify,
}

#[derive(Default)]
struct Lines {
    waiting: HashMap<Key, (Lane, Instant)>,
    running: HashMap<Key, Running>,
    workers: usize,
    /// Those in a pass, and those whose last pass ended with a failed request, each with the start of the first such pass.
    unserved: HashMap<Key, Instant>,
    placements: HashMap<u64, VecDeque<Key>>,
    newcomers: VecDeque<u64>,
    turns: VecDeque<u64>,
    served_this_turn: u32,
    sweep: VecDeque<Key>,
    picks: u32,
}

struct Running {
    lane: Lane,
    /// The wake-up, if any, that came during the pass.
    again: Option<(Lane, Instant)>,
}

#[derive(Default)]
pub struct Depth {
    pub waiting: usize,
    pub running: usize,
    pub oldest: Option<Instant>,
    pub overdue: usize,
}

impl Queue {
    pub fn open(&self, workers: usize) {
        *self.lines.lock() = Some(Lines {
            workers,
            ..Lines::default()
        });
    }

    pub fn close(&self) {
        *self.lines.lock() = None;
    }

    pub fn push(&self, key: Key, lane: Lane) {
        if self
            .lines
            .lock()
            .as_mut()
            .is_some_and(|lines| lines.push(key, lane, Instant::now()))
        {
            self.ready.notify_one();
        }
    }

    /// The next binding and when it began to wait. [`Self::done`] must follow.
    pub async fn pop(&self) -> (Key, Instant) {
        loop {
            let ready = self.ready.notified();
            if let Some(next) = self.lines.lock().as_mut().and_then(Lines::pop) {
                return next;
            }
            ready.await;
        }
    }

    /// Needs no notification: the caller is about to pop again.
    pub fn done(&self, key: &Key, outcome: PassOutcome) {
        if let Some(lines) = self.lines.lock().as_mut() {
            if outcome != PassOutcome::Error {
                lines.unserved.remove(key);
            }
            lines.done(key);
        }
    }

    pub fn depth(&self) -> Depth {
        let lines = self.lines.lock();
        let Some(lines) = lines.as_ref() else {
            return Depth::default();
        };
        Depth {
            waiting: lines.waiting.len(),
            running: lines.running.len(),
            oldest: lines.waiting.values().map(|(_, since)| *since).min(),
            overdue: lines
                .unserved
                .values()
                .filter(|since| since.elapsed() >= OVERDUE_AFTER)
                .count(),
        }
    }
}

impl Lines {
    /// Says whether one more binding is waiting now.
    fn push(&mut self, key: Key, lane: Lane, now: Instant) -> bool {
        if let Some(running) = self.running.get_mut(&key) {
            running.again.get_or_insert((lane, now));
            return false;
        }
        let before = self.waiting.get(&key).map(|(lane, _)| *lane);
        match (before, lane) {
            (Some(Lane::Placement(_)), _) | (Some(Lane::Sweep), Lane::Sweep) => return false,
            (None, Lane::Sweep) => self.sweep.push_back(key.clone()),
            // One that leaves the sweep stays in that line, and is skipped there.
            (_, Lane::Placement(placement)) => {
                let line = self.placements.entry(placement).or_default();
                if line.is_empty() {
                    self.newcomers.push_back(placement);
                }
                line.push_back(key.clone());
            }
        }
        self.waiting.insert(key, (lane, now));
        before.is_none()
    }

    fn pop(&mut self) -> Option<(Key, Instant)> {
        let is_last_worker =
            self.workers >= WORKERS_TO_SPARE_ONE && self.running.len() + 1 >= self.workers;
        let key = if is_last_worker {
            self.pop_idle_placement()
        } else {
            self.pop_in_turn()
        }?;
        let (lane, since) = self.waiting.remove(&key)?;
        if self.waiting.is_empty() {
            // Gives back what a sweep or a large rollout took.
            self.waiting.shrink_to(1024);
            self.sweep = VecDeque::new();
        }
        self.running
            .insert(key.clone(), Running { lane, again: None });
        self.unserved
            .entry(key.clone())
            .or_insert_with(Instant::now);
        Some((key, since))
    }

    fn pop_in_turn(&mut self) -> Option<Key> {
        let pick = self.picks.wrapping_add(1);
        let key = (pick
            .is_multiple_of(SWEEP_SHARE)
            .then(|| self.pop_sweep())
            .flatten())
        .or_else(|| {
            pick.is_multiple_of(TURNS_SHARE)
                .then(|| self.pop_turn())
                .flatten()
        })
        .or_else(|| self.pop_newcomer(0))
        .or_else(|| self.pop_turn())
        .or_else(|| self.pop_sweep())?;
        self.picks = pick;
        Some(key)
    }

    fn pop_idle_placement(&mut self) -> Option<Key> {
        let is_idle = |placement: &u64| {
            self.running
                .values()
                .all(|running| running.lane != Lane::Placement(*placement))
        };
        if let Some(position) = self.newcomers.iter().position(is_idle) {
            return self.pop_newcomer(position);
        }
        // The shortest line first, so that a small change is not overtaken by the rollouts that wait for their turn.
        let idle = self
            .turns
            .iter()
            .enumerate()
            .filter(|(_, placement)| is_idle(placement));
        let (position, &placement) =
            idle.min_by_key(|(_, placement)| self.placements.get(placement).map(VecDeque::len))?;
        let (key, more) = self.pop_from(placement)?;
        if !more {
            self.turns.remove(position);
        }
        Some(key)
    }

    fn pop_newcomer(&mut self, position: usize) -> Option<Key> {
        let placement = self.newcomers.remove(position)?;
        let (key, more) = self.pop_from(placement)?;
        self.turns.extend(more.then_some(placement));
        Some(key)
    }

    fn pop_turn(&mut self) -> Option<Key> {
        let placement = *self.turns.front()?;
        let (key, more) = self.pop_from(placement)?;
        self.served_this_turn += 1;
        if !more || self.served_this_turn == TURN {
            self.served_this_turn = 0;
            self.turns.pop_front();
            self.turns.extend(more.then_some(placement));
        }
        Some(key)
    }

    fn pop_from(&mut self, placement: u64) -> Option<(Key, bool)> {
        let line = self.placements.get_mut(&placement)?;
        let (key, more) = (line.pop_front()?, !line.is_empty());
        if !more {
            self.placements.remove(&placement);
        }
        Some((key, more))
    }

    fn pop_sweep(&mut self) -> Option<Key> {
        std::iter::from_fn(|| self.sweep.pop_front())
            .find(|key| matches!(self.waiting.get(key), Some((Lane::Sweep, _))))
    }

    fn done(&mut self, key: &Key) {
        if let Some((lane, since)) = self.running.remove(key).and_then(|running| running.again) {
            self.push(key.clone(), lane, since);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn push(lines: &mut Lines, name: &str, lane: Lane) {
        lines.push(Key::new("", name), lane, Instant::now());
    }

    fn pop(lines: &mut Lines, count: usize) -> Vec<String> {
        std::iter::from_fn(|| lines.pop())
            .take(count)
            .map(|(key, _)| key.to_string())
            .collect()
    }

    #[test]
    fn a_change_goes_ahead_of_the_sweep_and_runs_once() {
        let mut lines = Lines::default();
        ["a", "b", "c"]
            .iter()
            .for_each(|name| push(&mut lines, name, Lane::Sweep));
        push(&mut lines, "c", Lane::Placement(1));
        push(&mut lines, "c", Lane::Placement(1));
        assert_eq!(pop(&mut lines, 9), ["c", "a", "b"]);
    }

    #[test]
    fn a_wake_up_during_a_pass_waits_for_its_end() {
        let mut lines = Lines::default();
        push(&mut lines, "a", Lane::Placement(1));
        assert_eq!(pop(&mut lines, 1), ["a"]);
        push(&mut lines, "a", Lane::Placement(1));
        assert!(lines.pop().is_none());
        lines.done(&Key::new("", "a"));
        assert_eq!(pop(&mut lines, 9), ["a"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_binding_is_overdue_until_a_pass_gets_through() {
        let (queue, key) = (Queue::default(), Key::new("", "a"));
        queue.open(1);
        for (outcome, overdue) in [
            (PassOutcome::Error, 0),
            (PassOutcome::Error, 1),
            (PassOutcome::Failed, 0),
        ] {
            queue.push(key.clone(), Lane::Placement(1));
            queue.pop().await;
            tokio::time::sleep(OVERDUE_AFTER / 2).await;
            queue.done(&key, outcome);
            assert_eq!(queue.depth().overdue, overdue);
        }
    }

    #[test]
    fn a_quiet_placement_goes_ahead_of_large_rollouts() {
        let mut lines = Lines::default();
        (0..5000).for_each(|n| push(&mut lines, &format!("big-{n}"), Lane::Placement(n % 50)));
        pop(&mut lines, 200);
        push(&mut lines, "small", Lane::Placement(99));
        assert!(pop(&mut lines, 2).contains(&"small".to_owned()));
    }

    #[test]
    fn a_rollout_leaves_one_worker_for_other_placements() {
        let mut lines = Lines {
            workers: 4,
            ..Lines::default()
        };
        (0..9).for_each(|n| push(&mut lines, &format!("big-{n}"), Lane::Placement(1)));
        assert_eq!(pop(&mut lines, 9).len(), 3);
        push(&mut lines, "small", Lane::Placement(2));
        assert_eq!(pop(&mut lines, 1), ["small"]);
        lines.done(&Key::new("", "small"));
        lines.done(&Key::new("", "big-0"));
        assert_eq!(pop(&mut lines, 9), ["big-3"]);
    }

    #[test]
    fn the_spare_worker_serves_all_of_a_bystanders_bindings() {
        let mut lines = Lines {
            workers: 4,
            ..Lines::default()
        };
        (0..9).for_each(|n| push(&mut lines, &format!("big-{n}"), Lane::Placement(1)));
        pop(&mut lines, 9);
        let small = ["small-0", "small-1", "small-2"];
        small
            .iter()
            .for_each(|name| push(&mut lines, name, Lane::Placement(2)));
        for name in small {
            assert_eq!(pop(&mut lines, 9), [name]);
            lines.done(&Key::new("", name));
        }
        assert!(lines.pop().is_none());
    }

    #[test]
    fn constant_newcomers_starve_nobody() {
        let mut lines = Lines::default();
        push(&mut lines, "swept", Lane::Sweep);
        ["first", "second"]
            .iter()
            .for_each(|name| push(&mut lines, name, Lane::Placement(0)));
        (1..100).for_each(|n| push(&mut lines, &format!("new-{n}"), Lane::Placement(n)));
        let served = pop(&mut lines, SWEEP_SHARE as usize);
        assert!(served.contains(&"second".to_owned()) && served.contains(&"swept".to_owned()));
    }
}
