//! What was not looked at.

use workgen_api::Family;

use crate::facts::unread::{Gaps, Unread};

fn describe(family: Family, why: &Unread) -> String {
    let why = match why {
        Unread::NotServed => "the hub lacks this kind".into(),
        Unread::Forbidden => "not permitted".into(),
        Unread::OnlyIn(namespace) => format!("permitted only in {namespace}"),
        Unread::NotInDump => "none is in the dump".into(),
    };
    format!("{} ({why})", family.name())
}

/// The kinds that the user may not read, or not everywhere. The members' own heartbeats are an extra.
pub fn withheld(gaps: &Gaps) -> Vec<String> {
    let mut families = gaps.families();
    families.retain(|family, why| why.is_withheld() && *family != Family::InternalMember);
    families
        .into_iter()
        .map(|(family, why)| describe(family, why))
        .collect()
}

/// The families that matter and were not read, and the objects that can't be decoded.
pub fn unread(gaps: &Gaps, matters: impl Fn(Family) -> bool) -> Vec<String> {
    let families = gaps
        .families()
        .into_iter()
        .filter(|(family, _)| matters(*family));
    let objects = gaps.undecodable.iter();
    let objects = objects
        .map(|((kind, key), cause)| format!("{kind} {key} (it can't be decoded at {cause})"));
    families
        .map(|(family, why)| describe(family, why))
        .chain(objects)
        .collect()
}
