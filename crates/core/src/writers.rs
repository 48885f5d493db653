//! Who wrote what is ours, by an object's `managedFields`. The server gives each field that a write changes to the
//! writer's field manager. We name ours in each write, since a proxy may drop the User-Agent that it defaults to.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use workgen_api::{Condition, ConditionType, Metadata, keys, peek_metadata};

use crate::{Key, Notice, NoticeKind, Stamps};

pub const OUR_MANAGER: &str = "fleet-workgen";

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(default)]
    manager: String,
    #[serde(default)]
    time: &'a str,
    #[serde(default)]
    subresource: &'a str,
    #[serde(rename = "fieldsV1", borrow)]
    fields: Option<&'a RawValue>,
}

type Path = Vec<String>;

impl Entry<'_> {
    fn all(json: &str) -> Vec<Entry<'_>> {
        #[derive(Deserialize)]
        struct Managed<'a> {
            #[serde(rename = "managedFields", default, borrow)]
            entries: Vec<Entry<'a>>,
        }
        peek_metadata::<Managed>(json).map(|managed| managed.entries).unwrap_or_default()
    }

    fn owns_any(&self, paths: &[Path]) -> bool {
        let fields: Value = self.fields.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default();
        paths.iter().any(|path| path.iter().try_fold(&fields, |fields, step| fields.get(step)).is_some())
    }
}

fn condition_path(type_: ConditionType, field: &str) -> Path {
    vec![
        "f:status".into(),
        "f:conditions".into(),
        format!(r#"k:{{"type":"{}"}}"#, type_.as_str()),
        format!("f:{field}"),
    ]
}

/// A write that only removes fields leaves no trace of its manager.
fn culprit(changed: &[Path], removed: bool, json: &str) -> Option<String> {
    if changed.is_empty() {
        return removed.then(|| "a writer that the server did not record".into());
    }
    let other = Entry::all(json).into_iter().find(|entry| entry.manager != OUR_MANAGER && entry.owns_any(changed))?;
    Some(format!("the field manager {:?}", other.manager))
}

fn notice(what: &str, work: Option<&Key>, culprit: String) -> Notice {
    let message = format!(
        "{what} were changed by {culprit}. One hub has one writer: if this is KubeFleet's hub agent, add its user to \
         the chart's fence.users"
    );
    Notice { kind: NoticeKind::SecondWriter, work: work.cloned(), message }
}

/// Tells of a change of our conditions that we did not make. `json` is the binding after it.
pub fn conditions_changed(old: &[Condition], new: &[Condition], json: &str) -> Option<Notice> {
    let (mut changed, mut removed) = (Vec::new(), false);
    for type_ in ConditionType::OURS {
        let (old, Some(new)) = (type_.find(old), type_.find(new)) else {
            removed |= type_.find(old).is_some();
            continue;
        };
        let fields = [
            ("status", old.is_none_or(|old| old.status != new.status)),
            ("reason", old.is_none_or(|old| old.reason != new.reason)),
            ("message", old.is_none_or(|old| old.message != new.message)),
            ("observedGeneration", old.is_none_or(|old| old.observed_generation != new.observed_generation)),
            ("lastTransitionTime", old.is_none_or(|old| old.last_transition_time != new.last_transition_time)),
        ];
        changed.extend(fields.iter().filter(|(_, differs)| *differs).map(|(field, _)| condition_path(type_, field)));
    }
    culprit(&changed, removed, json).map(|culprit| notice("The binding's conditions", None, culprit))
}

/// Tells of a change of a Work's stamps that we did not make. `json` is the Work after it.
pub fn stamps_changed(work: &Key, old: &Stamps, new: &Stamps, json: &str) -> Option<Notice> {
    if new.snapshot.as_deref() == Some(keys::REPAIR) {
        return None;
    }
    let [old, new] = [old, new].map(|stamps| {
        let mut metadata = Metadata::default();
        stamps.put_into(&mut metadata);
        [("f:labels", metadata.labels), ("f:annotations", metadata.annotations)]
    });
    let mut changed = Vec::new();
    for ((map, before), (_, after)) in old.iter().zip(&new) {
        let differing = after.iter().filter(|(key, value)| before.get(*key) != Some(value));
        changed.extend(differing.map(|(key, _)| vec!["f:metadata".into(), (*map).into(), format!("f:{key}")]));
    }
    culprit(&changed, old != new, json)
        .map(|culprit| notice(&format!("The stamps of Work {work}"), Some(work), culprit))
}

/// The manager that last wrote our conditions on a binding, and when. Each generator has its own wording, so the
/// last one owns the messages.
pub fn last_writer(binding: &str) -> Option<(String, String)> {
    let messages = ConditionType::OURS.map(|type_| condition_path(type_, "message"));
    let writers = Entry::all(binding).into_iter().filter(|entry| entry.owns_any(&messages));
    writers.max_by_key(|entry| entry.time).map(|entry| (entry.manager, entry.time.into()))
}

/// When a manager of this field, or of any if the path is empty, last changed the object other than by its status.
pub fn last_change(json: &str, path: &[&str]) -> Option<jiff::Timestamp> {
    let paths = [path.iter().map(|field| format!("f:{field}")).collect()];
    let changes = Entry::all(json).into_iter().filter(|entry| entry.subresource != "status" && entry.owns_any(&paths));
    changes.filter_map(|entry| entry.time.parse().ok()).max()
}
