//! Finds values in a JSON text without building anything, and reads no further than it must. The text must be compact,
//! as the API server's and our own is; in any other, nothing is found.

use std::{borrow::Cow, ops::Range};

pub(crate) type Span = Range<usize>;

/// Where the string that opens at `start` ends.
fn string_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

/// Where the value that starts at `start` ends.
pub(crate) fn value_end(json: &str, start: usize) -> Option<usize> {
    let (bytes, mut at, mut depth) = (json.as_bytes(), start, 0usize);
    loop {
        match bytes.get(at)? {
            b',' | b'}' | b']' if depth == 0 => return Some(at),
            b'"' => at = string_end(bytes, at)? - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

fn string_at(json: &str, start: usize) -> Option<(Cow<'_, str>, usize)> {
    let end = string_end(json.as_bytes(), start).filter(|_| json.as_bytes()[start] == b'"')?;
    let text = &json[start + 1..end - 1];
    Some((
        if text.contains('\\') {
            serde_json::from_str::<String>(&json[start..end])
                .ok()?
                .into()
        } else {
            text.into()
        },
        end,
    ))
}

/// A field's place in an object whose keys are sorted.
pub(crate) enum Place {
    /// Where its key starts, and where its value does.
    Found { key: usize, value: usize },
    /// Where it would be: at a later key, or at the closing brace.
    Absent(usize),
}

/// Looks for a field of the object that opens at `start`.
pub(crate) fn find_field(json: &str, start: usize, name: &str) -> Option<Place> {
    let mut at = start + 1;
    while json.as_bytes().get(at)? != &b'}' {
        let (key, end) = string_at(json, at)?;
        match key.as_ref().cmp(name) {
            std::cmp::Ordering::Equal => {
                return Some(Place::Found {
                    key: at,
                    value: end + 1,
                });
            }
            std::cmp::Ordering::Greater => break,
            std::cmp::Ordering::Less => at = value_end(json, end + 1)?,
        }
        at += usize::from(json.as_bytes()[at] == b',');
    }
    Some(Place::Absent(at))
}

/// The items of the array that opens at `start`.
pub(crate) fn items(json: &str, start: usize) -> Option<Vec<Span>> {
    let (mut spans, mut at) = (Vec::new(), start + 1);
    while json.as_bytes().get(at)? != &b']' {
        let end = value_end(json, at).filter(|end| *end > at)?;
        spans.push(at..end);
        at = end + usize::from(json.as_bytes()[end] == b',');
    }
    Some(spans)
}

/// Where the value of a field of the object at `start` starts.
pub(crate) fn field(json: &str, start: usize, name: &str) -> Option<usize> {
    match find_field(json, start, name).filter(|_| json.as_bytes()[start] == b'{')? {
        Place::Found { value, .. } => Some(value),
        Place::Absent(_) => None,
    }
}

/// The string in a field of the object at `start`, or `""`.
pub(crate) fn text<'a>(json: &'a str, start: usize, name: &str) -> Cow<'a, str> {
    field(json, start, name)
        .and_then(|value| string_at(json, value))
        .map_or("".into(), |(text, _)| text)
}
