//! A preview as it is shown, with Secrets masked.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use workgen_core::{Key, Manifest};

use super::{PlacementPreview, share::Placed, stored};
use crate::{diff, secrets::Secrets};

#[derive(Clone, Copy)]
pub struct View {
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
    pub gained: Vec<String>,
    pub lost: Vec<String>,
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
}

impl View {
    pub(super) fn shown(self, placed: &Placed) -> Value {
        let mut object = placed.manifest.to_value();
        if let Some(forms) = placed.forms.as_ref().filter(|_| !self.shows_defaults) {
            stored::without_defaults(&mut object, &forms.stored(), &forms.written());
        }
        object
    }

    /// `None` if they are equal.
    pub(super) fn change(self, name: &Manifest, before: Option<Value>, after: Option<Value>) -> Result<Option<Change>> {
        let action = match (&before, &after) {
            (None, _) => Action::Added,
            (_, None) => Action::Removed,
            _ => Action::Changed,
        };
        let object = name.id.to_string();
        let diff = diff::unified(&object, before.as_ref(), after.as_ref(), self.secrets)?;
        Ok((before != after).then_some(Change { object, action, diff }))
    }
}

impl PlacementPreview {
    /// A report without its groups.
    pub fn heading(&self) -> PlacementReport {
        let key = self.key.clone().unwrap_or_else(|| Key::new("", ""));
        let (gained, lost, groups) = Default::default();
        PlacementReport {
            name: key.name().into(),
            namespace: key.namespace().into(),
            title: self.title.clone(),
            gained,
            lost,
            groups,
        }
    }

    /// One at a time, since all of a large fleet's manifests would not fit in memory.
    pub fn groups(&self, view: View) -> impl Iterator<Item = Result<Group>> {
        self.groups.iter().map(move |(clusters, share)| {
            let mut group = Group { clusters: clusters.clone(), fails: share.fails, ..Group::default() };
            match (share.fails, view.diff) {
                (true, _) => {}
                (_, true) => group.changes = self.overridden(&share.objects, view)?,
                (_, false) => {
                    group.manifests =
                        share.objects.iter().map(|each| view.secrets.mask(&view.shown(each), None)).collect()
                }
            }
            Ok(group)
        })
    }

    fn overridden(&self, objects: &[Placed], view: View) -> Result<Vec<Change>> {
        // An object may be there twice, in and out of an envelope.
        let mut results = HashMap::<_, Vec<&Arc<Manifest>>>::new();
        objects.iter().rev().for_each(|placed| results.entry(&placed.manifest.id).or_default().push(&placed.manifest));
        let mut pairs: Vec<_> =
            self.sources.iter().map(|source| (Some(source), results.get_mut(&source.id).and_then(Vec::pop))).collect();
        let added = objects.iter().filter_map(|placed| results.get_mut(&placed.manifest.id)?.pop());
        pairs.extend(added.map(|added| (None, Some(added))));
        let mut changes = Vec::new();
        for (before, after) in
            pairs.into_iter().filter(|(before, after)| before.map(|it| it.json()) != after.map(|it| it.json()))
        {
            let Some(name) = before.or(after) else { continue };
            changes.extend(view.change(name, before.map(|it| it.to_value()), after.map(|it| it.to_value()))?);
        }
        Ok(changes)
    }
}
