//! Who wrote what is ours, by an object's `managedFields`. The server gives each field that a write changes to the
//! writer's field manager. We name ours in each write, since a proxy may drop the User-Agent that it defaults to.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use workgen_api::{Condition, ConditionType, Metadata, keys, peek_metadata};

use crate::{Key, Notice, NoticeKind, Stamps};

pub const OUR_MANAGER: &str = "fleet-workgen";
pub const HUB_AGENTS_MANAGER: &str = "hubagent";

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

/// A change of what only the leader should write.
#[derive(Clone, Debug)]
pub struct ForeignWrite {
    /// `None` for a write that only removed fields, which leaves no trace of its manager.
    pub manager: Option<String>,
    /// The Work whose stamps it changed. Otherwise it changed the binding's conditions.
    work: Option<Key>,
}

impl ForeignWrite {
    fn find(changed: &[Path], removed: bool, json: &str, work: Option<&Key>) -> Option<Self> {
        let work = work.cloned();
        if changed.is_empty() {
            return removed.then_some(Self { manager: None, work });
        }
        let other =
            Entry::all(json).into_iter().find(|entry| entry.manager != OUR_MANAGER && entry.owns_any(changed))?;
        Some(Self { manager: Some(other.manager), work })
    }

    pub fn notice(&self) -> Notice {
        let what = match &self.work {
            Some(work) => format!("The stamps of Work {work}"),
            None => "The binding's conditions".into(),
        };
        let message = format!("{what} were changed by {}. {ONE_WRITER}", describe_manager(self.manager.as_deref()));
        Notice { kind: NoticeKind::SecondWriter, work: self.work.clone(), message }
    }
}

pub const ONE_WRITER: &str = "One hub has one writer: if this is KubeFleet's hub agent, check that the chart's fence is \
                              enabled and doesn't exempt it. An agent that is no ServiceAccount belongs in fence.users";

pub fn describe_manager(manager: Option<&str>) -> String {
    match manager {
        Some(manager) => format!("the field manager {manager:?}"),
        None => "a writer that the server did not record".into(),
    }
}

/// Tells of a change of our conditions that we did not make. `json` is the binding after it.
pub fn conditions_changed(old: &[Condition], new: &[Condition], json: &str) -> Option<ForeignWrite> {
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
    ForeignWrite::find(&changed, removed, json, None)
}

/// Tells of a change of a Work's stamps that we did not make. `json` is the Work after it.
pub fn stamps_changed(work: &Key, old: &Stamps, new: &Stamps, json: &str) -> Option<ForeignWrite> {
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
    ForeignWrite::find(&changed, old != new, json, Some(work))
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
