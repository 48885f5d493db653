use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value, value::RawValue};
use workgen_core::json::depth;

use super::{
    Budget, Document, MAX_DEPTH, Parsed, SyntaxError, budget::weight_of_json, scalar, too_deep,
};

/// One JSON value, or several in a row.
pub(super) fn parse(text: &str, budget: &mut Budget) -> Result<Vec<Document>, SyntaxError> {
    let (mut counted, mut line) = (0, 1);
    // Each part is a slice of the text, and they are asked for in order.
    let mut line_of = |part: &RawValue| {
        let offset = part.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[counted..offset].matches('\n').count();
        counted = offset;
        line
    };
    let mut documents = Vec::new();
    for raw in Deserializer::from_str(text).into_iter::<&RawValue>() {
        let raw = raw.map_err(|error| syntax_error(&error, 1))?;
        let line = line_of(raw);
        let count = |list: &RawValue| {
            serde_json::from_str::<Vec<IgnoredAny>>(list.get()).map_or(0, |all| all.len())
        };
        budget.spend_on_objects(1, line)?;
        let mut fields: BTreeMap<String, &RawValue> =
            serde_json::from_str(raw.get()).unwrap_or_default();
        let items = fields.remove("items");
        budget.spend_on_objects(items.map_or(0, count), line)?;
        let items =
            items.and_then(|items| serde_json::from_str::<Vec<&RawValue>>(items.get()).ok());
        let value_of = |raw: &RawValue, line, depth_above| {
            budget.check_open(weight_of_json(raw.get()), line)?;
            value_of(raw, line, depth_above)
        };
        documents.push(match items {
            None => Document {
                body: Parsed::new(&value_of(raw, line, 0)?, line),
                items: Vec::new(),
            },
            Some(items) => {
                budget.check_open(
                    fields
                        .values()
                        .map(|field| weight_of_json(field.get()))
                        .sum(),
                    line,
                )?;
                let rest = fields
                    .into_iter()
                    .map(|(name, field)| Ok((name, value_of(field, line, 1)?)));
                let mut body: Value = rest.collect::<Result<_, SyntaxError>>()?;
                body["items"] = Value::Array(Vec::new());
                let parse_item = |item| {
                    let line = line_of(item);
                    Ok(Parsed::new(&value_of(item, line, 2)?, line))
                };
                Document {
                    body: Parsed::new(&body, line),
                    items: items
                        .into_iter()
                        .map(parse_item)
                        .collect::<Result<_, _>>()?,
                }
            }
        });
    }
    Ok(documents)
}

fn value_of(raw: &RawValue, line: usize, depth_above: usize) -> Result<Value, SyntaxError> {
    let mut value = serde_json::from_str(raw.get()).map_err(|error| syntax_error(&error, line))?;
    if depth_above + depth(&value) > MAX_DEPTH {
        return Err(too_deep(line));
    }
    respell_floats(&mut value);
    Ok(value)
}

fn respell_floats(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(respell_floats),
        Value::Object(fields) => fields.values_mut().for_each(respell_floats),
        Value::Number(number) if number.is_f64() => {
            *value = number.as_f64().and_then(scalar::from_float).into()
        }
        _ => {}
    }
}

fn syntax_error(error: &serde_json::Error, first_line: usize) -> SyntaxError {
    let (text, line) = (
        error.to_string(),
        first_line + error.line().saturating_sub(1),
    );
    match text.split(" at line ").next().unwrap_or("") {
        "recursion limit exceeded" => too_deep(line),
        cause => SyntaxError(line, format!("invalid JSON: {cause}")),
    }
}
