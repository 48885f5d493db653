//! A member deletes an object that leaves one Work, and creates it anew for the Work that gains it.

use std::fmt;

use workgen_api::keys;

use crate::{Key, ObjectId};

/// An object that would pass from one Work to another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub object: ObjectId,
    pub from: Key,
    pub to: Key,
    pub(super) cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// The revision has it elsewhere, it is guarded, and it does not consent.
    Refused,
    Consented,
    /// Its Work is overfull, and it keeps its UID, so nobody need be told.
    HandedOver,
    /// Its Work is overfull, and has never owned it.
    Unowned,
    /// Its Work is overfull, and it consents or is only compared.
    Evicted,
    /// Its Work is overfull, it can't be handed over, and it does not consent.
    Overfull,
    /// Its Work is overfull, and the member has not applied it from there.
    Unapplied,
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (object, from, to, consent) = (
            &self.object,
            self.from.name(),
            self.to.name(),
            keys::ALLOW_RECREATE,
        );
        if self.cause == Cause::Evicted {
            return write!(
                f,
                "{object} moves from Work {from}, which is full, to Work {to}, so the member deletes it and creates it anew"
            );
        }
        if self.cause == Cause::Unapplied {
            return write!(
                f,
                "{object} would move from Work {from}, which is full, to Work {to}, but the member has not applied it, \
                 and so would not give it up. Fix that on the member, or roll out a revision that has less in that Work"
            );
        }
        write!(
            f,
            "{object} would move from Work {from} to Work {to}, so the member would delete it and create it anew"
        )?;
        let revision = match self.cause {
            Cause::Consented => return write!(f, ", as its annotation {consent} allows"),
            Cause::Overfull => "has less in that Work, which is full",
            _ => "leaves it where it is",
        };
        write!(
            f,
            ". Roll out a revision that {revision}, or consent with the annotation {consent}: {to} (or *) on its manifest"
        )
    }
}
