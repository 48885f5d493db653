//! The member agent panics, at every retry, on a Work that leaves ReportDiff while its status lists an object that the
//! spec lacks, in an entry without an Applied condition. Such a Work gets its manifests first, and the strategy once the
//! member has compared them.

use std::collections::HashSet;

use super::{Write, WriteCause};
use crate::{
    Binding, Key,
    work::objects::{IN_SPEC, ONLY_COMPARED},
};

/// Turns each write that would cause the panic into its first step, or drops it if that step is taken. Returns a Work
/// that must wait for the member, if there is one.
pub(super) fn defer_leaving(binding: &Binding, writes: &mut Vec<Write>) -> Option<Key> {
    let mut waiting = None;
    writes.retain_mut(|write| {
        if !would_panic(binding, write) {
            return true;
        }
        waiting.get_or_insert_with(|| write.key.clone());
        write.strategy.get_or_insert_default().type_ = Some("ReportDiff".into());
        write.cause != WriteCause::Strategy || write.changes_stamps()
    });
    waiting
}

fn would_panic(binding: &Binding, write: &Write) -> bool {
    let Some(work) = write
        .existing
        .as_ref()
        .filter(|work| work.spec.reports_diff && !binding.reports_diff())
    else {
        return false;
    };
    let mut compared = work.spec.objects.having(ONLY_COMPARED);
    match write
        .manifests
        .as_ref()
        .filter(|_| write.cause != WriteCause::Strategy)
    {
        Some(wanted) => {
            let listed: HashSet<_> = wanted
                .manifests
                .iter()
                .map(|manifest| manifest.token)
                .collect();
            compared.any(|(token, _)| !listed.contains(&token))
        }
        None => {
            work.report.diff_reported.is_none() && compared.any(|(_, flags)| flags & IN_SPEC == 0)
        }
    }
}
