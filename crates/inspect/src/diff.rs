//! Two objects as a diff that a person can read.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use sha2::{Digest, Sha256};
use similar::TextDiff;

use crate::{
    secrets::{Secrets, is_secret},
    words::text::to_yaml,
};

/// A tab, a carriage return or a space at a line's end would make YAML put a whole text on one line, in quotes. So
/// others stand in while it is written: the first two are of private use and are changed back, and the last is `␍`.
const TAB: &str = "\u{f8f0}";
const SPACE: &str = "\u{f8f1}";
const CARRIAGE_RETURN: &str = "\u{240d}";

/// Base64 of this length is a certificate, an archive or the like, and no hash or name.
const LEAST_OPAQUE_BYTES: usize = 400;

/// The lines of a unified diff of two objects as YAML, under a title. There are none if the objects are equal.
pub fn unified(
    title: &str,
    before: Option<&Value>,
    after: Option<&Value>,
    secrets: Secrets,
) -> Result<Vec<String>> {
    if before == after {
        return Ok(Vec::new());
    }
    let text = |value: Option<&Value>, before| {
        value.map_or(Ok(String::new()), |value| {
            lines(secrets.mask(value, before))
        })
    };
    let (old, new) = (text(before, None)?, text(after, before)?);
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(2))
        .diff_lines(&old, &new);
    let (from, to) = (
        before.map_or("(none)", |_| title),
        after.map_or("(deleted)", |_| title),
    );
    Ok(diff
        .unified_diff()
        .context_radius(2)
        .header(from, to)
        .to_string()
        .lines()
        .map(String::from)
        .collect())
}

/// YAML to read, and not to apply.
pub fn lines(mut value: Value) -> Result<String> {
    make_readable(&mut value, false);
    Ok(to_yaml(&value)?.replace(TAB, "\t").replace(SPACE, " "))
}

fn make_readable(value: &mut Value, is_binary: bool) {
    match value {
        // Whoever has asked to see a Secret wants its values.
        _ if is_secret(value) => {}
        Value::String(text) if is_binary || is_opaque(text) => *text = summary(text),
        Value::String(text) if text.contains('\n') => {
            *text = text
                .replace('\t', TAB)
                .replace('\r', CARRIAGE_RETURN)
                .replace(" \n", &format!("{SPACE}\n"));
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| make_readable(item, is_binary)),
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(name, field)| make_readable(field, is_binary || name == "binaryData")),
        _ => {}
    }
}

fn is_opaque(text: &str) -> bool {
    text.len() >= LEAST_OPAQUE_BYTES
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
}

fn summary(base64: &str) -> String {
    let digest: String = Sha256::digest(base64)[..6]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    format!(
        "(binary, {} bytes, digest {digest})",
        base64.trim_end_matches('=').len() * 3 / 4
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn changed_lines(before: Value, after: Value) -> Vec<String> {
        let diff = unified("t", Some(&before), Some(&after), Secrets { shown: false }).unwrap();
        diff.into_iter()
            .skip(2)
            .filter(|line| line.starts_with(['+', '-']))
            .collect()
    }

    #[test]
    fn a_text_is_compared_by_line_whatever_is_in_it() {
        for (text, line) in [
            ("a\r\nb=N\r\nc\r\n", "b=N\u{240d}"),
            ("\ta\n\tb=N\nc\n", "\tb=N"),
            ("a \nb=N \nc", "b=N "),
        ] {
            let [before, after] = ["1", "2"].map(|number| json!({"k": text.replace('N', number)}));
            let expected = [
                format!("-  {}", line.replace('N', "1")),
                format!("+  {}", line.replace('N', "2")),
            ];
            assert_eq!(changed_lines(before, after), expected);
        }
        assert_eq!(
            changed_lines(json!({"k": "a\r\n"}), json!({"k": "a\n"})).len(),
            2
        );
    }

    #[test]
    fn binary_data_is_summarized_and_a_change_of_it_shows() {
        let object = |text: &str| json!({"binaryData": {"k": text}, "caBundle": text.repeat(200)});
        let lines = changed_lines(object("AAAA"), object("AAAB"));
        assert_eq!(lines.len(), 4, "{lines:?}");
        assert!(
            lines[0].contains("(binary, 3 bytes") && lines[1].contains("(binary, 600 bytes"),
            "{lines:?}"
        );
    }
}
