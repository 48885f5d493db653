//! The rules that one object breaks.

use serde_json::Value;
use workgen_api::{LabelSelector, Labels};
use workgen_core::selector;

use crate::preview::diagnostics::Severity;

pub struct Rules {
    pub broken: Vec<(Severity, String)>,
    /// A hub agent can run without them.
    pub has_webhooks: bool,
}

impl Rules {
    pub fn refuse(&mut self, is_broken: bool, rule: impl Into<String>) {
        self.broken
            .extend(is_broken.then(|| (Severity::Error, rule.into())));
    }

    pub fn webhook_refuses(&mut self, is_broken: bool, rule: impl Into<String>) {
        self.refuse(is_broken && self.has_webhooks, rule);
    }

    /// For a rule that v0.3.1 doesn't have.
    pub fn newer_refuses(&mut self, is_broken: bool, rule: impl Into<String>) {
        self.broken.extend(is_broken.then(|| {
            (
                Severity::Warning,
                format!("KubeFleet after v0.3.1 refuses it: {}", rule.into()),
            )
        }));
    }

    /// For a rule that only v0.3.1 has.
    pub fn older_refuses(&mut self, is_broken: bool, rule: &str) {
        self.broken.extend(is_broken.then(|| {
            (
                Severity::Warning,
                format!("KubeFleet v0.3.1 refuses it: {rule}"),
            )
        }));
    }

    pub fn check_label_selector(&mut self, place: &str, written: &Value) {
        // The schema reports one of the wrong shape.
        if let Ok(labels) = serde_json::from_value::<LabelSelector>(written.clone())
            && let Err(invalid) = selector::matches(&labels, &Labels::new())
        {
            self.webhook_refuses(true, format!("in {place}, {invalid}"));
        }
    }

    pub fn check_unchanged(&mut self, spec: &Value, earlier: Option<&Value>, fields: &[&str]) {
        for field in fields {
            let differs = |earlier: &Value| {
                has(earlier, field) && has(spec, field) && earlier[field] != spec[field]
            };
            self.refuse(
                earlier.is_some_and(differs),
                format!("spec.{field} can't be changed"),
            );
        }
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// An empty list counts as none, since KubeFleet drops it before its rules run.
pub fn has(value: &Value, name: &str) -> bool {
    !value[name].is_null() && value[name].as_array().is_none_or(|items| !items.is_empty())
}

pub fn has_repeats<T: PartialEq>(list: &[T]) -> bool {
    (1..list.len()).any(|at| list[..at].contains(&list[at]))
}

/// The number of a text such as `25%`, up to 100.
pub fn percentage(text: &str) -> Option<u8> {
    let digits = text
        .strip_suffix('%')
        .filter(|digits| digits.len() <= 2 || *digits == "100")?;
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}
