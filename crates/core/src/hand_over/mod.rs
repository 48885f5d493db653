//! Lets objects change their owner, or lose it, without the member deleting them.
//!
//! The member takes an object over when the Work that owns it is not on the hub. It keeps a Work's objects when the Work
//! goes without the agent's finalizer. So every hand-over *lifts* one Work, the *giver*, off the hub:
//!
//! 1. Create the *record*: a Work that applies nothing, with this module's [`HandOver`].
//! 2. Bar each *rival*, another Work that lists one of the giver's objects, from taking anything over.
//! 3. Take the member's finalizer off the giver.
//! 4. Delete the giver, at that very resourceVersion. If the finalizer were back, this would destroy all its objects.
//!
//! A giver that is still wanted (`under_way.rs`) is lifted only once the member is known to be online, and comes back:
//!
//! 5. Add the objects to the *takers*, under a strategy that takes over, and wait for the member.
//! 6. Create the giver again, without what was taken, and wait for the member, which finds its old objects by its name.
//! 7. Delete the record. Only then may the giver be deleted, since a missing giver means step 5.
//!
//! A giver that leaves for good (`leaving.rs`) first has the member delete what is not to stay. Once it is lifted, the
//! record removes its AppliedWork from the member, and the objects are left with no owner.
//!
//! The next step follows from the Works alone, so any leader can resume.

mod leaving;
mod neighbours;
mod progress;
mod status_edit;
mod under_way;
mod write;

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use workgen_api::ApplyStrategy;

pub use self::{
    leaving::{departure_from, departures, without_departures},
    progress::{Phase, Progress},
    write::HandOverWrite,
};
pub(crate) use self::{
    neighbours::{Neighbours, bars},
    progress::Step,
    under_way::UnderWay,
    write::barred,
};
use crate::{
    Binding, Key, ObjectId, Work,
    work::objects::{APPLIED, IN_SPEC, OWNED, Token},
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
    /// The objects that the binding lets go of and that stay on the member, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    released: Vec<Token>,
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
    /// To pass objects that a revision drops, and that must stay, to a Work of their own. That Work then leaves.
    Keep,
    /// To remove the giver for good, and leave some or all of its objects on the member.
    Leave,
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
    pub released: Vec<Token>,
}

impl Proposal {
    /// The rollout waits for these, and so paces them.
    pub fn precedes_revision(&self) -> bool {
        self.purpose != Purpose::Home
    }
}

impl HandOver {
    fn new(proposal: &Proposal, binding: &Binding, live: &[&Arc<Work>]) -> Self {
        let Proposal {
            purpose,
            giver,
            transfers,
            released,
        } = proposal;
        Self {
            purpose: *purpose,
            giver: Giver {
                name: giver.name().into(),
                uid: giver.uid.to_string(),
                generation: giver.generation,
                shell: write::shell_of(giver),
            },
            transfers: transfers.iter().take(MOST_TRANSFERS).cloned().collect(),
            released: released.clone(),
            binding_generation: binding.generation(),
            apply_strategy: binding.spec.apply_strategy.clone(),
            works: live.iter().map(|work| work.name().into()).collect(),
            health: Health::of(live),
        }
    }

    /// Each object that goes to another Work, with that Work's name.
    fn passes(&self) -> Vec<(Token, String)> {
        if self.purpose == Purpose::Keep {
            // The name is new for each giver, since a Work inherits all that an earlier one of its name has left.
            let keeper = format!("kept-{}", short_hash(&self.giver.uid));
            return self
                .released
                .iter()
                .map(|object| (*object, keeper.clone()))
                .collect();
        }
        self.transfers
            .iter()
            .map(|transfer| (transfer.object.token(), transfer.to.clone()))
            .collect()
    }

    fn is_taker(&self, work: &str) -> bool {
        self.passes().iter().any(|(_, taker)| taker == work)
    }

    /// The giver is no longer wanted, so this record outlasts it, and perhaps its binding.
    pub fn is_departure(&self) -> bool {
        self.purpose == Purpose::Leave
    }

    fn releases(&self, object: Token) -> bool {
        self.released.binary_search(&object).is_ok()
    }

    fn involves(&self, work: &Work) -> bool {
        work.name() == self.giver.name || self.is_taker(work.name())
    }
}

fn short_hash(uid: &str) -> String {
    hex::encode(&Sha256::digest(uid)[..8])
}

/// `uid` is that of the giver if it leaves, and otherwise the binding's, which so has at most one such record.
fn record_key(namespace: &str, uid: &str) -> Key {
    Key::new(namespace, &format!("hand-over-{}", short_hash(uid)))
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
            true => Some(if work.report.available? {
                Self::Available
            } else {
                Self::Applied
            }),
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
            giver
                .finalizers
                .has_others
                .then_some(Self::ForeignFinalizer)
        }
    }

    /// A revision that must make room, or that lets go of an object, may be the very one that mends it. So it is
    /// enough that the object is the giver's.
    pub(crate) fn to_giving_up(binding: &Binding, giver: &Work, object: Token) -> Option<Self> {
        if giver.lists(object, IN_SPEC)
            && giver.lists(object, OWNED)
            && !giver.finalizers.has_others
        {
            return Self::to_giving(binding, giver, object)
                .filter(|obstacle| *obstacle != Self::NotApplied);
        }
        Self::to_giving(binding, giver, object)
    }

    /// A taker takes over all that it lists. So if the binding's own strategy would not, it must own all that already.
    pub(crate) fn to_taking(binding: &Binding, taker: &Work) -> Option<Self> {
        let when = binding
            .spec
            .apply_strategy
            .as_ref()
            .and_then(|strategy| strategy.when_to_take_over.as_deref());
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
