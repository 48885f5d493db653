//! Passes objects from one Work, the *giver*, to others, the *takers*, without the member recreating them.
//!
//! The member takes an object over when the Work that owns it is not on the hub. It keeps a Work's objects when the Work
//! goes without the agent's finalizer. So a hand-over takes these steps:
//!
//! 1. Create the *record*: a Work that applies nothing, with the giver's manifests and this module's [`HandOver`].
//! 2. Once the member has put its finalizer on the record, and so is known to be online, take that finalizer off the giver.
//! 3. Delete the giver, at that very resourceVersion. If the finalizer were back, this would destroy all its objects.
//! 4. Add the objects to the takers, under a strategy that takes over, and wait for the member.
//! 5. Create the giver again, without what was taken, and wait for the member, which finds its old objects by its name.
//! 6. Delete the record. Only then may the giver be deleted, since a missing giver means step 4.
//!
//! The next step follows from the Works alone, so any leader can resume.

mod progress;
mod under_way;
mod write;

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use workgen_api::ApplyStrategy;

pub(crate) use self::{progress::Step, under_way::UnderWay};
pub use self::{
    progress::{Phase, Progress},
    write::HandOverWrite,
};
use crate::{
    Binding, Key, ObjectId, Work,
    work::objects::{APPLIED, IN_SPEC, Token},
};

/// More would not fit into an annotation. The rest follow in another hand-over.
const MOST_TRANSFERS: usize = 200;

/// What the record says. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HandOver {
    pub purpose: Purpose,
    pub giver: Giver,
    pub transfers: Vec<Transfer>,
    binding_generation: i64,
    /// The binding's, at the start. It applies, and the takers and the giver get it whatever the binding says by then.
    apply_strategy: Option<ApplyStrategy>,
    /// The names of the binding's Works at the start, and how well they were.
    works: Vec<String>,
    health: Option<Health>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Purpose {
    /// To bring displaced objects home, one cluster of a placement at a time.
    Home,
    /// To make room in a Work that a new revision would overfill. The rollout sets the pace.
    Relief,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Giver {
    pub name: String,
    uid: String,
    generation: i64,
    /// The Work, less its manifests and its strategy.
    shell: serde_json::Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    pub object: ObjectId,
    /// The taker's name.
    pub to: String,
}

/// A hand-over that the layout asks for.
#[derive(Clone, Debug)]
pub(crate) struct Proposal {
    pub purpose: Purpose,
    pub giver: Arc<Work>,
    pub transfers: Vec<Transfer>,
}

impl HandOver {
    fn new(proposal: &Proposal, binding: &Binding, live: &[&Arc<Work>]) -> Self {
        let Proposal { purpose, giver, transfers } = proposal;
        Self {
            purpose: *purpose,
            giver: Giver {
                name: giver.name().into(),
                uid: giver.uid.to_string(),
                generation: giver.generation,
                shell: write::shell_of(giver),
            },
            transfers: transfers.iter().take(MOST_TRANSFERS).cloned().collect(),
            binding_generation: binding.generation(),
            apply_strategy: binding.spec.apply_strategy.clone(),
            works: live.iter().map(|work| work.name().into()).collect(),
            health: Health::of(live),
        }
    }

    fn is_taker(&self, work: &str) -> bool {
        self.transfers.iter().any(|transfer| transfer.to == work)
    }

    fn involves(&self, work: &Work) -> bool {
        work.name() == self.giver.name || self.is_taker(work.name())
    }
}

/// A binding has at most one record.
fn record_key(binding: &Binding) -> Key {
    let suffix = hex::encode(&Sha256::digest(binding.uid())[..8]);
    Key::new(&binding.member_namespace(), &format!("hand-over-{suffix}"))
}

/// From the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Health {
    Failing,
    Applied,
    Available,
}

impl Health {
    /// That of the worst Work. `None` while the member has yet to report on one.
    fn of(works: &[&Arc<Work>]) -> Option<Self> {
        let of_one = |work: &&Arc<Work>| match work.report.applied? {
            false => Some(Self::Failing),
            true => Some(if work.report.available? { Self::Available } else { Self::Applied }),
        };
        works.iter().map(of_one).min().flatten()
    }
}

/// Why an object can't be handed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    ReportDiff,
    NotApplied,
    ForeignFinalizer,
    ListedTwice,
    TakerNotApplied,
    Unrendered,
}

impl Obstacle {
    pub(crate) fn to_giving(binding: &Binding, giver: &Work, object: Token) -> Option<Self> {
        if binding.reports_diff() || giver.spec.reports_diff {
            Some(Self::ReportDiff)
        } else if !giver.lists(object, IN_SPEC) || !giver.lists(object, APPLIED) {
            Some(Self::NotApplied)
        } else {
            giver.finalizers.has_others.then_some(Self::ForeignFinalizer)
        }
    }

    /// A taker takes over all that it lists. So if the binding's own strategy would not, it must own all that already.
    pub(crate) fn to_taking(binding: &Binding, taker: &Work) -> Option<Self> {
        let when = binding.spec.apply_strategy.as_ref().and_then(|strategy| strategy.when_to_take_over.as_deref());
        if taker.spec.reports_diff {
            Some(Self::ReportDiff)
        } else {
            (when.is_some_and(|when| when != "Always") && taker.report.applied != Some(true))
                .then_some(Self::TakerNotApplied)
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ReportDiff => {
                "nothing is applied under ReportDiff. Switch to a strategy that applies, or roll out a revision in which \
                 it consents with fleet-workgen/allow-recreate"
            }
            Self::NotApplied => "the member has not applied it. `explain` says why",
            Self::ForeignFinalizer => "its Work has a finalizer that is not the member agent's. Remove that",
            Self::ListedTwice => "the revision lists it more than once. Remove the other copies",
            Self::TakerNotApplied => {
                "its home has objects that are not applied, which a hand-over would take over against the strategy"
            }
            Self::Unrendered => "its revision is pruned, or can't be rendered. Roll out a new one",
        })
    }
}
