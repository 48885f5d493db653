//! A preview as it is shown, with Secrets masked.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use workgen_core::{EnvelopeMode, Key, Manifest, ObjectId};

use super::{PlacementPreview, ignore::Ignored, share::Placed, stored};
use crate::{diff, secrets::Secrets};

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub ignored: &'a Ignored,
    pub secrets: Secrets,
    /// What the overrides change, and not the manifests.
    pub diff: bool,
    pub shows_defaults: bool,
}

#[derive(Serialize)]
pub struct PlacementReport {
    /// Both are empty in files without a placement.
    pub name: String,
    pub namespace: String,
    #[serde(skip)]
    pub title: String,
    /// Set if the placement is shown once for each envelope override mode.
    #[serde(rename = "envelopeOverrides", skip_serializing_if = "Option::is_none")]
    pub mode: Option<EnvelopeMode>,
    pub gained: Vec<String>,
    pub lost: Vec<String>,
    /// What a change does besides the objects, and what it waits for.
    pub notes: Vec<String>,
    pub groups: Vec<Group>,
}

/// What some clusters have in common.
#[derive(Default, Serialize)]
pub struct Group {
    pub clusters: Vec<String>,
    /// Nothing would be written, and the clusters keep what they have.
    pub fails: bool,
    pub manifests: Vec<Value>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(into = "&str")]
pub enum Action {
    Added,
    Changed,
    Removed,
}

impl From<Action> for &str {
    fn from(action: Action) -> Self {
        match action {
            Action::Added => "added",
            Action::Changed => "changed",
            Action::Removed => "removed",
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Change {
    pub object: String,
    pub action: Action,
    pub diff: Vec<String>,
    #[serde(skip)]
    pub kind: String,
    /// Before and after, as JSON and as they may be shown.
    #[serde(skip)]
    sides: [Box<str>; 2],
}

impl Change {
    /// `null` stands for a side that is not known or not there.
    pub(super) fn sides(&self) -> [Value; 2] {
        self.sides
            .each_ref()
            .map(|json| serde_json::from_str(json).unwrap_or_default())
    }
}

impl View<'_> {
    pub(super) fn shown(self, placed: &Placed) -> Value {
        let mut object = placed.manifest.to_value();
        if let Some(forms) = placed.forms.as_ref().filter(|_| !self.shows_defaults) {
            stored::without_defaults(&mut object, &forms.stored(), &forms.written());
        }
        object
    }

    /// `None` if they are equal, but for what is ignored.
    pub(super) fn change(
        self,
        id: &ObjectId,
        before: Option<Value>,
        after: Option<Value>,
    ) -> Result<Option<Change>> {
        if before == after || self.ignored.leaves_out(id) {
            return Ok(None);
        }
        // Masking comes first, since an ignored field may be the one that tells a Secret.
        let mut masked_after = after
            .as_ref()
            .map(|after| self.secrets.mask(after, before.as_ref()));
        let mut masked_before = before
            .as_ref()
            .map(|before| self.secrets.mask(before, None));
        let is_ignored = self
            .ignored
            .strip(id, [&mut masked_before, &mut masked_after]);
        let action = match (&masked_before, &masked_after) {
            (None, _) => Action::Added,
            (_, None) => Action::Removed,
            (before, after) if before == after && is_ignored => return Ok(None),
            _ => Action::Changed,
        };
        let object = id.to_string();
        let diff = diff::unified(
            &object,
            masked_before.as_ref(),
            masked_after.as_ref(),
            Secrets { shown: true },
        )?;
        let sides =
            [masked_before, masked_after].map(|side| side.unwrap_or_default().to_string().into());
        Ok(Some(Change {
            object,
            action,
            diff,
            kind: id.kind.clone(),
            sides,
        }))
    }

    pub(super) fn removal(self, id: &ObjectId) -> Option<Change> {
        let (object, kind) = (id.to_string(), id.kind.clone());
        let removal = Change {
            object,
            action: Action::Removed,
            diff: Vec::new(),
            kind,
            sides: Default::default(),
        };
        (!self.ignored.leaves_out(id)).then_some(removal)
    }
}

impl PlacementPreview {
    /// A report without its groups.
    pub fn heading(&self) -> PlacementReport {
        let key = self.key.clone().unwrap_or_else(|| Key::new("", ""));
        let (gained, lost, notes, groups) = Default::default();
        PlacementReport {
            name: key.name().into(),
            namespace: key.namespace().into(),
            title: self.title.clone(),
            mode: self.mode,
            gained,
            lost,
            notes,
            groups,
        }
    }

    /// One at a time, since all of a large fleet's manifests would not fit in memory.
    pub fn groups(&self, view: View) -> impl Iterator<Item = Result<Group>> {
        self.groups.iter().map(move |(clusters, share)| {
            let mut group = Group {
                clusters: clusters.clone(),
                fails: share.fails,
                ..Group::default()
            };
            match (share.fails, view.diff) {
                (true, _) => {}
                (_, true) => group.changes = self.overridden(&share.objects, view)?,
                (_, false) => {
                    group.manifests = share
                        .objects
                        .iter()
                        .map(|each| view.secrets.mask(&view.shown(each), None))
                        .collect()
                }
            }
            Ok(group)
        })
    }

    fn overridden(&self, objects: &[Placed], view: View) -> Result<Vec<Change>> {
        // An object may be there twice, in and out of an envelope.
        let mut results = HashMap::<_, Vec<&Arc<Manifest>>>::new();
        objects.iter().rev().for_each(|placed| {
            results
                .entry(&placed.manifest.id)
                .or_default()
                .push(&placed.manifest)
        });
        let mut pairs: Vec<_> = self
            .sources
            .iter()
            .map(|source| (Some(source), results.get_mut(&source.id).and_then(Vec::pop)))
            .collect();
        let added = objects
            .iter()
            .filter_map(|placed| results.get_mut(&placed.manifest.id)?.pop());
        pairs.extend(added.map(|added| (None, Some(added))));
        let mut changes = Vec::new();
        for (before, after) in pairs
            .into_iter()
            .filter(|(before, after)| before.map(|it| it.json()) != after.map(|it| it.json()))
        {
            let Some(name) = before.or(after) else {
                continue;
            };
            changes.extend(view.change(
                &name.id,
                before.map(|it| it.to_value()),
                after.map(|it| it.to_value()),
            )?);
        }
        Ok(changes)
    }
}
