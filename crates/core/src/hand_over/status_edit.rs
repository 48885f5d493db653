//! Changes a Work's status, which is the member's only memory of what to delete.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use workgen_api::{ConditionType, DecodeError, Kind, Metadata, decode};

use super::HandOver;
use crate::{
    json::{text_at, to_json},
    work::objects::{PREPARING, Token, Versioned},
};

#[derive(Clone, Debug)]
pub(super) enum StatusEdit {
    /// Without its entry, the member leaves an object alone when the spec drops it.
    Forget(Vec<Versioned>),
    /// Forgets what a departure releases, and has the member delete all else, even what it has failed to update.
    CondemnTheRest(Arc<HandOver>),
}

/// A write to the status subresource needs no spec.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StatusOnly {
    api_version: String,
    kind: String,
    metadata: Metadata,
    status: Value,
}

impl StatusEdit {
    pub fn body(&self, stored: &str) -> Result<String, DecodeError> {
        let mut work: StatusOnly = decode(stored)?;
        work.api_version = Kind::Work.api_version();
        work.kind = Kind::Work.name().into();
        if let Some(Value::Array(entries)) = work.status.get_mut("manifestConditions") {
            entries.retain_mut(|entry| self.edit(entry));
        }
        Ok(to_json(&work))
    }

    /// Says whether the entry stays.
    fn edit(&self, entry: &mut Value) -> bool {
        let field = |name: &str| text_at(entry, &format!("/identifier/{name}"));
        let object = Token::new(
            field("group"),
            field("kind"),
            field("namespace"),
            field("name"),
        );
        match self {
            Self::Forget(entries) => !entries.contains(&Versioned::new(object, field("version"))),
            // Without a resource, the member could not look the object up, and would fail for good.
            Self::CondemnTheRest(departure)
                if departure.releases(object) || field("resource").is_empty() =>
            {
                false
            }
            Self::CondemnTheRest(_) => {
                entry["conditions"] = json!([{
                    "type": ConditionType::Applied.as_str(),
                    "status": "False",
                    "reason": PREPARING,
                    "message": "The Work is being removed, and this object with it",
                    "lastTransitionTime": jiff::Timestamp::UNIX_EPOCH.to_string(),
                }]);
                true
            }
        }
    }
}
