//! A JSON text that is parsed only along the paths that are patched. All else is copied as it is.

use std::{borrow::Cow, collections::BTreeMap};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::json::to_go_json;

/// Every piece of text is spelled as the API server spells it, and so is the whole.
#[derive(Debug)]
pub enum Document<'a> {
    /// An owned text is never an object or an array.
    Text(Cow<'a, str>),
    Object(BTreeMap<Cow<'a, str>, Document<'a>>),
    Array(Vec<Document<'a>>),
}

/// A key that is borrowed unless it has an escape.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Document<'a> {
    pub(crate) fn of_text(json: &'a str) -> Self {
        Self::Text(json.into())
    }

    pub fn of_value(value: &Value) -> Self {
        match value {
            Value::Object(fields) => {
                Self::Object(fields.iter().map(|(name, field)| (name.clone().into(), Self::of_value(field))).collect())
            }
            Value::Array(items) => Self::Array(items.iter().map(Self::of_value).collect()),
            scalar => Self::Text(to_go_json(scalar).into()),
        }
    }

    /// Parses one level, if this is an object or an array.
    pub(super) fn open(&mut self) -> &mut Self {
        if let Self::Text(Cow::Borrowed(text)) = *self {
            let child = |raw: &'a RawValue| Self::of_text(raw.get());
            if text.starts_with('{')
                && let Ok(fields) = serde_json::from_str::<BTreeMap<Name, &RawValue>>(text)
            {
                *self = Self::Object(fields.into_iter().map(|(name, raw)| (name.0, child(raw))).collect());
            } else if text.starts_with('[')
                && let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text)
            {
                *self = Self::Array(items.into_iter().map(child).collect());
            }
        }
        self
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Self> {
        if let Self::Object(fields) = self { fields.get(name) } else { None }
    }

    pub(crate) fn to_json(&self, capacity: usize) -> String {
        let mut json = String::with_capacity(capacity);
        self.write(&mut json);
        json
    }

    pub fn to_value(&self) -> Value {
        // A patch can't nest it deeper than the parser reads.
        serde_json::from_str(&self.to_json(256)).unwrap_or_default()
    }

    fn write(&self, json: &mut String) {
        match self {
            Self::Text(text) => json.push_str(text),
            Self::Array(items) => {
                json.push('[');
                for (position, item) in items.iter().enumerate() {
                    json.extend((position > 0).then_some(','));
                    item.write(json);
                }
                json.push(']');
            }
            Self::Object(fields) => {
                json.push('{');
                for (position, (name, field)) in fields.iter().enumerate() {
                    json.extend((position > 0).then_some(','));
                    if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte)) {
                        json.extend(["\"", name, "\""]);
                    } else {
                        json.push_str(&to_go_json(&name.as_ref().into()));
                    }
                    json.push(':');
                    field.write(json);
                }
                json.push('}');
            }
        }
    }
}
