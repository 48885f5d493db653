//! A seeded random run: changes and faults, mixed. The seed fixes what is done, though not how it interleaves.

mod history;
mod world;

use std::collections::BTreeMap;

use self::world::World;

/// Returns how often each fault struck.
pub fn run(seed: u64, steps: usize) -> BTreeMap<&'static str, usize> {
    let mut world = World::new(seed);
    for _ in 0..steps {
        world.step();
    }
    world.finish()
}

#[test]
fn a_short_run_keeps_every_invariant() {
    let faults = run(1, 150);
    assert!(faults.values().sum::<usize>() >= 10, "{faults:?}");
}
