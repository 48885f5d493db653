//! Who wrote what is ours. An object's `managedFields` tell, while it has any: the server gives each field that a write
//! changes to the writer's field manager. Without them, the wording of a binding's conditions tells the generators apart.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use workgen_api::{Condition, ConditionStatus, ConditionType, Metadata, keys, peek_metadata};

use crate::{Binding, Key, Notice, NoticeKind, Stamps, status::OVERRIDDEN_MESSAGES};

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
        peek_metadata::<Managed>(json)
            .map(|managed| managed.entries)
            .unwrap_or_default()
    }

    fn owns_any(&self, paths: &[Path]) -> bool {
        let fields: Value = self
            .fields
            .and_then(|raw| serde_json::from_str(raw.get()).ok())
            .unwrap_or_default();
        paths.iter().any(|path| {
            path.iter()
                .try_fold(&fields, |fields, step| fields.get(step))
                .is_some()
        })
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
    /// `None` if the object has no `managedFields`, or the write only removed fields.
    pub manager: Option<String>,
    /// The Work whose stamps it changed. Otherwise it changed the binding's conditions.
    work: Option<Key>,
}

impl ForeignWrite {
    fn new(changed: &[Path], json: &str, work: Option<&Key>) -> Self {
        let entry = Entry::all(json)
            .into_iter()
            .find(|entry| entry.owns_any(changed));
        Self {
            manager: entry.map(|entry| entry.manager),
            work: work.cloned(),
        }
    }

    pub fn notice(&self) -> Notice {
        let what = match &self.work {
            Some(work) => format!("The stamps of Work {work}"),
            None => "The binding's conditions".into(),
        };
        let message = format!(
            "{what} were changed by {}. {ONE_WRITER}",
            describe_manager(self.manager.as_deref())
        );
        Notice {
            kind: NoticeKind::SecondWriter,
            work: self.work.clone(),
            message,
        }
    }
}

pub const ONE_WRITER: &str = "One hub has one writer: if this is KubeFleet's hub agent, check that the chart's fence is \
                              enabled and doesn't exempt it. An agent that is no ServiceAccount belongs in fence.users. Otherwise look for a second release \
of fleet-workgen";

pub fn describe_manager(manager: Option<&str>) -> String {
    match manager {
        Some(manager) => format!("the field manager {manager:?}"),
        None => "a writer that the server did not record".into(),
    }
}

/// Tells of a change of our conditions that we did not make. `json` is the binding after it.
pub fn conditions_changed(old: &[Condition], new: &[Condition], json: &str) -> ForeignWrite {
    let mut changed = Vec::new();
    for type_ in ConditionType::OURS {
        let (old, Some(new)) = (type_.find(old), type_.find(new)) else {
            continue;
        };
        let fields = [
            ("status", old.is_none_or(|old| old.status != new.status)),
            ("reason", old.is_none_or(|old| old.reason != new.reason)),
            ("message", old.is_none_or(|old| old.message != new.message)),
            (
                "observedGeneration",
                old.is_none_or(|old| old.observed_generation != new.observed_generation),
            ),
            (
                "lastTransitionTime",
                old.is_none_or(|old| old.last_transition_time != new.last_transition_time),
            ),
        ];
        changed.extend(
            fields
                .iter()
                .filter(|(_, differs)| *differs)
                .map(|(field, _)| condition_path(type_, field)),
        );
    }
    let mut write = ForeignWrite::new(&changed, json, None);
    // Anyone may have changed conditions that are still in our words.
    let by_wording = || {
        generator_by_wording(new)
            .filter(|manager| *manager == HUB_AGENTS_MANAGER)
            .map(String::from)
    };
    write.manager = write.manager.or_else(by_wording);
    write
}

/// Each generator begins its first condition in a few ways of its own.
fn generator_by_wording(conditions: &[Condition]) -> Option<&'static str> {
    const KUBEFLEETS: [&str; 3] = [
        "No override rules",
        "Successfully applied",
        "Failed to apply",
    ];
    let Condition {
        message, status, ..
    } = ConditionType::Overridden.find(conditions)?;
    if KUBEFLEETS
        .iter()
        .any(|opening| message.starts_with(opening))
    {
        Some(HUB_AGENTS_MANAGER)
    } else {
        (*status == ConditionStatus::False || OVERRIDDEN_MESSAGES.contains(&message.as_str()))
            .then_some(OUR_MANAGER)
    }
}

/// Tells of a change of a Work's stamps that we did not make. `json` is the Work after it.
pub fn stamps_changed(work: &Key, old: &Stamps, new: &Stamps, json: &str) -> Option<ForeignWrite> {
    if new.snapshot.as_deref() == Some(keys::REPAIR) {
        return None;
    }
    let [old, new] = [old, new].map(|stamps| {
        let mut metadata = Metadata::default();
        stamps.put_into(&mut metadata);
        [
            ("f:labels", metadata.labels),
            ("f:annotations", metadata.annotations),
        ]
    });
    let mut changed = Vec::new();
    for ((map, before), (_, after)) in old.iter().zip(&new) {
        let differing = after
            .iter()
            .filter(|(key, value)| before.get(*key) != Some(value));
        changed.extend(
            differing.map(|(key, _)| vec!["f:metadata".into(), (*map).into(), format!("f:{key}")]),
        );
    }
    Some(ForeignWrite::new(&changed, json, Some(work)))
}

/// The manager that last wrote our conditions on a binding, and when. Each generator has its own wording, so the
/// last one owns the messages.
pub fn last_writer(binding: &str) -> Option<(String, String)> {
    let messages = ConditionType::OURS.map(|type_| condition_path(type_, "message"));
    let writers = Entry::all(binding)
        .into_iter()
        .filter(|entry| entry.owns_any(&messages));
    let recorded = writers
        .max_by_key(|entry| entry.time)
        .map(|entry| (entry.manager, entry.time.into()));
    recorded.or_else(|| last_writer_by_wording(binding))
}

/// The time is that of the last transition. A later write may have changed no condition's status.
fn last_writer_by_wording(binding: &str) -> Option<(String, String)> {
    let conditions = Binding::decode(binding).ok()?.object.status.conditions;
    let ours = ConditionType::OURS
        .iter()
        .filter_map(|type_| type_.find(&conditions));
    let time = ours
        .map(|condition| condition.last_transition_time.clone())
        .max()?;
    Some((
        generator_by_wording(&conditions)
            .unwrap_or("unknown")
            .into(),
        time,
    ))
}

/// When a manager of this field, or of any if the path is empty, last changed the object other than by its status.
pub fn last_change(json: &str, path: &[&str]) -> Option<jiff::Timestamp> {
    let paths = [path.iter().map(|field| format!("f:{field}")).collect()];
    let changes = Entry::all(json)
        .into_iter()
        .filter(|entry| entry.subresource != "status" && entry.owns_any(&paths));
    changes.filter_map(|entry| entry.time.parse().ok()).max()
}
