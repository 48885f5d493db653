//! Wording that the reports share.

use serde_json::Value;

/// YAML that kubectl reads back as the same value.
pub fn to_yaml(value: &Value) -> anyhow::Result<String> {
    // Folding long lines would hide which part of a value a diff is about.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX, prefer_block_scalars: !has_leading_tab(value) };
    Ok(serde_saphyr::to_string_with_options(value, options)?)
}

/// kubectl takes a tab at the start of a block scalar for indentation, and refuses it.
fn has_leading_tab(value: &Value) -> bool {
    match value {
        Value::String(text) => text.trim_start_matches('\n').starts_with('\t'),
        Value::Array(items) => items.iter().any(has_leading_tab),
        Value::Object(fields) => fields.values().any(has_leading_tab),
        _ => false,
    }
}

/// The end of a message about an unknown name: the nearest known one, if any is near.
pub fn did_you_mean<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let likeness = |known: &str| strsim::jaro_winkler(&name.to_lowercase(), &known.to_lowercase());
    let nearest = known
        .map(|known| (likeness(known), known))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    nearest
        .filter(|(likeness, _)| *likeness > 0.7)
        .map_or(String::new(), |(_, known)| {
            format!("; did you mean {known}?")
        })
}

/// "1 cluster", "2 clusters".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[impl AsRef<str>], most: usize) -> String {
    let shown: Vec<_> = names.iter().take(most).map(AsRef::as_ref).collect();
    let more = if names.len() > most {
        format!(" and {} more", names.len() - most)
    } else {
        String::new()
    };
    shown.join(", ") + &more
}

/// Cut to what a few lines can show. A member's message has its cause last, so the middle goes. The JSON has it whole.
pub fn shortened(text: &str) -> String {
    const HEAD: usize = 200;
    const TAIL: usize = 200;
    if text.len() <= HEAD + TAIL {
        return text.into();
    }
    format!(
        "{} ... {}",
        &text[..text.floor_char_boundary(HEAD)],
        &text[text.ceil_char_boundary(text.len() - TAIL)..]
    )
}

/// Such as `45s`, `21m`, `3h` or `12d`.
pub fn age(since: jiff::Timestamp, now: jiff::Timestamp) -> String {
    duration(now.duration_since(since).as_secs())
}

pub fn duration(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", (seconds + 30) / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
