//! Which objects stay on a member although their placement lets go of them.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use workgen_core::{Manifest, ObjectId, json::text_at};

use super::Clusters;
use crate::preview::{PlacementPreview, objects::identity, share::Placed};
use crate::words::text::some_of;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Kept,
    Abandoned,
    /// With that placement's title.
    Moves(String),
}

/// The placements that list an object, each with some of its clusters.
type Listers<'a> = HashMap<ObjectId, Vec<(&'a PlacementPreview, &'a [String])>>;

/// All placements that were read, before and after the change.
pub struct Survivors<'a> {
    /// KubeFleet's own generator saves nothing.
    pub is_generator_ours: bool,
    sides: [Vec<&'a PlacementPreview>; 2],
    /// Few changes remove anything, so these are made when one does.
    listers: OnceCell<[Listers<'a>; 2]>,
    kept: OnceCell<Vec<(&'a Manifest, &'a [String])>>,
}

fn placed<'a>(
    previews: &[&'a PlacementPreview],
) -> Vec<(&'a PlacementPreview, &'a [String], &'a Placed)> {
    let mut all = Vec::new();
    for preview in previews {
        for (clusters, share) in preview.groups.iter().filter(|(_, share)| !share.fails) {
            all.extend(
                share
                    .objects
                    .iter()
                    .map(|placed| (*preview, &clusters[..], placed)),
            );
        }
    }
    all
}

fn takes_over(placement: &PlacementPreview) -> bool {
    placement.spec["strategy"]["applyStrategy"]["whenToTakeOver"] != "Never"
}

fn is_among(cluster: &str, clusters: &[String]) -> bool {
    clusters.iter().any(|name| name == cluster)
}

impl<'a> Survivors<'a> {
    pub fn new(
        sides: [&'a [PlacementPreview]; 2],
        unchanged: &'a [PlacementPreview],
        is_generator_ours: bool,
    ) -> Self {
        let sides = sides.map(|side| side.iter().chain(unchanged).collect());
        Self {
            is_generator_ours,
            sides,
            listers: OnceCell::new(),
            kept: OnceCell::new(),
        }
    }

    /// `None` if the member deletes it. `is_deleted` says that the placement itself goes.
    pub(super) fn fate(
        &self,
        object: &Manifest,
        of: &PlacementPreview,
        is_deleted: bool,
        cluster: &str,
    ) -> Option<Fate> {
        if !self.is_generator_ours {
            None
        } else if let Some(heir) = self.heir(&object.id, of, cluster) {
            Some(Fate::Moves(heir.title.clone()))
        } else if is_deleted
            && of.spec["strategy"]["deleteStrategy"]["propagationPolicy"] == "Abandon"
        {
            Some(Fate::Abandoned)
        } else {
            (object.is_kept() || self.is_needed(object, cluster)).then_some(Fate::Kept)
        }
    }

    /// A placement that comes with the same change may get its Works too late, so it must be there before.
    fn heir(
        &self,
        id: &ObjectId,
        of: &PlacementPreview,
        cluster: &str,
    ) -> Option<&'a PlacementPreview> {
        let [before, after] = self.others_that_list(id, of, cluster);
        after
            .into_iter()
            .find(|heir| takes_over(heir) && before.iter().any(|earlier| earlier.key == heir.key))
    }

    /// Why an object is deleted although another placement lists it.
    pub(super) fn obstacle(
        &self,
        id: &ObjectId,
        of: &PlacementPreview,
        cluster: &str,
    ) -> Option<String> {
        let [_, after] = self.others_that_list(id, of, cluster);
        let other = after.first()?;
        let why = if !self.is_generator_ours {
            "only fleet-workgen passes objects on, and it does not serve this hub"
        } else if takes_over(other) {
            "it comes with the same change. Add it first, and remove the old one once it has its Works"
        } else {
            "its strategy has whenToTakeOver: Never"
        };
        Some(format!(
            "objects of {} do not pass to {}: {why}",
            of.title, other.title
        ))
    }

    fn others_that_list(
        &self,
        id: &ObjectId,
        of: &PlacementPreview,
        cluster: &str,
    ) -> [Vec<&'a PlacementPreview>; 2] {
        let listers = self.listers.get_or_init(|| {
            self.sides.each_ref().map(|side| {
                let mut listers = Listers::new();
                for (preview, clusters, placed) in placed(side) {
                    listers
                        .entry(identity(&placed.manifest.id))
                        .or_default()
                        .push((preview, clusters));
                }
                listers
            })
        });
        listers.each_ref().map(|side| {
            let all = side.get(&identity(id)).into_iter().flatten();
            let others =
                all.filter(|(other, clusters)| other.key != of.key && is_among(cluster, clusters));
            others.map(|(other, _)| *other).collect()
        })
    }

    /// Whether it is the Namespace or the CRD of a kept object.
    fn is_needed(&self, container: &Manifest, cluster: &str) -> bool {
        if !container.id.is_container() {
            return false;
        }
        let kept = self.kept.get_or_init(|| {
            let all = placed(&self.sides[0])
                .into_iter()
                .map(|(_, clusters, placed)| (&*placed.manifest, clusters));
            all.filter(|(manifest, _)| manifest.is_kept()).collect()
        });
        let crd = container.to_value();
        let defined = (
            text_at(&crd, "/spec/group"),
            text_at(&crd, "/spec/names/kind"),
        );
        let needs_it = |id: &ObjectId| {
            if container.id.is_namespace() {
                id.namespace == container.id.name
            } else {
                (&*id.group, &*id.kind) == defined
            }
        };
        kept.iter()
            .any(|(kept, clusters)| needs_it(&kept.id) && is_among(cluster, clusters))
    }
}

/// What stays of one placement, and where.
#[derive(Default)]
pub(super) struct Staying<'a>(BTreeMap<Fate, (BTreeSet<String>, Clusters<'a>)>);

impl<'a> Staying<'a> {
    pub fn add(&mut self, fate: Fate, id: &ObjectId, cluster: &'a str) {
        let (objects, clusters) = self.0.entry(fate).or_default();
        objects.insert(id.to_string());
        clusters.insert(cluster);
    }

    pub fn into_notes(self) -> impl Iterator<Item = String> {
        self.0.into_iter().map(|(fate, (objects, clusters))| {
            let what = match fate {
                Fate::Kept => "kept, with no owner".into(),
                Fate::Abandoned => {
                    "kept, with no owner, since the placement abandons its objects".into()
                }
                Fate::Moves(heir) => format!("moves to {heir}"),
            };
            let objects = some_of(&Vec::from_iter(objects), 10);
            format!(
                "{what}, on {}: {objects}",
                some_of(&Vec::from_iter(clusters), 5)
            )
        })
    }
}
