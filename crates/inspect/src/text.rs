//! Wording that the reports share.

/// YAML that kubectl reads back as the same value.
pub fn to_yaml(value: &serde_json::Value) -> anyhow::Result<String> {
    // Folding long lines would hide which part of a value a diff is about.
    Ok(serde_saphyr::to_string_with_options(value, serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX })?)
}

/// "1 cluster", "2 clusters".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[impl AsRef<str>], most: usize) -> String {
    let shown: Vec<_> = names.iter().take(most).map(AsRef::as_ref).collect();
    let more = if names.len() > most { format!(" and {} more", names.len() - most) } else { String::new() };
    shown.join(", ") + &more
}

/// Cut to what a line or two can show. The JSON has it whole.
pub fn shortened(text: &str) -> String {
    const MOST: usize = 260;
    if text.len() > MOST { format!("{}...", &text[..text.floor_char_boundary(MOST)]) } else { text.into() }
}

/// Such as `45s`, `21m`, `3h` or `12d`.
pub fn age(since: jiff::Timestamp, now: jiff::Timestamp) -> String {
    match now.duration_since(since).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", (seconds + 30) / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
