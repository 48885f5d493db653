//! Unquoted scalars as kubectl reads them, which is YAML 1.1 less dates and base 60.

use serde_json::{Number, Value};

pub(super) fn resolve(plain: &str) -> Result<Value, &'static str> {
    Ok(match plain {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            false.into()
        }
        _ if is_not_finite(plain) => {
            return Err("JSON has no infinity and no NaN; quote the value");
        }
        _ if plain.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            let digits = plain.replace('_', "");
            integer(&digits)
                .or_else(|| float(&digits))
                .map_or_else(|| plain.into(), Value::Number)
        }
        _ => plain.into(),
    })
}

fn is_not_finite(plain: &str) -> bool {
    matches!(plain, ".nan" | ".NaN" | ".NAN")
        || matches!(
            plain.strip_prefix(['+', '-']).unwrap_or(plain),
            ".inf" | ".Inf" | ".INF"
        )
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = i128::from(
        u64::from_str_radix(digits, radix)
            .ok()
            .filter(|_| !digits.starts_with('+'))?,
    );
    Number::from_i128(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

fn float(text: &str) -> Option<Number> {
    text.parse().ok().and_then(from_float)
}

/// kubectl sends 1.0 as 1, which a field for an integer then takes.
pub(super) fn from_float(number: f64) -> Option<Number> {
    let whole = (number.fract() == 0.0 && number.abs() < 1e15).then(|| Number::from(number as i64));
    whole.or_else(|| Number::from_f64(number))
}
