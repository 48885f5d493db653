//! Kubernetes' canonical spelling of a quantity: `0.5` is `500m`, and `1024Mi` is `1Gi`.

use serde_json::Value;

const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const NANO: u128 = 1_000_000_000;

/// Leaves alone what isn't a plain quantity.
pub fn respell(amount: &mut Value) {
    let text = amount
        .as_str()
        .map_or_else(|| amount.to_string(), String::from);
    if let Some(canonical) = canonical(&text) {
        *amount = canonical.into();
    }
}

/// `None` for a text that is no quantity.
pub fn amount(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let power = |suffixes: &[&str]| {
        suffixes
            .iter()
            .position(|known| *known == suffix)
            .map(|at| at as i32)
    };
    let unit = match (power(&DECIMAL), power(&BINARY)) {
        (Some(power), _) => 1000f64.powi(power - 3),
        (_, Some(power)) => 1024f64.powi(power),
        _ => 10f64.powi(suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
    };
    Some(text[..text.len() - suffix.len()].parse::<f64>().ok()? * unit)
}

fn canonical(text: &str) -> Option<String> {
    let (number, suffix) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(text.len()),
    );
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let position = |suffixes: &[&str]| {
        suffixes
            .iter()
            .position(|known| *known == suffix)
            .map(|at| at as u32)
    };
    let binary = position(&BINARY).filter(|power| *power > 0);
    let unit = match binary {
        Some(power) => NANO * 1024u128.pow(power),
        None => 1000u128.pow(position(&DECIMAL)?),
    };
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let nanos = digits
        .checked_mul(unit)?
        .div_ceil(10u128.checked_pow(fraction.len() as u32)?);
    Some(match nanos {
        0 => "0".into(),
        _ if binary.is_some() && nanos.is_multiple_of(NANO) && nanos >= 1024 * NANO => {
            reduce(nanos / NANO, 1024, &BINARY)
        }
        _ => reduce(nanos, 1000, &DECIMAL),
    })
}

fn reduce(mut amount: u128, base: u128, suffixes: &[&str]) -> String {
    let mut power = 0;
    while amount.is_multiple_of(base) && power + 1 < suffixes.len() {
        (amount, power) = (amount / base, power + 1);
    }
    format!("{amount}{}", suffixes[power])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_kubernetes_spellings_are_quantities() {
        for (text, value) in [
            ("500m", 0.5),
            ("+2Ki", 2048.0),
            ("1e3", 1000.0),
            ("1E", 1e18),
            (".5", 0.5),
            ("-1k", -1000.0),
        ] {
            assert_eq!(amount(text), Some(value), "{text}");
        }
        for text in ["", "512MB", "1 Gi", "1K", "1gi", "1.2.3", "1e", "many"] {
            assert_eq!(amount(text), None, "{text}");
        }
    }
}
