use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use similar::TextDiff;

use crate::{secrets::Secrets, text::to_yaml};

/// The lines of a unified diff of two objects as YAML, under a title. There are none if the objects are equal.
pub fn unified(title: &str, before: Option<&Value>, after: Option<&Value>, secrets: Secrets) -> Result<Vec<String>> {
    if before == after {
        return Ok(Vec::new());
    }
    let text =
        |value: Option<&Value>, before| value.map_or(Ok(String::new()), |value| to_yaml(&secrets.mask(value, before)));
    let (old, new) = (text(before, None)?, text(after, before)?);
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(&old, &new);
    let (from, to) = (before.map_or("(none)", |_| title), after.map_or("(deleted)", |_| title));
    Ok(diff.unified_diff().context_radius(2).header(from, to).to_string().lines().map(String::from).collect())
}
