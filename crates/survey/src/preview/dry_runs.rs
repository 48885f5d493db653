//! Compares each object of the files with the hub's, and sends those that differ as dry runs.

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::Value;
use workgen_core::ObjectId;
use workgen_core::json::text_at;
use workgen_inspect::object::Location;
use workgen_inspect::preview::diagnostics::{Diagnostics, Severity};
use workgen_inspect::preview::hub::{apply, entry_of};
use workgen_inspect::preview::objects::{Entry, Objects, Origin};
use workgen_inspect::preview::{Kinds, Options, deployers};
use workgen_inspect::secrets::Secrets;
use workgen_inspect::words::text::shortened;

use crate::selection::Selector;
use crate::{Attempt, DryRun, Reader, ServedKind};

const REQUESTS_AT_ONCE: usize = 8;
const TOO_LARGE: &str = "a client-side apply fails above 256 KiB, since it keeps the file in an annotation; apply it server-side";

/// An object that the change adds, alters or removes.
pub struct Edit {
    pub id: ObjectId,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
    pub unasked: Option<Unasked>,
}

/// A new or changed object that the offline model judges.
#[derive(Serialize)]
pub struct Unasked {
    pub object: String,
    pub reason: &'static str,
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
    diagnostics: RefCell<Diagnostics>,
    /// Whether the objects that the hub has were applied client-side, which tells how new ones will be.
    are_annotated: RefCell<BTreeSet<bool>>,
}

/// An object as it would be, with why the hub was not asked if it was not.
type Judged = (Entry, Option<&'static str>);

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
        files
            .iter()
            .filter(|(id, _)| is_crd(id))
            .for_each(|(_, crd)| kinds.learn_from(&crd.value()));
        Self {
            reader,
            selector,
            files,
            base,
            kinds,
            refuses_unknown_fields: options.unknown_fields == Severity::Error,
            secrets,
            diagnostics: RefCell::default(),
            are_annotated: RefCell::default(),
        }
    }

    /// `progress` gets how many objects are done, and of how many.
    pub async fn edits(
        self,
        progress: impl Fn(usize, usize),
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<Edit>> {
        let removed = self.base.keys().filter(|id| !self.files.contains_key(id));
        // CRDs go first, since the hub would judge a custom resource by a CRD that the change replaces.
        let (crds, others): (Vec<_>, Vec<_>) =
            self.files.keys().chain(removed).partition(|id| is_crd(id));
        let all = crds.len() + others.len();
        let mut edits = Vec::new();
        let mut done = 0;
        for ids in [crds, others] {
            let changed_crds: Vec<_> = edits.iter().map(|edit: &Edit| edit.id.clone()).collect();
            let ask = async |id| {
                self.edit(id, &changed_crds)
                    .await
                    .with_context(|| format!("can't ask the hub about {id}"))
            };
            let mut answers = stream::iter(ids).map(ask).buffered(REQUESTS_AT_ONCE);
            while let Some(edit) = answers.try_next().await? {
                edits.extend(edit);
                done += 1;
                progress(done, all);
            }
        }
        edits
            .iter_mut()
            .for_each(|edit| self.check_size_of_new(edit));
        diagnostics.extend(self.diagnostics.into_inner());
        Ok(edits)
    }

    fn check_size_of_new(&self, edit: &mut Edit) {
        let (None, Some(after), Some(file)) =
            (&edit.before, &mut edit.after, self.files.get(&edit.id))
        else {
            return;
        };
        if file.size() < apply::LARGEST_CLIENT_SIDE {
            return;
        }
        match Vec::from_iter(self.are_annotated.borrow().iter().copied())[..] {
            [false] => {}
            [true] => after.origin = Origin::Refused(TOO_LARGE.into()),
            _ => self.say(
                Severity::Warning,
                format!("{}: {}: {TOO_LARGE}", file.at, edit.id),
            ),
        }
    }

    fn say(&self, severity: Severity, message: String) {
        self.diagnostics.borrow_mut().add(severity, message);
    }

    fn served(&self, object: &Value) -> Option<&ServedKind> {
        let id = ObjectId::of(object);
        self.selector.kind(&id.group, &id.version, &id.kind)
    }

    async fn live(&self, id: &ObjectId, written: &Value) -> Result<Live> {
        let in_any_version = || {
            self.selector
                .kinds
                .iter()
                .find(|served| (&served.group, &served.kind) == (&id.group, &id.kind))
        };
        let Some(kind) = self.served(written).or_else(in_any_version) else {
            return Ok(Live::Absent);
        };
        Ok(
            match self.reader.objects(kind, &id.namespace, &id.name).await? {
                Some(mut found) => found.pop().map_or(Live::Absent, Live::Present),
                None => Live::Withheld,
            },
        )
    }

    /// `None` if the hub has the object as the files want it.
    async fn edit(&self, id: &ObjectId, changed_crds: &[ObjectId]) -> Result<Option<Edit>> {
        let file = self.files.get(id);
        let base = self.base.get(id);
        let Some(named) = file.or(base) else {
            return Ok(None);
        };
        let live = self.live(id, &named.value()).await?;
        let before = match &live {
            Live::Present(object) => Some(entry_of(
                object.clone(),
                Location::on_the_hub(),
                Origin::Hub,
            )),
            Live::Withheld => base.cloned(),
            Live::Absent => None,
        };
        let Some(file) = file else {
            return Ok(before.and_then(|before| self.removal(id, before)));
        };
        let is_as_in_base = base.map(|base| base.is_same_as(file));
        let (after, unasked) = match &live {
            Live::Withheld if is_as_in_base == Some(true) => return Ok(None),
            Live::Withheld => (file.clone(), Some("you may not read them")),
            Live::Present(_) if file.is_encrypted && is_as_in_base != Some(false) => {
                return Ok(None);
            }
            _ if file.is_encrypted => (file.clone(), Some("they are encrypted")),
            Live::Present(object) => match self.update(id, object, file, changed_crds).await? {
                Some(judged) => judged,
                None => return Ok(None),
            },
            Live::Absent => {
                let object = apply::creation(file.value());
                self.ask(id, Attempt::Create(&object), file.clone(), changed_crds)
                    .await?
            }
        };
        if after.origin == Origin::DryRun
            && before
                .as_ref()
                .is_some_and(|before| before.is_same_as(&after))
        {
            return Ok(None);
        }
        let unasked = unasked.map(|reason| Unasked {
            object: id.to_string(),
            reason,
        });
        Ok(Some(Edit {
            id: id.clone(),
            before,
            after: Some(after),
            unasked,
        }))
    }

    fn removal(&self, id: &ObjectId, before: Entry) -> Option<Edit> {
        if let Some(note) = deployers::note_if_kept(id, &before.value()) {
            self.say(Severity::Note, note);
            return None;
        }
        Some(Edit {
            id: id.clone(),
            before: Some(before),
            after: None,
            unasked: None,
        })
    }

    async fn update(
        &self,
        id: &ObjectId,
        live: &Value,
        file: &Entry,
        changed_crds: &[ObjectId],
    ) -> Result<Option<Judged>> {
        let update = apply::update(
            live,
            file.value(),
            self.base.get(id).map(Entry::value),
            &self.kinds,
        );
        self.are_annotated.borrow_mut().insert(update.is_annotated);
        if !update.stranded_keys.is_empty() {
            let keys = Vec::from_iter(update.stranded_keys.iter().map(String::as_str));
            self.say(
                Severity::Warning,
                deployers::stranded_keys_warning(file, id, &keys),
            );
        }
        let Some(request) = &update.request else {
            return Ok(None);
        };
        let modelled = Entry::new(&update.result, file.at.clone(), Origin::Files);
        if deployers::is_recreated(&update.result) {
            let mut anew = file.value();
            deployers::add_tracking(&mut anew, live);
            let anew = Entry::new(&anew, file.at.clone(), Origin::Files);
            return Ok(Some((
                anew,
                Some("their deployer deletes them and creates them anew"),
            )));
        }
        if update.is_annotated && file.size() >= apply::LARGEST_CLIENT_SIDE {
            return Ok(Some((
                modelled.with_origin(Origin::Refused(TOO_LARGE.into())),
                None,
            )));
        }
        self.ask(
            id,
            Attempt::Update {
                name: &id.name,
                request,
            },
            modelled,
            changed_crds,
        )
        .await
        .map(Some)
    }

    /// `modelled` is what our own model makes of the object.
    async fn ask(
        &self,
        id: &ObjectId,
        attempt: Attempt<'_>,
        modelled: Entry,
        changed_crds: &[ObjectId],
    ) -> Result<Judged> {
        if self
            .kinds
            .crd_of(id)
            .is_some_and(|crd| changed_crds.contains(&crd))
        {
            return Ok((
                modelled,
                Some("the same change creates or alters their CRD"),
            ));
        }
        let object = modelled.value();
        let refused = |why| Ok((modelled.with_origin(Origin::Refused(why)), None));
        let Some(kind) = self.served(&object) else {
            return refused(format!(
                "it serves no {} in {}",
                id.kind,
                text_at(&object, "/apiVersion")
            ));
        };
        let brings_namespace = || {
            self.files
                .keys()
                .any(|other| other.is_namespace() && other.name == id.namespace)
        };
        let reason = match self
            .reader
            .dry_run(kind, &id.namespace, attempt, self.refuses_unknown_fields)
            .await?
        {
            DryRun::Stored(stored) => {
                return Ok((entry_of(stored, modelled.at.clone(), Origin::DryRun), None));
            }
            DryRun::Refused { .. } if self.awaits_its_role(id, &object).await? => {
                "the same change creates their role"
            }
            DryRun::Refused { summary, .. } if self.may_quote_a_secret(id, &object) => {
                return refused(summary);
            }
            DryRun::Refused { message, .. } => return refused(shortened(&message)),
            DryRun::LacksNamespace if brings_namespace() => {
                "the same change creates their namespace"
            }
            DryRun::LacksNamespace => {
                return refused(format!("it has no namespace {}", id.namespace));
            }
            DryRun::Unanswered(reason) => reason,
        };
        Ok((modelled, Some(reason)))
    }

    /// The hub looks a binding's role up, to see whether a user without the right to bind may grant it.
    async fn awaits_its_role(&self, id: &ObjectId, object: &Value) -> Result<bool> {
        let kind = text_at(object, "/roleRef/kind");
        let namespace = if kind == "Role" {
            id.namespace.clone()
        } else {
            String::new()
        };
        let role = ObjectId {
            kind: kind.into(),
            namespace,
            name: text_at(object, "/roleRef/name").into(),
            ..id.clone()
        };
        let Some(file) = self.files.get(&role) else {
            return Ok(false);
        };
        Ok(!matches!(
            self.live(&role, &file.value()).await?,
            Live::Present(_)
        ))
    }

    /// An envelope may hold a Secret, and an override may patch one, by itself or through its namespace.
    fn may_quote_a_secret(&self, id: &ObjectId, object: &Value) -> bool {
        let json = object.to_string();
        let patches_data = id.kind.ends_with("Override")
            && ["\"/data", "\"/stringData"]
                .iter()
                .any(|path| json.contains(path));
        let names_secret = json.contains(r#""kind":"Secret""#) && !id.kind.ends_with("Placement");
        !self.secrets.shown && (names_secret || patches_data && id.namespace.is_empty())
    }
}
