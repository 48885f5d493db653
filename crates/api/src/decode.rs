use serde::Deserialize;

/// Why an object could not be decoded. It holds a field path and the kind of fault, never a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{path}: {fault}")]
pub struct DecodeError {
    pub path: String,
    pub fault: String,
}

pub fn decode<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, DecodeError> {
    serde_json::from_str(json).map_err(|error| {
        // Tracking the path is slow, so only a failure pays for it.
        let tracked =
            serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        let path = tracked.err().map_or_else(
            || ".".into(),
            |error| error.path().to_string().chars().take(200).collect(),
        );
        DecodeError {
            path,
            fault: fault_without_values(&error),
        }
    })
}

fn fault_without_values(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let text = text
        .rsplit_once(" at line ")
        .map_or(text.as_str(), |(text, _)| text);
    match text.rsplit_once(", expected ") {
        Some((_, wanted)) if wanted.starts_with("struct ") => "expected an object".into(),
        Some((_, wanted)) => format!("expected {wanted}"),
        None if text.starts_with("recursion limit") => "nested more than 127 levels deep".into(),
        None if text.starts_with("missing field") || !error.is_data() => text.into(),
        None => "unexpected value".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Metadata, PatchOperation};

    #[test]
    fn errors_name_the_field_and_hide_the_value() {
        let error = decode::<PatchOperation>(r#"{"op":"hunter2","path":"/a"}"#).unwrap_err();
        assert_eq!(
            error.to_string(),
            "op: expected one of `add`, `remove`, `replace`"
        );
        let error = Metadata::of(r#"{"metadata":{"labels":"hunter2"}}"#).unwrap_err();
        assert_eq!(error.to_string(), "metadata.labels: expected a map");
    }

    #[test]
    fn metadata_is_read_from_an_object_that_is_broken_further_on() {
        assert_eq!(
            Metadata::of(r#"{"kind":"Work","metadata":{"name":"a"},"spec":[[["#)
                .unwrap()
                .name,
            "a"
        );
    }
}
