//! What `-f` reads: files, folders and standard input, as kubectl would read them.

mod dump;
mod json;
mod scalar;
mod yaml;

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde_json::Value;
use walkdir::WalkDir;
use workgen_core::json::text_at;
use workgen_inspect::object::{Location, Object};

pub use self::dump::{Files, HEADER, read_dump};
use crate::output::warning;

const MAX_FILE_BYTES: u64 = 128 << 20;
const MAX_DEPTH: usize = 120;

/// A document or a list's item, as compact JSON. A whole file of `Value`s would take twenty times its size.
struct Parsed {
    json: Box<str>,
    line: usize,
}

impl Parsed {
    fn new(value: &Value, line: usize) -> Self {
        Self { json: value.to_string().into(), line }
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

pub fn read(paths: &[PathBuf], mut each: impl FnMut(Object) -> Result<()>) -> Result<()> {
    for path in paths {
        if path == Path::new("-") {
            read_file("(standard input)", io::stdin().lock(), false, &mut each)?;
        } else if path.is_dir() {
            let files = files_in(path)?;
            ensure!(!files.is_empty(), "{} holds no .yaml, .yml or .json file", path.display());
            files.iter().try_for_each(|file| read_path(file, true, &mut each))?;
        } else {
            read_path(path, false, &mut each)?;
        }
    }
    Ok(())
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_hidden =
        |entry: &walkdir::DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in
        WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(|entry| !is_hidden(entry))
    {
        let entry = match entry {
            // What the link leads to is being read already.
            Err(error) if error.loop_ancestor().is_some() => continue,
            other => other.map_err(|error| anyhow!("can't read {}: {error}", folder.display()))?,
        };
        let ending = entry.path().extension().unwrap_or_default();
        if entry.file_type().is_file() && ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known))
        {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

fn read_path(path: &Path, in_folder: bool, each: &mut impl FnMut(Object) -> Result<()>) -> Result<()> {
    let name = path.display().to_string();
    let file = File::open(path).with_context(|| format!("can't read {name}"))?;
    check_size(&name, file.metadata().map_or(0, |metadata| metadata.len()))?;
    read_file(&name, file, in_folder, each)
}

fn check_size(name: &str, bytes: u64) -> Result<()> {
    ensure!(bytes <= MAX_FILE_BYTES, "{name} is too large: the limit is {} MiB a file", MAX_FILE_BYTES >> 20);
    Ok(())
}

fn read_file(
    name: &str,
    reader: impl Read,
    in_folder: bool,
    each: &mut impl FnMut(Object) -> Result<()>,
) -> Result<()> {
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).with_context(|| format!("can't read {name}"))?;
    check_size(name, bytes.len() as u64)?;
    let file: Rc<str> = name.into();
    let at = |line| Location { file: file.clone(), line };
    let documents =
        decode_text(bytes).and_then(|text| parse(&text, &|line, text| warning(format_args!("{}: {text}", at(line)))));
    let documents = documents.map_err(|SyntaxError(line, cause)| anyhow!("{}: {cause}", at(line)))?;
    if documents.iter().all(|document| &*document.body.json == "null") {
        warning(format_args!("{name} is empty"));
    }
    let open = |parsed: Parsed| anyhow::Ok((serde_json::from_str::<Value>(&parsed.json)?, at(parsed.line)));
    for Document { body, items } in documents {
        let (mut value, at) = open(body)?;
        let mut items = items.into_iter().map(open).peekable();
        if is_list(&value) {
            items.try_for_each(|item| item.and_then(|(item, at)| unpack_item(item, at, &value, each)))?;
        } else if items.peek().is_some() {
            value["items"] = items.map(|item| Ok(item?.0)).collect::<Result<Value>>()?;
        }
        unpack(value, at, in_folder, each)?;
    }
    Ok(())
}

fn decode_text(bytes: Vec<u8>) -> Result<String, SyntaxError> {
    // Without a byte order mark, UTF-16 shows in the zero half of its first character.
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or(match bytes[..] {
        [1..=127, 0, ..] => (UTF_16LE, 0),
        [0, 1..=127, ..] => (UTF_16BE, 0),
        _ => (UTF_8, 0),
    });
    let (text, has_errors) = encoding.decode_without_bom_handling(&bytes[mark..]);
    let fault = if has_errors { text.find('\u{fffd}') } else { text.find('\0') };
    if let Some(at) = fault {
        return Err(SyntaxError(
            1 + text[..at].matches('\n').count(),
            format!("not {} text; save the file as UTF-8", encoding.name()),
        ));
    }
    // Files that were joined with `cat` have a mark each.
    Ok(text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n"))
}

fn parse(text: &str, warn: &dyn Fn(usize, &str)) -> Result<Vec<Document>, SyntaxError> {
    if !text.trim_start().starts_with(['{', '[']) {
        return yaml::parse(text, warn);
    }
    // YAML's flow style starts the same way.
    json::parse(text).or_else(|as_json| {
        let looks_like_json = text.trim_start_matches(|c: char| c.is_whitespace() || "{[".contains(c)).starts_with('"');
        yaml::parse(text, warn).map_err(|as_yaml| if looks_like_json { as_json } else { as_yaml })
    })
}

fn is_list(value: &Value) -> bool {
    text_at(value, "/kind").ends_with("List")
        && value.get("items").is_some_and(|items| items.is_array() || items.is_null())
}

fn unpack_item(mut item: Value, at: Location, list: &Value, each: &mut impl FnMut(Object) -> Result<()>) -> Result<()> {
    // The API's own lists leave the type out of their items.
    let kind = text_at(list, "/kind").strip_suffix("List").filter(|kind| !kind.is_empty());
    if let (Some(fields), Some(kind)) = (item.as_object_mut(), kind) {
        fields.entry("apiVersion").or_insert(text_at(list, "/apiVersion").into());
        fields.entry("kind").or_insert(kind.into());
    }
    unpack(item, at, false, each)
}

fn unpack(mut value: Value, at: Location, in_folder: bool, each: &mut impl FnMut(Object) -> Result<()>) -> Result<()> {
    let is_object_array = value.as_array().is_some_and(|items| items.iter().all(|item| item.get("kind").is_some()));
    if is_list(&value) || is_object_array {
        let items = if is_object_array { value.take() } else { value["items"].take() };
        let Value::Array(items) = items else { return Ok(()) };
        return items.into_iter().try_for_each(|item| unpack_item(item, at.clone(), &value, each));
    }
    let (api_version, kind) = (text_at(&value, "/apiVersion").to_owned(), text_at(&value, "/kind").to_owned());
    let is_other_tools =
        kind.is_empty() && value.get("metadata").is_none() || api_version.starts_with("kustomize.config.k8s.io/");
    match (api_version.is_empty(), kind.is_empty()) {
        _ if value.is_null() => Ok(()),
        _ if in_folder && is_other_tools => {
            warning(format_args!("{at}: skipped, as it is no Kubernetes object"));
            Ok(())
        }
        (false, false) => each(Object { value, at }),
        (true, false) => bail!("{at}: this {kind} has no apiVersion"),
        (false, true) => bail!("{at}: this object has no kind"),
        (true, true) => bail!("{at}: not a Kubernetes object: it has no apiVersion and kind"),
    }
}
