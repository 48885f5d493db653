//! What makes a member delete something that holds data.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Clusters, Moves, sorted};
use crate::{
    preview::{
        PlacementPreview,
        diagnostics::{Diagnostics, Severity},
        share::{Placed, Share},
    },
    words::text::{count, some_of},
};

/// Removing one of these takes other objects or stored data with it.
const HOLDERS: [&str; 4] = [
    "PersistentVolumeClaim",
    "PersistentVolume",
    "CustomResourceDefinition",
    "Namespace",
];

const ONLY_IF_APPLIED: &str =
    "Under ReportDiff that deletes nothing, but for what the member had applied before";

/// Something that destroys data.
#[derive(Serialize)]
pub struct Danger {
    pub placement: String,
    pub message: String,
    pub clusters: Vec<String>,
    /// The user has acknowledged it.
    pub allowed: bool,
}

/// Those of one placement.
pub struct Dangers<'a> {
    placement: &'a PlacementPreview,
    moves: Moves,
    found: BTreeMap<String, Clusters<'a>>,
}

pub fn holds_data(placed: &Placed) -> bool {
    let kind = placed.manifest.id.kind.as_str();
    let takes_its_claims = || {
        placed.manifest.to_value()["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"]
            == "Delete"
    };
    HOLDERS.contains(&kind) || kind == "StatefulSet" && takes_its_claims()
}

impl<'a> Dangers<'a> {
    pub fn new(placement: &'a PlacementPreview, moves: Moves) -> Self {
        Self {
            placement,
            moves,
            found: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, message: String, clusters: &Clusters<'a>) {
        if !clusters.is_empty() {
            self.found.entry(message).or_default().extend(clusters);
        }
    }

    fn add_loss(
        &mut self,
        what: String,
        only_compares: bool,
        clusters: &Clusters<'a>,
        diagnostics: &mut Diagnostics,
    ) {
        if only_compares {
            diagnostics.add_on_each(
                clusters,
                Severity::Warning,
                &format!("{what}. {ONLY_IF_APPLIED}"),
            );
        } else {
            self.add(
                format!("{what}, and all that it placed there is deleted"),
                clusters,
            );
        }
    }

    pub fn lost(&mut self, share: &Share, clusters: &Clusters<'a>, diagnostics: &mut Diagnostics) {
        if share.fails || !share.objects.is_empty() {
            self.add_loss(
                format!("a cluster loses {}", self.placement.title),
                share.reports_diff,
                clusters,
                diagnostics,
            );
        }
    }

    pub fn evicted(
        &mut self,
        eviction: &str,
        share: &Share,
        clusters: &Clusters<'a>,
        diagnostics: &mut Diagnostics,
    ) {
        let what = format!(
            "the eviction {eviction} takes {} from a cluster",
            self.placement.title
        );
        self.add_loss(what, share.reports_diff, clusters, diagnostics);
    }

    /// Offline, the later change that does it will not show this cluster, so this is the time to say it.
    pub fn no_longer_matched(
        &mut self,
        share: &Share,
        clusters: &Clusters<'a>,
        diagnostics: &mut Diagnostics,
    ) {
        let what = format!(
            "a cluster no longer matches {}, and loses it at the next change of its policy",
            self.placement.title
        );
        self.add_loss(what, share.reports_diff, clusters, diagnostics);
    }

    /// For the clusters that may keep the placement, where only the scheduler knows which of them do.
    pub fn rescheduled(
        &mut self,
        old: &PlacementPreview,
        new: &PlacementPreview,
        staying: &Clusters<'a>,
        diagnostics: &mut Diagnostics,
    ) {
        let (was, is) = (&old.schedule, &new.schedule);
        let holders = old
            .groups
            .iter()
            .flat_map(|(_, share)| &share.objects)
            .filter(|placed| holds_data(placed));
        let holders: std::collections::BTreeSet<_> = holders
            .map(|placed| placed.manifest.id.to_string())
            .collect();
        let with = if holders.is_empty() {
            String::new()
        } else {
            format!(" ({})", some_of(&Vec::from_iter(holders), 5))
        };
        let (title, had) = (
            &self.placement.title,
            was.wanted.unwrap_or(0).min(was.clusters),
        );
        let what = match is.wanted.filter(|wanted| is.is_open && *wanted < had) {
            Some(wanted) => format!(
                "the scheduler takes {title}{with} from {}",
                count(had - wanted, "cluster")
            ),
            None if is.may_move && was.policy != is.policy => {
                format!("the scheduler chooses anew, so a cluster may lose {title}{with}")
            }
            None => return,
        };
        self.add_loss(
            what,
            old.groups.iter().all(|(_, share)| share.reports_diff),
            staying,
            diagnostics,
        );
    }

    pub fn removed(
        &mut self,
        old: &Placed,
        only_compares: bool,
        clusters: &Clusters<'a>,
        diagnostics: &mut Diagnostics,
    ) {
        let id = &old.manifest.id;
        match (holds_data(old), only_compares) {
            (false, _) => {}
            (true, false) => self.add(format!("{id} is removed, with all that it holds"), clusters),
            (true, true) => {
                let text = format!(
                    "{}: {id} is removed. {ONLY_IF_APPLIED}",
                    self.placement.title
                );
                diagnostics.add_on_each(clusters, Severity::Note, &text);
            }
        }
    }

    pub fn still_listed(
        &mut self,
        old: &Placed,
        new: &Placed,
        is_laid_out: bool,
        is_generator_ours: bool,
        clusters: &Clusters<'a>,
    ) {
        let (id, was, is) = (
            &new.manifest.id,
            &old.manifest.id.version,
            &new.manifest.id.version,
        );
        if was != is && !is_generator_ours {
            let message = format!(
                "{id} is replaced by KubeFleet's generator, as its apiVersion changes from {was} to {is}"
            );
            return self.add(message, clusters);
        }
        if old.manifest.is_kept() && is_generator_ours {
            return;
        }
        let Some((from, to)) = old
            .work
            .as_ref()
            .zip(new.work.as_ref())
            .filter(|(from, to)| from != to)
        else {
            return;
        };
        let message = match self.moves {
            Moves::Prevented if !is_laid_out => return,
            Moves::Prevented | Moves::Replace => {
                format!("{id} is replaced, as it moves from Work {from} to {to}")
            }
            Moves::Assumed => format!(
                "{id} is replaced under KubeFleet's layout, as it moves from Work {from} to {to}. If fleet-workgen \
                 writes the Works with its default layout, it stays: pass --layout=stable"
            ),
        };
        self.add(message, clusters);
    }

    pub fn into_list(self) -> Vec<Danger> {
        let placement = self
            .placement
            .key
            .as_ref()
            .map_or(String::new(), ToString::to_string);
        let danger = |(message, on)| Danger {
            placement: placement.clone(),
            message,
            clusters: sorted(on),
            allowed: false,
        };
        self.found.into_iter().map(danger).collect()
    }
}
