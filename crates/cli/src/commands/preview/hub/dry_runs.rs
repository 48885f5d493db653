//! Compares each object of the files with the hub's, and sends those that differ as dry runs.

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use workgen_core::ObjectId;
use workgen_inspect::{
    object::Location,
    preview::{
        Kinds, Options,
        diagnostics::Severity,
        hub::{apply, entry_of},
        objects::{Entry, Objects, Origin},
    },
    secrets::Secrets,
    words::text::shortened,
};
use workgen_survey::{Attempt, DryRun, Reader, ServedKind, selection::Selector};

use super::Unasked;
use crate::output::Progress;

const REQUESTS_AT_ONCE: usize = 8;

/// An object that the change adds, alters or removes.
pub struct Edit {
    pub id: ObjectId,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
    pub unasked: Option<Unasked>,
}

pub struct DryRuns<'a> {
    reader: &'a Reader,
    selector: &'a Selector<'a>,
    files: &'a Objects,
    base: &'a Objects,
    /// The hub's, with the CRDs of the files.
    kinds: Kinds,
    refuses_unknown_fields: bool,
    secrets: Secrets,
}

enum Live {
    Present(Value),
    Absent,
    Withheld,
}

fn is_crd(id: &ObjectId) -> bool {
    id.kind == "CustomResourceDefinition"
}

impl<'a> DryRuns<'a> {
    pub fn new(
        reader: &'a Reader,
        selector: &'a Selector,
        [files, base]: [&'a Objects; 2],
        options: &Options,
        secrets: Secrets,
    ) -> Self {
        let mut kinds = options.hub_kinds.clone();
        files.iter().filter(|(id, _)| is_crd(id)).for_each(|(_, crd)| kinds.learn_from(&crd.value()));
        Self {
            reader,
            selector,
            files,
            base,
            kinds,
            refuses_unknown_fields: options.unknown_fields == Severity::Error,
            secrets,
        }
    }

    pub async fn edits(&self, progress: &Progress) -> Result<Vec<Edit>> {
        let removed = self.base.keys().filter(|id| !self.files.contains_key(id));
        // CRDs go first, since the hub would judge a custom resource by a CRD that the change replaces.
        let (crds, others): (Vec<_>, Vec<_>) = self.files.keys().chain(removed).partition(|id| is_crd(id));
        let (mut edits, mut done, all) = (Vec::new(), 0, crds.len() + others.len());
        for ids in [crds, others] {
            let changed_crds: Vec<_> = edits.iter().map(|edit: &Edit| edit.id.clone()).collect();
            let ask =
                async |id| self.edit(id, &changed_crds).await.with_context(|| format!("can't ask the hub about {id}"));
            let mut answers = stream::iter(ids).map(ask).buffered(REQUESTS_AT_ONCE);
            while let Some(edit) = answers.try_next().await? {
                edits.extend(edit);
                done += 1;
                progress.show(format_args!("asked the hub about {done} of {all} objects"));
            }
        }
        Ok(edits)
    }

    fn served(&self, object: &Value) -> Option<&ServedKind> {
        let id = ObjectId::of(object);
        self.selector.kind(&id.group, &id.version, &id.kind)
    }

    async fn live(&self, id: &ObjectId, written: &Value) -> Result<Live> {
        let in_any_version =
            || self.selector.kinds.iter().find(|served| (&served.group, &served.kind) == (&id.group, &id.kind));
        let Some(kind) = self.served(written).or_else(in_any_version) else { return Ok(Live::Absent) };
        Ok(match self.reader.objects(kind, &id.namespace, &id.name).await? {
            Some(mut found) => found.pop().map_or(Live::Absent, Live::Present),
            None => Live::Withheld,
        })
    }

    /// `None` if the hub has the object as the files want it.
    async fn edit(&self, id: &ObjectId, changed_crds: &[ObjectId]) -> Result<Option<Edit>> {
        let (file, base) = (self.files.get(id), self.base.get(id));
        let Some(named) = file.or(base) else { return Ok(None) };
        let live = self.live(id, &named.value()).await?;
        let before = match &live {
            Live::Present(object) => Some(entry_of(object.clone(), Location::on_the_hub(), Origin::Hub)),
            Live::Withheld => base.cloned(),
            Live::Absent => None,
        };
        let Some(file) = file else {
            return Ok(before.map(|before| Edit { id: id.clone(), before: Some(before), after: None, unasked: None }));
        };
        let offline = |after: Entry, reason| {
            let unasked = Some(Unasked { object: id.to_string(), reason });
            Ok(Some(Edit { id: id.clone(), before: before.clone(), after: Some(after), unasked }))
        };
        let is_as_in_base = base.map(|base| base.is_same_as(file));
        let update = match &live {
            Live::Withheld if is_as_in_base == Some(true) => return Ok(None),
            Live::Withheld => return offline(file.clone(), "you may not read them"),
            Live::Present(_) if file.is_encrypted && is_as_in_base != Some(false) => return Ok(None),
            _ if file.is_encrypted => return offline(file.clone(), "they are encrypted"),
            Live::Present(object) => match apply::update(object, file.value(), base.map(Entry::value), &self.kinds) {
                None => return Ok(None),
                update => update,
            },
            Live::Absent => None,
        };
        let object = update.as_ref().map_or_else(|| apply::creation(file.value()), |update| update.result.clone());
        let as_modelled = |origin| match &update {
            Some(_) => Entry::new(&object, file.at.clone(), origin),
            None => file.with_origin(origin),
        };
        if self.kinds.crd_of(id).is_some_and(|crd| changed_crds.contains(&crd)) {
            return offline(as_modelled(Origin::Files), "the same change creates or alters their CRD");
        }
        let attempt = match &update {
            Some(update) => Attempt::MergePatch { name: &id.name, patch: &update.patch },
            None => Attempt::Create(&object),
        };
        let answer = match self.served(&object) {
            Some(kind) => self.reader.dry_run(kind, &id.namespace, attempt, self.refuses_unknown_fields).await?,
            None => {
                let message = format!("it serves no {} in {}", id.kind, object["apiVersion"].as_str().unwrap_or(""));
                DryRun::Refused { summary: message.clone(), message }
            }
        };
        let after = match answer {
            DryRun::Stored(stored) => entry_of(stored, file.at.clone(), Origin::DryRun),
            DryRun::Refused { summary, .. } if self.may_quote_a_secret(id, &object) => {
                as_modelled(Origin::Refused(summary))
            }
            DryRun::Refused { message, .. } => as_modelled(Origin::Refused(shortened(&message))),
            DryRun::LacksNamespace
                if self.files.keys().any(|other| other.is_namespace() && other.name == id.namespace) =>
            {
                return offline(as_modelled(Origin::Files), "the same change creates their namespace");
            }
            DryRun::LacksNamespace => as_modelled(Origin::Refused(format!("it has no namespace {}", id.namespace))),
            DryRun::Unanswered(reason) => return offline(as_modelled(Origin::Files), reason),
        };
        let is_unchanged =
            after.origin == Origin::DryRun && before.as_ref().is_some_and(|before| before.is_same_as(&after));
        Ok((!is_unchanged).then(|| Edit { id: id.clone(), before, after: Some(after), unasked: None }))
    }

    /// An envelope may hold a Secret, and an override may patch one, by itself or through its namespace.
    fn may_quote_a_secret(&self, id: &ObjectId, object: &Value) -> bool {
        let json = object.to_string();
        let patches_data =
            id.kind.ends_with("Override") && ["\"/data", "\"/stringData"].iter().any(|path| json.contains(path));
        let names_secret = json.contains(r#""kind":"Secret""#) && !id.kind.ends_with("Placement");
        !self.secrets.shown && (names_secret || patches_data && id.namespace.is_empty())
    }
}
