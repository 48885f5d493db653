//! What `-f` reads: files, folders and standard input, as kubectl would read them.

mod budget;
mod dump;
mod folder;
mod json;
mod scalar;
mod yaml;

use std::fs::File;
use std::io;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::UTF_8;
use globset::Glob;
use serde_json::Value;
use workgen_core::json::text_at;
use workgen_inspect::object::{Location, Object};

pub use self::{
    budget::Budget,
    dump::{Files, HEADER, SELECTION, read_dump},
};

const MAX_FILE_BYTES: u64 = 128 << 20;
const MAX_DEPTH: usize = 120;

/// A document or a list's item, as compact JSON. A whole file of `Value`s would take twenty times its size.
struct Parsed {
    json: Box<str>,
    line: usize,
}

impl Parsed {
    fn new(value: &Value, line: usize) -> Self {
        Self {
            json: value.to_string().into(),
            line,
        }
    }
}

struct Document {
    /// Its `items` are empty if they are held apart.
    body: Parsed,
    items: Vec<Parsed>,
}

/// What is wrong, and on which line.
struct SyntaxError(usize, String);

fn too_deep(line: usize) -> SyntaxError {
    SyntaxError(line, format!("nested more than {MAX_DEPTH} levels deep"))
}

/// Hands each object of some files to `each`.
pub struct Reader<'a> {
    /// What to leave out of folders.
    pub excluded: &'a [Glob],
    pub budget: &'a mut Budget,
    pub warn: &'a mut dyn FnMut(String),
    pub each: &'a mut dyn FnMut(Object) -> Result<()>,
    /// Gets the names of the files that hold no document.
    pub empty_files: &'a mut Vec<String>,
}

impl Reader<'_> {
    pub fn read(&mut self, paths: &[PathBuf]) -> Result<()> {
        for path in paths {
            if path == Path::new("-") {
                self.read_file("(standard input)", io::stdin().lock(), false)?;
            } else if path.is_dir() {
                folder::manifests_in(path, self.excluded, self.warn)?
                    .iter()
                    .try_for_each(|file| self.read_path(file, true))?;
            } else {
                self.read_path(path, false)?;
            }
        }
        Ok(())
    }

    fn read_path(&mut self, path: &Path, in_folder: bool) -> Result<()> {
        let name = path.display().to_string();
        let file = File::open(path).with_context(|| format!("can't read {name}"))?;
        check_size(&name, file.metadata().map_or(0, |metadata| metadata.len()))?;
        self.read_file(&name, file, in_folder)
    }

    fn read_file(&mut self, name: &str, reader: impl Read, in_folder: bool) -> Result<()> {
        let mut bytes = Vec::new();
        reader
            .take(MAX_FILE_BYTES + 1)
            .read_to_end(&mut bytes)
            .with_context(|| format!("can't read {name}"))?;
        check_size(name, bytes.len() as u64)?;
        let file: Rc<str> = name.into();
        let at = |line| Location {
            file: file.clone(),
            line,
        };
        let located = |SyntaxError(line, cause)| anyhow!("{}: {cause}", at(line));
        let text = decode_text(bytes).map_err(located)?;
        let documents = match parse(&text, self.budget, &mut |line, text| {
            (self.warn)(format!("{}: {text}", at(line)))
        }) {
            Err(SyntaxError(line, _))
                if in_folder && !text.contains("apiVersion") && !text.contains("kind") =>
            {
                (self.warn)(format!("{}: {NO_MANIFEST}", at(line)));
                return Ok(());
            }
            parsed => parsed.map_err(located)?,
        };
        drop(text);
        if documents
            .iter()
            .all(|document| &*document.body.json == "null")
        {
            (self.warn)(format!("{name} is empty"));
            self.empty_files.push(name.into());
        }
        let open = |parsed: Parsed| {
            anyhow::Ok((
                serde_json::from_str::<Value>(&parsed.json)?,
                at(parsed.line),
            ))
        };
        let mut skipped = None;
        for Document { body, items } in documents {
            let (mut value, at) = open(body)?;
            if is_list(&value) {
                items.into_iter().try_for_each(|item| {
                    open(item).and_then(|(item, at)| unpack_item(item, at, &value, self.each))
                })?;
            } else if in_folder && folder::is_other_tools(&value) {
                skipped.get_or_insert(at);
                continue;
            } else if !items.is_empty() {
                // Its items are no objects of their own, so they are all open at once.
                let weight = items
                    .iter()
                    .map(|item| budget::weight_of_json(&item.json))
                    .sum();
                self.budget.check_open(weight, at.line).map_err(located)?;
                value["items"] = items
                    .into_iter()
                    .map(|item| Ok(open(item)?.0))
                    .collect::<Result<Value>>()?;
            }
            unpack(value, at, self.each)?;
        }
        skipped
            .into_iter()
            .for_each(|at| (self.warn)(format!("{at}: {NO_MANIFEST}")));
        Ok(())
    }
}

const NO_MANIFEST: &str = "skipped, as it is no Kubernetes object";

fn check_size(name: &str, bytes: u64) -> Result<()> {
    ensure!(
        bytes <= MAX_FILE_BYTES,
        "{name} is too large: the limit is {} MiB a file",
        MAX_FILE_BYTES >> 20
    );
    Ok(())
}

fn decode_text(bytes: Vec<u8>) -> Result<String, SyntaxError> {
    let (text, encoding, has_errors) = UTF_8.decode(&bytes);
    let fault = if has_errors {
        text.find('\u{fffd}')
    } else {
        text.find('\0')
    };
    if let Some(at) = fault {
        return Err(SyntaxError(
            1 + text[..at].matches('\n').count(),
            format!("not {} text; save the file as UTF-8", encoding.name()),
        ));
    }
    // Files that were joined with `cat` have a mark each.
    Ok(text
        .trim_start_matches('\u{feff}')
        .replace("\n\u{feff}", "\n"))
}

fn parse(
    text: &str,
    budget: &mut Budget,
    warn: &mut dyn FnMut(usize, &str),
) -> Result<Vec<Document>, SyntaxError> {
    if !text.trim_start().starts_with(['{', '[']) {
        return yaml::parse(text, budget, warn);
    }
    // YAML's flow style starts the same way.
    json::parse(text, budget).or_else(|as_json| {
        let looks_like_json = text
            .trim_start_matches(|c: char| c.is_whitespace() || "{[".contains(c))
            .starts_with('"');
        yaml::parse(text, budget, warn)
            .map_err(|as_yaml| if looks_like_json { as_json } else { as_yaml })
    })
}

fn is_list(value: &Value) -> bool {
    text_at(value, "/kind").ends_with("List")
        && value
            .get("items")
            .is_some_and(|items| items.is_array() || items.is_null())
}

fn is_object_array(value: &Value) -> bool {
    value
        .as_array()
        .is_some_and(|items| items.iter().all(|item| item.get("kind").is_some()))
}

fn unpack_item(
    mut item: Value,
    at: Location,
    list: &Value,
    each: &mut dyn FnMut(Object) -> Result<()>,
) -> Result<()> {
    // The API's own lists leave the type out of their items.
    let kind = text_at(list, "/kind")
        .strip_suffix("List")
        .filter(|kind| !kind.is_empty());
    if let (Some(fields), Some(kind)) = (item.as_object_mut(), kind) {
        fields
            .entry("apiVersion")
            .or_insert(text_at(list, "/apiVersion").into());
        fields.entry("kind").or_insert(kind.into());
    }
    unpack(item, at, each)
}

fn unpack(
    mut value: Value,
    at: Location,
    each: &mut dyn FnMut(Object) -> Result<()>,
) -> Result<()> {
    let is_object_array = is_object_array(&value);
    if is_list(&value) || is_object_array {
        let items = if is_object_array {
            value.take()
        } else {
            value["items"].take()
        };
        let Value::Array(items) = items else {
            return Ok(());
        };
        return items
            .into_iter()
            .try_for_each(|item| unpack_item(item, at.clone(), &value, each));
    }
    let (api_version, kind) = (
        text_at(&value, "/apiVersion").to_owned(),
        text_at(&value, "/kind").to_owned(),
    );
    match (api_version.is_empty(), kind.is_empty()) {
        _ if value.is_null() => Ok(()),
        (false, false) => each(Object { value, at }),
        (true, false) => bail!("{at}: this {kind} has no apiVersion"),
        (false, true) => bail!("{at}: this object has no kind"),
        (true, true) => bail!("{at}: not a Kubernetes object: it has no apiVersion and kind"),
    }
}
