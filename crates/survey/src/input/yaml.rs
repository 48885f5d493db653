//! YAML to JSON values. The parser is a crate's; the typing of scalars and the merging of keys must be kubectl's.
//!
//! serde-saphyr, which has the same parser, differs there: it takes `tRue` for a boolean and the key `on` for text, and
//! lets a key win over a later merge. It also gives no line for a document or a list's item.

use std::collections::{HashMap, HashSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use granit_parser::{Event, Parser, ScalarStyle, Tag};
use serde_json::{Map, Value};
use workgen_core::json::{depth, to_go_json};

use super::{
    Budget, Document, MAX_DEPTH, Parsed, SyntaxError,
    budget::{MAP_BYTES, NODE_BYTES},
    scalar, too_deep,
};

enum Open {
    Sequence(Vec<Value>),
    Mapping {
        fields: Map<String, Value>,
        written: HashSet<String>,
        key: Option<Key>,
    },
}

enum Key {
    Name(String),
    Merge,
}

struct Builder<'w> {
    /// Each with its anchor, or 0.
    open: Vec<(Open, usize)>,
    anchors: HashMap<usize, Value>,
    budget: &'w mut Budget,
    /// The memory that the open document takes, and what it took before its open item.
    held: usize,
    held_before_item: usize,
    first_line: usize,
    item_line: usize,
    items: Vec<Parsed>,
    documents: Vec<Document>,
    warn: &'w mut dyn FnMut(usize, &str),
}

pub(super) fn parse(
    text: &str,
    budget: &mut Budget,
    warn: &mut dyn FnMut(usize, &str),
) -> Result<Vec<Document>, SyntaxError> {
    let (open, anchors, items, documents) = Default::default();
    let mut builder = Builder {
        open,
        anchors,
        budget,
        held: 0,
        held_before_item: 0,
        first_line: 1,
        item_line: 1,
        items,
        documents,
        warn,
    };
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| match error.info() {
            info if info.contains("recursion limit") || info.contains("nesting") => {
                too_deep(error.marker().line())
            }
            info => SyntaxError(
                error.marker().line(),
                format!(
                    "invalid YAML: {info}{}",
                    respelling(text, error.marker().line())
                ),
            ),
        })?;
        builder.take(event, span.start.line())?;
    }
    Ok(builder.documents)
}

/// kubectl reads a few spellings that YAML forbids, and the parser has no setting for them.
fn respelling(text: &str, line: usize) -> &'static str {
    let line = text.lines().nth(line.saturating_sub(1)).unwrap_or("");
    let hints = [
        (
            &["\\'"][..],
            "; between double quotes, write ' without a backslash",
        ),
        (
            &["\"#", "'#", "]#", "}#"],
            "; put a space before the # of a comment",
        ),
        (&["-]", "-,", "-}"], "; put a lone dash in quotes: \"-\""),
    ];
    hints
        .into_iter()
        .find(|(spellings, _)| spellings.iter().any(|spelling| line.contains(spelling)))
        .map_or("", |(_, hint)| hint)
}

impl Builder<'_> {
    fn take(&mut self, event: Event, line: usize) -> Result<(), SyntaxError> {
        let fault = |cause: &str| SyntaxError(line, cause.into());
        if event.is_node() {
            self.note_start(line);
            self.held += match &event {
                Event::MappingStart(..) => NODE_BYTES + MAP_BYTES,
                Event::Scalar(text, ..) => NODE_BYTES + text.len(),
                _ => NODE_BYTES,
            };
            self.budget.check_open(self.held, line)?;
        }
        match event {
            Event::MappingStart(..) | Event::SequenceStart(..) if self.open.len() == MAX_DEPTH => {
                return Err(too_deep(line));
            }
            Event::MappingStart(_, anchor, _) => {
                self.open.push((
                    Open::Mapping {
                        fields: Map::new(),
                        written: HashSet::new(),
                        key: None,
                    },
                    anchor,
                ));
            }
            Event::SequenceStart(_, anchor, _) => {
                self.open.push((Open::Sequence(Vec::new()), anchor))
            }
            Event::MappingEnd | Event::SequenceEnd => match self.open.pop() {
                Some((Open::Sequence(items), anchor)) => self.add(items.into(), anchor, line)?,
                Some((Open::Mapping { fields, .. }, anchor)) => {
                    self.add(fields.into(), anchor, line)?
                }
                None => {}
            },
            Event::Scalar(text, style, anchor, tag) => match self.open.last_mut() {
                Some((
                    Open::Mapping {
                        key: key @ None, ..
                    },
                    _,
                )) if text == "<<" && style == ScalarStyle::Plain => *key = Some(Key::Merge),
                _ => self.add(
                    typed(&text, style, tag.as_deref()).map_err(fault)?,
                    anchor,
                    line,
                )?,
            },
            Event::Alias(anchor) => {
                let value = self
                    .anchors
                    .get(&anchor)
                    .ok_or_else(|| fault("an alias refers to the node that it is in"))?;
                if self.open.len() + depth(value) > MAX_DEPTH {
                    return Err(too_deep(line));
                }
                let copy = copy_within(self.budget, value, line)?;
                self.add(copy, 0, line)?;
            }
            Event::UnresolvedAlias(_) => return Err(fault("an alias has no anchor")),
            _ => {}
        }
        Ok(())
    }

    fn is_among_items(&self) -> bool {
        matches!(&self.open[..], [(Open::Mapping { key: Some(Key::Name(name)), .. }, _), (Open::Sequence(_), 0)] if name == "items")
    }

    fn note_start(&mut self, line: usize) {
        if self.open.is_empty() {
            (self.first_line, self.held) = (line, 0);
        } else if self.is_among_items() {
            (self.item_line, self.held_before_item) = (line, self.held);
        }
    }

    fn add(&mut self, value: Value, anchor: usize, line: usize) -> Result<(), SyntaxError> {
        if anchor != 0 {
            self.anchors
                .insert(anchor, copy_within(self.budget, &value, line)?);
        }
        if self.is_among_items() || self.open.is_empty() {
            self.budget.spend_on_objects(1, line)?;
        }
        if self.is_among_items() {
            self.held = self.held_before_item;
            self.items.push(Parsed::new(&value, self.item_line));
            return Ok(());
        }
        let is_at_top = self.open.len() == 1;
        match self.open.last_mut() {
            None => self.documents.push(Document {
                body: Parsed::new(&value, self.first_line),
                items: std::mem::take(&mut self.items),
            }),
            Some((Open::Sequence(items), _)) => items.push(value),
            Some((
                Open::Mapping {
                    fields,
                    written,
                    key,
                },
                _,
            )) => match key.take() {
                Some(Key::Name(name)) => drop(fields.insert(name, value)),
                Some(Key::Merge) => merge(fields, value)
                    .ok_or_else(|| SyntaxError(line, "<< takes a map or a list of maps".into()))?,
                None => {
                    let name = match value {
                        Value::String(name) => name,
                        Value::Bool(_) | Value::Number(_) => to_go_json(&value),
                        _ => {
                            return Err(SyntaxError(
                                line,
                                "a key must be text, a number or a boolean; is this a template?"
                                    .into(),
                            ));
                        }
                    };
                    if !written.insert(name.clone()) {
                        (self.warn)(
                            line,
                            &format!(
                                "the key {name:?} is repeated, and the last one counts; is a --- missing?"
                            ),
                        );
                    }
                    if is_at_top && name == "items" {
                        self.items.clear();
                    }
                    *key = Some(Key::Name(name));
                }
            },
        }
        Ok(())
    }
}

fn copy_within(budget: &mut Budget, value: &Value, line: usize) -> Result<Value, SyntaxError> {
    fn weight(value: &Value) -> usize {
        NODE_BYTES
            + match value {
                Value::String(text) => text.len(),
                Value::Array(items) => items.iter().map(weight).sum(),
                Value::Object(fields) => {
                    MAP_BYTES
                        + fields
                            .iter()
                            .map(|(name, field)| NODE_BYTES + name.len() + weight(field))
                            .sum::<usize>()
                }
                _ => 0,
            }
    }
    budget.spend_on_aliases(weight(value), line)?;
    Ok(value.clone())
}

/// As in kubectl, a merge overwrites the keys before it, and the first of several maps wins.
fn merge(into: &mut Map<String, Value>, from: Value) -> Option<()> {
    let maps = if let Value::Array(maps) = from {
        maps
    } else {
        vec![from]
    };
    for map in maps.into_iter().rev() {
        let Value::Object(map) = map else { return None };
        into.extend(map);
    }
    Some(())
}

fn typed(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, &'static str> {
    match tag
        .map(|tag| {
            tag.suffix_in_namespace("tag:yaml.org,2002:")
                .unwrap_or_default()
        })
        .as_deref()
    {
        Some("binary") => {
            let bytes = BASE64_STANDARD
                .decode(text.split_whitespace().collect::<String>())
                .map_err(|_| "!!binary needs base64")?;
            Ok(String::from_utf8_lossy(&bytes).into())
        }
        Some("int" | "float" | "bool" | "null") => scalar::resolve(text),
        None if style == ScalarStyle::Plain => scalar::resolve(text),
        _ => Ok(text.into()),
    }
}
