//! When to believe the member that an object belongs to another Work.
//!
//! When an object moves, the member may come to the gaining Work first. It then names the losing one as the owner, until
//! its next attempt some seconds later. Believing that at once would undo the move.

use std::{
    borrow::Cow,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{Claim, Work, fingerprint, work::objects::IN_SPEC};

/// By default the member tries again after 5 s, and then within 15 s.
const PATIENCE: Duration = Duration::from_secs(20);

/// The fingerprint of the claims that may pass by themselves, and when they will have lasted too long for that.
#[derive(Default)]
pub(super) struct PassingClaims(Option<Box<(u64, Instant)>>);

impl PassingClaims {
    /// The Works, less the claims that are not believed yet.
    pub fn sift<'a>(&mut self, works: &'a [Arc<Work>], now: Instant) -> Cow<'a, [Arc<Work>]> {
        // A Work at its first generation has never dropped anything.
        let may_pass = |claim: &Claim| {
            let mut owners = works.iter().filter(|work| work.name() == claim.owner);
            owners.any(|owner| owner.generation > 1 && !owner.lists(claim.object, IN_SPEC))
        };
        let passing: Vec<_> = works
            .iter()
            .flat_map(|work| work.claims())
            .filter(|claim| may_pass(claim))
            .collect();
        if passing.is_empty() {
            self.0 = None;
            return works.into();
        }
        let identity = fingerprint(&passing);
        self.0.take_if(|seen| seen.0 != identity);
        if self
            .0
            .get_or_insert_with(|| Box::new((identity, now + PATIENCE)))
            .1
            <= now
        {
            return works.into();
        }
        let sifted = works.iter().map(|work| {
            let mut work = Work::clone(work);
            if let Some(problems) = &mut work.report.problems {
                problems.claims.retain(|claim| !may_pass(claim));
            }
            Arc::new(work)
        });
        sifted.collect()
    }

    pub fn next_look(&self, now: Instant) -> Option<Instant> {
        self.0.as_ref().map(|seen| seen.1).filter(|at| *at > now)
    }
}
