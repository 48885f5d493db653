//! The random run with many seeds: `just soak`.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "these are tests"
)]

mod random;
mod support;

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn many_seeds_keep_every_invariant() {
    let first = setting("SOAK_FIRST_SEED", 1);
    let (next, end) = (AtomicU64::new(first), first + setting("SOAK_SEEDS", 50));
    let totals = Mutex::new(BTreeMap::<_, usize>::new());
    let run_seeds = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|seed| *seed < end)
        {
            let faults = random::run(seed, setting("SOAK_STEPS", 150) as usize);
            println!("seed {seed}: {} faults", faults.values().sum::<usize>());
            faults.into_iter().for_each(|(name, count)| {
                *totals.lock().unwrap().entry(name).or_default() += count
            });
        }
    };
    std::thread::scope(|scope| {
        (0..setting("SOAK_PARALLEL", 4)).for_each(|_| drop(scope.spawn(run_seeds)))
    });
    let totals = totals.into_inner().unwrap();
    println!(
        "{} faults in all: {totals:#?}",
        totals.values().sum::<usize>()
    );
    assert!(totals.values().sum::<usize>() > 0);
}
