use std::{
    borrow::Cow,
    io::{self, Write},
};

use serde::Serialize;
use serde_json::{Serializer, Value, ser::Formatter};

/// Compact JSON with sorted keys, byte for byte as the API server writes it.
pub fn to_go_json(value: &Value) -> String {
    let mut bytes = Vec::new();
    // Neither writing to a Vec nor serializing a Value can fail.
    let _ = value.serialize(&mut Serializer::with_formatter(&mut bytes, GoFormatter));
    String::from_utf8(bytes).unwrap_or_default()
}

/// A manifest of a stored Work, as we would spell it. The API server spells it so too, and has sorted its keys, unless it
/// is built with a Go that has other escapes. So only a text that shows signs of that, or of another writer, is parsed.
pub(crate) fn respelled(json: &str) -> Cow<'_, str> {
    let bytes = json.as_bytes();
    let has_other_escapes = memchr::memchr3(b'<', b'>', b'&', bytes).is_some()
        || memchr::memchr2_iter(b'\\', 0xE2, bytes).any(|at| {
            [&b"\\u000"[..], b"\xE2\x80\xA8", b"\xE2\x80\xA9"]
                .iter()
                .any(|odd| bytes[at..].starts_with(odd))
        });
    if json.starts_with(r#"{"apiVersion":""#) && !has_other_escapes {
        return json.into();
    }
    serde_json::from_str(json).map_or(json.into(), |value| to_go_json(&value).into())
}

enum GoNumber {
    Integer(i64),
    Float(String),
}

/// What a float has become once Go has written it and read it back.
fn go_number(number: f64) -> GoNumber {
    if number == 0.0 || (1e-6..1e21).contains(&number.abs()) {
        let text = number.to_string();
        return text
            .parse()
            .map_or(GoNumber::Float(text), GoNumber::Integer);
    }
    let text = format!("{number:e}");
    GoNumber::Float(if text.contains("e-") {
        text
    } else {
        text.replace('e', "e+")
    })
}

struct GoFormatter;

impl Formatter for GoFormatter {
    fn write_u64<W: ?Sized + Write>(&mut self, writer: &mut W, value: u64) -> io::Result<()> {
        match i64::try_from(value) {
            Ok(value) => self.write_i64(writer, value),
            Err(_) => self.write_f64(writer, value as f64),
        }
    }

    fn write_f64<W: ?Sized + Write>(&mut self, writer: &mut W, value: f64) -> io::Result<()> {
        match go_number(value) {
            GoNumber::Integer(value) => self.write_i64(writer, value),
            GoNumber::Float(text) => writer.write_all(text.as_bytes()),
        }
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        writer: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        let bytes = fragment.as_bytes();
        // Without an early exit this scan is vectorized, and most strings need no more. 0xE2 starts U+2028 and U+2029.
        if !bytes.iter().fold(false, |found, byte| {
            found | matches!(byte, b'<' | b'>' | b'&' | 0xE2)
        }) {
            return writer.write_all(bytes);
        }
        let mut start = 0;
        for (at, character) in fragment.char_indices() {
            if matches!(character, '<' | '>' | '&' | '\u{2028}' | '\u{2029}') {
                writer.write_all(&bytes[start..at])?;
                write!(writer, "\\u{:04x}", u32::from(character))?;
                start = at + character.len_utf8();
            }
        }
        writer.write_all(&bytes[start..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_spelling_of_a_manifest_becomes_ours() {
        let ours = r#"{"apiVersion":"v1","data":["\u003c","\b","\u2028"]}"#;
        let sorted_otherwise = r#"{"data": ["\u003c", "\b", "\u2028"], "apiVersion": "v1"}"#.into();
        for other in [
            ours.replace("\\u003c", "<"),
            ours.replace("\\b", "\\u0008"),
            ours.replace("\\u2028", "\u{2028}"),
            sorted_otherwise,
        ] {
            assert_eq!(respelled(&other), ours);
        }
        assert!(matches!(respelled(ours), Cow::Borrowed(_)));
    }

    #[test]
    fn spells_as_go_does() {
        for (input, expected) in [
            (
                r#"{"b":"<a&b>\u2028€\b","a":null}"#,
                r#"{"a":null,"b":"\u003ca\u0026b\u003e\u2028€\b"}"#,
            ),
            (
                "[1.0,1e3,-0.0,0.000001,1e-7,1e21,1.5e300]",
                "[1,1000,0,0.000001,1e-7,1e+21,1.5e+300]",
            ),
            (
                "[9223372036854775807,9223372036854775808]",
                "[9223372036854775807,9223372036854776000]",
            ),
            (
                "[1e20,-9223372036854775808]",
                "[100000000000000000000,-9223372036854775808]",
            ),
        ] {
            assert_eq!(to_go_json(&serde_json::from_str(input).unwrap()), expected);
        }
    }
}
