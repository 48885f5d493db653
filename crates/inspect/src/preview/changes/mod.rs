//! What a change to the files does to each cluster.

mod dangers;
mod immutable;
mod notes;
pub mod overview;
mod side_effects;
mod survivors;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use workgen_core::Layout;

use self::dangers::{Dangers, holds_data};
use self::survivors::Staying;
use super::diagnostics::{Diagnostics, Severity};
use super::objects::identity;
use super::orders::{Order, OrderKind};
use super::report::{Action, Change, Group, PlacementReport, View};
use super::share::{Placed, Share};
use super::{PlacementPreview, Repository};

pub use self::{dangers::Danger, survivors::Survivors};

#[derive(Default)]
pub struct Changes {
    pub dangers: Vec<Danger>,
    /// Only those that change.
    pub placements: Vec<PlacementReport>,
}

/// What becomes of an object that a revision puts into another Work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moves {
    /// It stays where it is, unless the live Works show otherwise.
    Prevented,
    Replace,
    /// It is replaced under the layout that is assumed, since nothing has named one.
    Assumed,
}

impl Moves {
    /// `None` if nothing has named a layout.
    pub fn under(layout: Option<Layout>) -> Self {
        match layout {
            None => Self::Assumed,
            Some(Layout::KubeFleet) => Self::Replace,
            Some(Layout::Stable) => Self::Prevented,
        }
    }
}

type Clusters<'a> = BTreeSet<&'a str>;

pub fn compare<'a>(
    [old, new]: [&'a [PlacementPreview]; 2],
    survivors: &Survivors<'a>,
    repository: &Repository,
    moves: Moves,
    view: View,
    diagnostics: &mut Diagnostics,
) -> Result<Changes> {
    let mut pairs = BTreeMap::<_, [Option<&PlacementPreview>; 2]>::new();
    for (side, previews) in [old, new].into_iter().enumerate() {
        previews
            .iter()
            .for_each(|preview| pairs.entry(preview.subject()).or_default()[side] = Some(preview));
    }
    let members = repository
        .clusters
        .iter()
        .map(|cluster| cluster.name.as_str())
        .collect();
    let mut changes = Changes::default();
    for [old, new] in pairs.into_values() {
        let Some(named) = new.or(old) else { continue };
        let mut comparison = Comparison {
            old,
            new,
            report: named.heading(),
            view,
            changes: Vec::new(),
            positions: HashMap::new(),
            dangers: Dangers::new(named, moves),
            survivors,
            staying: Staying::default(),
            repatched: Clusters::new(),
            diagnostics,
        };
        comparison.run(&members)?;
        let (dangers, report) = comparison.finish();
        changes.dangers.extend(dangers);
        let is_changed =
            report.groups.len() + report.gained.len() + report.lost.len() + report.notes.len() > 0;
        changes.placements.extend(is_changed.then_some(report));
    }
    Ok(changes)
}

fn sorted(names: Clusters) -> Vec<String> {
    names.into_iter().map(String::from).collect()
}

/// Each cluster's group.
fn positions(preview: Option<&PlacementPreview>) -> BTreeMap<&str, usize> {
    let groups = preview
        .into_iter()
        .flat_map(|preview| preview.groups.iter().enumerate());
    groups
        .flat_map(|(at, (clusters, _))| clusters.iter().map(move |cluster| (cluster.as_str(), at)))
        .collect()
}

struct Comparison<'a, 's> {
    old: Option<&'a PlacementPreview>,
    new: Option<&'a PlacementPreview>,
    report: PlacementReport,
    view: View<'a>,
    changes: Vec<(Change, Clusters<'a>)>,
    /// By the object and the lines that change, since the lines around them may differ between clusters.
    positions: HashMap<(String, Action, Vec<String>), usize>,
    dangers: Dangers<'a>,
    survivors: &'a Survivors<'s>,
    staying: Staying<'a>,
    /// Those that keep the placement, and get other manifests.
    repatched: Clusters<'a>,
    diagnostics: &'a mut Diagnostics,
}

impl<'a> Comparison<'a, '_> {
    fn run(&mut self, members: &Clusters) -> Result<()> {
        let (old, new) = (self.old, self.new);
        let (before, after) = (positions(old), positions(new));
        let mut alike = BTreeMap::<_, Clusters>::new();
        for cluster in before.keys().chain(after.keys()) {
            alike
                .entry((before.get(cluster).copied(), after.get(cluster).copied()))
                .or_default()
                .insert(cluster);
        }
        let share = |preview: Option<&'a PlacementPreview>, at: Option<usize>| {
            Some(&preview?.groups[at?].1)
        };
        let is_refused = new.is_some_and(|new| new.is_refused);
        let [mut failing, mut gained, mut lost, mut departed, mut staying]: [Clusters; 5] =
            Default::default();
        for ((from, to), clusters) in alike {
            match (share(old, from), share(new, to)) {
                _ if is_refused => failing.extend(clusters),
                (_, Some(to)) if to.fails => failing.extend(clusters),
                (Some(from), None) => {
                    lost.extend(&clusters);
                    // A cluster that leaves the fleet keeps what it runs.
                    let (in_fleet, leaving): (Clusters, _) =
                        clusters.iter().partition(|name| members.contains(*name));
                    departed.extend(leaving);
                    self.lose(from, &in_fleet)?;
                }
                (None, to) => {
                    gained.extend(&clusters);
                    self.objects(None, to, &clusters)?;
                }
                (Some(from), Some(to)) => {
                    staying.extend(&clusters);
                    self.repatched
                        .extend(clusters.iter().filter(|_| from.written() != to.written()));
                    self.check_patch_targets(from, to, &clusters);
                    self.objects(Some(from), Some(to), &clusters)?;
                    self.evict(to, &clusters);
                }
            }
        }
        if let Some((old, new)) = old.zip(new).filter(|_| !is_refused) {
            let is_safe = |share: &Share, cluster: &str| {
                let stays = |placed: &Placed| {
                    self.survivors
                        .fate(&placed.manifest, old, false, cluster)
                        .is_some()
                };
                share.objects.iter().any(stays)
                    && share
                        .objects
                        .iter()
                        .filter(|placed| holds_data(placed))
                        .all(stays)
            };
            let mut at_risk = staying.clone();
            if old.schedule.policy != new.schedule.policy
                || old.schedule.wanted != new.schedule.wanted
            {
                at_risk.retain(|cluster| {
                    !share(Some(old), before.get(cluster).copied())
                        .is_some_and(|had| is_safe(had, cluster))
                });
            }
            self.dangers
                .rescheduled(old, new, &at_risk, self.diagnostics);
            let loses_any = lost.len() > departed.len();
            self.report.notes = notes::of_update(
                old,
                new,
                &staying,
                &self.repatched,
                loses_any || !gained.is_empty(),
            );
        } else if old.is_none() && !gained.is_empty() {
            self.report.notes.extend(new.and_then(notes::awaits_a_run));
        }
        self.report.notes.extend(notes::of_departure(&departed));
        self.report
            .notes
            .extend(new.iter().flat_map(|new| &new.orders).map(Order::note));
        self.report
            .notes
            .extend(std::mem::take(&mut self.staying).into_notes());
        self.report.gained = sorted(gained);
        self.report.lost = sorted(lost);
        self.report
            .groups
            .extend((!failing.is_empty()).then(|| Group {
                clusters: sorted(failing),
                fails: true,
                ..Group::default()
            }));
        Ok(())
    }

    fn lose(&mut self, share: &Share, clusters: &Clusters<'a>) -> Result<()> {
        if clusters.is_empty() {
            return Ok(());
        }
        // Only a change of policy takes a placement from a cluster that stays in the fleet.
        let keeps_policy = |(old, new): (&PlacementPreview, &PlacementPreview)| {
            old.schedule.policy == new.schedule.policy && old.schedule.wanted == new.schedule.wanted
        };
        let harmed = self.harmed_by_loss(share, clusters);
        if self.old.zip(self.new).is_some_and(keeps_policy) {
            self.dangers
                .no_longer_matched(share, &harmed, self.diagnostics);
            return Ok(());
        }
        self.dangers.lost(share, &harmed, self.diagnostics);
        self.objects(Some(share), None, clusters)
    }

    /// The clusters on which the member deletes an object that the placement lets go of. Notes where it stays.
    fn deleting(&mut self, placed: &Placed, clusters: &Clusters<'a>) -> Clusters<'a> {
        let Some(old) = self.old else {
            return clusters.clone();
        };
        let id = &placed.manifest.id;
        let mut deleting = Clusters::new();
        for &cluster in clusters {
            if let Some(fate) =
                self.survivors
                    .fate(&placed.manifest, old, self.new.is_none(), cluster)
            {
                self.staying.add(fate, id, cluster);
                continue;
            }
            deleting.insert(cluster);
            if let Some(obstacle) = self.survivors.obstacle(id, old, cluster) {
                self.diagnostics
                    .add_on(cluster, Severity::Warning, obstacle);
            }
        }
        deleting
    }

    /// Losing a placement counts as lost data, unless someone has seen to it that all which holds data stays.
    fn harmed_by_loss(&mut self, share: &Share, clusters: &Clusters<'a>) -> Clusters<'a> {
        let mut unprotected = clusters.clone();
        let mut losing_data = Clusters::new();
        for placed in &share.objects {
            let deleting = self.deleting(placed, clusters);
            unprotected.retain(|cluster| deleting.contains(cluster));
            if holds_data(placed) {
                losing_data.extend(deleting);
            }
        }
        &unprotected | &losing_data
    }

    fn evict(&mut self, share: &Share, clusters: &Clusters<'a>) {
        for order in self.new.into_iter().flat_map(|new| &new.orders) {
            if let OrderKind::Eviction { cluster } = &order.kind
                && let Some(&cluster) = clusters.get(cluster.as_str())
            {
                let harmed = self.harmed_by_loss(share, &[cluster].into());
                self.dangers
                    .evicted(&order.name, share, &harmed, self.diagnostics);
            }
        }
    }

    fn warn(&mut self, clusters: &Clusters, text: &str) {
        self.diagnostics.add_on_each(
            clusters,
            Severity::Warning,
            &format!("{}: {text}", self.report.title),
        );
    }

    fn check_autoscalers(&mut self, from: Option<&Share>, to: &Share, clusters: &Clusters) {
        let known = from
            .map(side_effects::contested_replicas)
            .unwrap_or_default();
        for id in side_effects::contested_replicas(to)
            .iter()
            .filter(|id| !known.contains(id))
        {
            let text = format!(
                "{id} has replicas, if only by the hub's default, so the member keeps setting that against its \
autoscaler. Remove /spec/replicas with an override"
            );
            self.warn(clusters, &text);
        }
    }

    fn objects(
        &mut self,
        from: Option<&Share>,
        to: Option<&Share>,
        clusters: &Clusters<'a>,
    ) -> Result<()> {
        let mut pairs = BTreeMap::<_, [Option<&Placed>; 2]>::new();
        for (side, share) in [from, to].into_iter().enumerate() {
            for placed in share.into_iter().flat_map(|share| &share.objects) {
                pairs.entry(identity(&placed.manifest.id)).or_default()[side] = Some(placed);
            }
        }
        let only_compares = from.into_iter().chain(to).any(|share| share.reports_diff);
        if let Some(to) = to
            && !only_compares
        {
            self.check_autoscalers(from, to, clusters);
        }
        for (id, pair) in pairs {
            let change = match pair {
                [Some(old), Some(new)] => {
                    if !only_compares {
                        let is_laid_out = to.is_some_and(|share| share.is_laid_out);
                        self.dangers.still_listed(
                            old,
                            new,
                            is_laid_out,
                            self.survivors.is_generator_ours,
                            clusters,
                        );
                    }
                    if old.manifest.json() == new.manifest.json() {
                        continue;
                    }
                    let before = old.manifest.to_value();
                    let after = new.manifest.to_value();
                    for what in immutable::changes(&id, &before, &after) {
                        self.warn(
                            clusters,
                            &format!(
                                "the hub or the member will refuse the change of {id}: {what}"
                            ),
                        );
                    }
                    if let Some(what) = side_effects::confused_port(&id, &before, &after) {
                        self.warn(clusters, &format!("{id} {what}"));
                    }
                    if !only_compares
                        && let Some(what) = side_effects::lost_data(&id, &before, &after)
                    {
                        self.dangers.add(format!("{id} {what}"), clusters);
                    }
                    self.view.change(&id, Some(before), Some(after))?
                }
                [None, Some(new)] => self.view.change(&id, None, Some(self.view.shown(new)))?,
                [Some(old), None] => {
                    let deleting = self.deleting(old, clusters);
                    self.dangers
                        .removed(old, only_compares, &deleting, self.diagnostics);
                    if let Some(removal) = self.view.removal(&id).filter(|_| !deleting.is_empty()) {
                        self.record(removal, &deleting);
                    }
                    continue;
                }
                [None, None] => None,
            };
            change
                .into_iter()
                .for_each(|change| self.record(change, clusters));
        }
        Ok(())
    }

    fn check_patch_targets(&mut self, from: &Share, to: &Share, clusters: &Clusters) {
        for (operation, target) in &to.patch_targets {
            if let Some(earlier) = from
                .patch_targets
                .get(operation)
                .filter(|earlier| earlier.item != target.item)
            {
                let text = format!(
                    "{}: its index now hits {}, and hit {} before",
                    target.site, target.item, earlier.item
                );
                self.diagnostics
                    .add_on_each(clusters, Severity::Warning, &text);
            }
        }
    }

    fn record(&mut self, change: Change, clusters: &Clusters<'a>) {
        let changed = change
            .diff
            .iter()
            .filter(|line| line.starts_with(['+', '-']))
            .cloned()
            .collect();
        match self
            .positions
            .entry((change.object.clone(), change.action, changed))
        {
            Entry::Occupied(at) => {
                let (shown, on) = &mut self.changes[*at.get()];
                let common: BTreeSet<_> = change.diff.iter().collect();
                shown
                    .diff
                    .retain(|line| !line.starts_with(' ') || common.contains(line));
                on.extend(clusters);
            }
            Entry::Vacant(at) => {
                at.insert(self.changes.len());
                self.changes.push((change, clusters.clone()));
            }
        }
    }

    /// The changes that reach the most clusters come first.
    fn finish(mut self) -> (Vec<Danger>, PlacementReport) {
        let mut groups = BTreeMap::<_, Vec<Change>>::new();
        for (change, clusters) in self.changes {
            groups
                .entry((std::cmp::Reverse(clusters.len()), clusters))
                .or_default()
                .push(change);
        }
        let groups = groups.into_iter().map(|((_, on), changes)| Group {
            clusters: sorted(on),
            changes,
            ..Group::default()
        });
        self.report.groups.extend(groups);
        (self.dangers.into_list(), self.report)
    }
}
