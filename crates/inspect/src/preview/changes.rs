//! What a change to the files does to each cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap, hash_map::Entry};

use anyhow::Result;
use serde::Serialize;
use workgen_core::{Cluster, ObjectId};

use super::{
    PlacementPreview,
    report::{Action, Change, Group, PlacementReport, View},
    share::{Placed, Share},
};

/// Removing one of these takes other objects or stored data with it.
const HOLDERS: [&str; 4] = ["Namespace", "CustomResourceDefinition", "PersistentVolume", "PersistentVolumeClaim"];

/// Something that destroys data.
#[derive(Serialize)]
pub struct Danger {
    pub placement: String,
    pub message: String,
    pub clusters: Vec<String>,
}

#[derive(Default)]
pub struct Changes {
    pub dangers: Vec<Danger>,
    /// Only those that change.
    pub placements: Vec<PlacementReport>,
}

pub fn compare(
    old: &[PlacementPreview],
    new: &[PlacementPreview],
    clusters: &[Cluster],
    view: View,
) -> Result<Changes> {
    let mut pairs = BTreeMap::<_, [Option<&PlacementPreview>; 2]>::new();
    for (side, previews) in [old, new].into_iter().enumerate() {
        previews.iter().for_each(|preview| pairs.entry(&preview.key).or_default()[side] = Some(preview));
    }
    let (members, mut changes) = (clusters.iter().map(|cluster| cluster.name.as_str()).collect(), Changes::default());
    for [old, new] in pairs.into_values() {
        let Some(named) = new.or(old) else { continue };
        let mut comparison = Comparison {
            report: named.heading(),
            view,
            changes: Vec::new(),
            positions: HashMap::new(),
            dangers: BTreeMap::new(),
        };
        comparison.run(old, new, &members)?;
        let placement = named.key.as_ref().map_or(String::new(), ToString::to_string);
        let dangers = std::mem::take(&mut comparison.dangers).into_iter();
        changes.dangers.extend(dangers.map(|(message, clusters)| Danger {
            placement: placement.clone(),
            message,
            clusters: sorted(clusters),
        }));
        let report = comparison.finish();
        changes
            .placements
            .extend((report.groups.len() + report.gained.len() + report.lost.len() > 0).then_some(report));
    }
    Ok(changes)
}

fn sorted(names: BTreeSet<&str>) -> Vec<String> {
    names.into_iter().map(String::from).collect()
}

/// Each cluster's group.
fn positions(preview: Option<&PlacementPreview>) -> BTreeMap<&str, usize> {
    let groups = preview.into_iter().flat_map(|preview| preview.groups.iter().enumerate());
    groups.flat_map(|(at, (clusters, _))| clusters.iter().map(move |cluster| (cluster.as_str(), at))).collect()
}

struct Comparison<'a> {
    report: PlacementReport,
    view: View,
    changes: Vec<(Change, BTreeSet<&'a str>)>,
    /// By the object and the lines that change, since the lines around them may differ between clusters.
    positions: HashMap<(String, Action, Vec<String>), usize>,
    dangers: BTreeMap<String, BTreeSet<&'a str>>,
}

impl<'a> Comparison<'a> {
    fn run(
        &mut self,
        old: Option<&'a PlacementPreview>,
        new: Option<&'a PlacementPreview>,
        members: &BTreeSet<&str>,
    ) -> Result<()> {
        let (before, after) = (positions(old), positions(new));
        let mut alike = BTreeMap::<_, BTreeSet<&str>>::new();
        for cluster in before.keys().chain(after.keys()) {
            alike.entry((before.get(cluster).copied(), after.get(cluster).copied())).or_default().insert(cluster);
        }
        let share = |preview: Option<&'a PlacementPreview>, at: Option<usize>| Some(&preview?.groups[at?].1);
        let (mut failing, mut gained, mut lost) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let keeps_policy = old.zip(new).is_some_and(|(old, new)| old.policy == new.policy);
        for ((from, to), clusters) in alike {
            let (from, to) = (share(old, from), share(new, to));
            if new.is_some_and(|new| new.is_refused) || to.is_some_and(|share| share.fails) {
                failing.extend(clusters);
                continue;
            }
            gained.extend(clusters.iter().filter(|_| from.is_none()));
            lost.extend(clusters.iter().filter(|_| to.is_none()));
            // Only a change of policy takes a placement from a cluster that stays in the fleet.
            let (relabelled, clusters): (BTreeSet<_>, _) =
                clusters.into_iter().partition(|cluster| to.is_none() && keeps_policy && members.contains(cluster));
            let title = self.report.title.clone();
            self.warn(
                format!("a cluster no longer matches {title}, and loses it at the next change of its policy"),
                &relabelled,
            );
            if to.is_none() {
                self.warn(format!("a cluster loses {title}, and all that it placed there is deleted"), &clusters);
            }
            if !clusters.is_empty() {
                self.objects(from, to, &clusters)?;
            }
        }
        (self.report.gained, self.report.lost) = (sorted(gained), sorted(lost));
        self.report.groups.extend((!failing.is_empty()).then(|| Group {
            clusters: sorted(failing),
            fails: true,
            ..Group::default()
        }));
        Ok(())
    }

    fn warn(&mut self, message: String, clusters: &BTreeSet<&'a str>) {
        if !clusters.is_empty() {
            self.dangers.entry(message).or_default().extend(clusters);
        }
    }

    fn objects(&mut self, from: Option<&Share>, to: Option<&Share>, clusters: &BTreeSet<&'a str>) -> Result<()> {
        let mut pairs = BTreeMap::<_, [Option<&Placed>; 2]>::new();
        for (side, share) in [from, to].into_iter().enumerate() {
            for placed in share.into_iter().flat_map(|share| &share.objects) {
                pairs.entry(ObjectId { version: String::new(), ..ObjectId::clone(&placed.manifest.id) }).or_default()
                    [side] = Some(placed);
            }
        }
        for (id, pair) in pairs {
            let change = match pair {
                [Some(old), Some(new)] => {
                    let (was, is) = (&old.manifest.id.version, &new.manifest.id.version);
                    if was != is {
                        self.warn(format!("{id} is replaced, as its apiVersion changes from {was} to {is}"), clusters);
                    } else if old.work != new.work {
                        let (was, is) = (&old.work, &new.work);
                        self.warn(
                            format!("{id} is replaced under KubeFleet's layout, as it moves from Work {was} to {is}"),
                            clusters,
                        );
                    }
                    if old.manifest.json() == new.manifest.json() {
                        continue;
                    }
                    self.view.change(&new.manifest, Some(old.manifest.to_value()), Some(new.manifest.to_value()))?
                }
                [None, Some(new)] => self.view.change(&new.manifest, None, Some(self.view.shown(new)))?,
                _ => {
                    if HOLDERS.contains(&id.kind.as_str()) {
                        self.warn(format!("{id} is removed, with all that it holds"), clusters);
                    }
                    Some(Change { object: id.to_string(), action: Action::Removed, diff: Vec::new() })
                }
            };
            change.into_iter().for_each(|change| self.record(change, clusters));
        }
        Ok(())
    }

    fn record(&mut self, change: Change, clusters: &BTreeSet<&'a str>) {
        let changed = change.diff.iter().filter(|line| line.starts_with(['+', '-'])).cloned().collect();
        match self.positions.entry((change.object.clone(), change.action, changed)) {
            Entry::Occupied(at) => {
                let (shown, on) = &mut self.changes[*at.get()];
                let common: BTreeSet<_> = change.diff.iter().collect();
                shown.diff.retain(|line| !line.starts_with(' ') || common.contains(line));
                on.extend(clusters);
            }
            Entry::Vacant(at) => {
                at.insert(self.changes.len());
                self.changes.push((change, clusters.clone()));
            }
        }
    }

    /// The changes that reach the most clusters come first.
    fn finish(mut self) -> PlacementReport {
        let mut groups = BTreeMap::<_, Vec<Change>>::new();
        for (change, clusters) in self.changes {
            groups.entry((std::cmp::Reverse(clusters.len()), clusters)).or_default().push(change);
        }
        let groups =
            groups.into_iter().map(|((_, on), changes)| Group { clusters: sorted(on), changes, ..Group::default() });
        self.report.groups.extend(groups);
        self.report
    }
}
