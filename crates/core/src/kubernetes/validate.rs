//! Kubernetes' rules for names and labels.

fn is_spelled(text: &str, max: usize, edge: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= max
        && bytes.first().is_some_and(edge)
        && bytes.last().is_some_and(edge)
        && bytes.iter().all(|byte| edge(byte) || inner.contains(byte))
}

/// A DNS subdomain, as every object name here must be.
pub fn is_name(text: &str) -> bool {
    text.len() <= 253
        && text.split('.').all(|part| {
            is_spelled(
                part,
                253,
                |b| b.is_ascii_lowercase() || b.is_ascii_digit(),
                b"-",
            )
        })
}

pub fn is_namespace(text: &str) -> bool {
    text.len() <= 63 && !text.contains('.') && is_name(text)
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_spelled(text, 63, u8::is_ascii_alphanumeric, b"-_.")
}

pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text
        .split_once('/')
        .map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_name) && !name.is_empty() && is_label_value(name)
}
