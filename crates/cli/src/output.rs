//! All that reaches the terminal goes through here, so that control characters from a cluster or a file never do.

use std::{
    cell::Cell,
    fmt::{Display, Write as _},
    io::{self, BufWriter, IsTerminal, Write},
    time::{Duration, Instant},
};

use anstyle::{AnsiColor, Style};
use anyhow::Context;
use serde::Serialize;
use workgen_inspect::words::text::{shortened, to_yaml};

use crate::flags::Format;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Control characters, and those that reorder the text around them.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells unsafe characters as JSON and YAML do, but for those in `keep`.
pub fn escape(text: &str, keep: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            _ if !is_unsafe(character) || keep.contains(&character) => escaped.push(character),
            '\n' => escaped.push_str("\\n"),
            // Writing to a String can't fail.
            _ => drop(write!(escaped, "\\u{:04x}", u32::from(character))),
        }
    }
    escaped
}

fn wants_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

fn terminal_width() -> usize {
    let given = std::env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok())
        .filter(|columns| *columns > 0);
    given
        .or_else(|| Some(terminal_size::terminal_size_of(io::stdout())?.0.0.into()))
        .unwrap_or(usize::MAX)
}

fn paint(style: Style, colour: bool, text: impl Display) -> String {
    paint_escaped(style, colour, escape(&text.to_string(), &[]))
}

fn paint_escaped(style: Style, colour: bool, text: String) -> String {
    if colour {
        format!("{style}{text}{style:#}")
    } else {
        text
    }
}

/// Standard output. After a failed write it goes on silently, so that a closed pipe leaves the exit code as it is.
pub struct Out {
    writer: BufWriter<io::Stdout>,
    colour: bool,
    failure: Option<io::Error>,
}

impl Out {
    pub fn new() -> Self {
        Self {
            writer: BufWriter::new(io::stdout()),
            colour: wants_colour(&io::stdout()),
            failure: None,
        }
    }

    fn write(&mut self, text: &str) {
        if self.failure.is_none() {
            self.failure = self.writer.write_all(text.as_bytes()).err();
        }
    }

    pub fn line(&mut self, text: impl Display) {
        self.styled(PLAIN, text);
    }

    pub fn styled(&mut self, style: Style, text: impl Display) {
        self.write(&(paint(style, self.colour, text) + "\n"));
    }

    /// Rows in aligned columns, each row in its style. The last column is cut to fit the terminal.
    pub fn table(&mut self, indent: &str, rows: &[(Style, Vec<String>)]) {
        let cell = |text: &String| shortened(&escape(text, &[]));
        let rows: Vec<(Style, Vec<String>)> = rows
            .iter()
            .map(|(style, cells)| (*style, cells.iter().map(cell).collect()))
            .collect();
        let width = |column: usize| {
            rows.iter()
                .filter_map(|(_, cells)| Some(cells.get(column)?.chars().count()))
                .max()
        };
        let (widths, most): (Vec<_>, _) = ((0..).map_while(width).collect(), terminal_width());
        for (style, cells) in &rows {
            let padded: String = cells
                .iter()
                .zip(&widths)
                .map(|(cell, width)| format!("{cell:width$}  "))
                .collect();
            let mut line = format!("{indent}{}", padded.trim_end());
            if line.chars().count() > most {
                line = line
                    .chars()
                    .take(most.saturating_sub(3))
                    .chain("...".chars())
                    .collect();
            }
            self.styled(*style, line);
        }
    }

    /// A report as JSON or YAML, or as `text` prints it.
    pub fn report(
        &mut self,
        format: Format,
        value: &impl Serialize,
        text: impl FnOnce(&mut Self),
    ) -> anyhow::Result<()> {
        match format {
            Format::Text => text(self),
            Format::Json => self.json(value)?,
            Format::Yaml => self.document(&to_yaml(&serde_json::to_value(value)?)?),
        }
        Ok(())
    }

    /// Text of many lines whose format has its own escapes: JSON, YAML or a script.
    pub fn document(&mut self, text: &str) {
        self.write(&escape(text, &['\n', '\t']));
    }

    pub fn json(&mut self, value: &impl Serialize) -> anyhow::Result<()> {
        self.document(&(serde_json::to_string_pretty(value)? + "\n"));
        Ok(())
    }

    pub fn flush(&mut self) {
        if self.failure.is_none() {
            self.failure = self.writer.flush().err();
        }
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        self.flush();
        self.failure
            .filter(|error| error.kind() != io::ErrorKind::BrokenPipe)
            .map_or(Ok(()), Err)
            .context("can't write the output")
    }
}

fn diagnostic(style: Style, label: &str, text: impl Display) {
    let stderr = io::stderr();
    // There is nowhere left to report a failure of this.
    let _ = writeln!(
        &stderr,
        "{} {}",
        paint(style, wants_colour(&stderr), label),
        paint(PLAIN, false, text)
    );
}

/// A line on standard error as it is, for a program to read.
pub fn plain_error(text: impl Display) {
    // There is nowhere left to report a failure of this.
    let _ = writeln!(io::stderr(), "{}", paint(PLAIN, false, text));
}

pub fn error(text: impl Display) {
    diagnostic(BAD, "error:", text);
}

pub fn warning(text: impl Display) {
    diagnostic(WARN, "warning:", text);
}

pub fn note(text: impl Display) {
    diagnostic(BOLD, "note:", text);
}

/// Says how far a long step has come, every two seconds. A short step says nothing.
pub struct Progress {
    last: Cell<Instant>,
    is_silent: bool,
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            last: Cell::new(Instant::now()),
            is_silent: false,
        }
    }
}

impl Progress {
    /// For a command whose standard error a program may read.
    pub fn on_a_terminal() -> Self {
        Self {
            is_silent: !io::stderr().is_terminal(),
            ..Self::default()
        }
    }

    pub fn show(&self, text: impl Display) {
        if !self.is_silent && self.last.get().elapsed() > Duration::from_secs(2) {
            self.last.set(Instant::now());
            diagnostic(BOLD, "progress:", text);
        }
    }
}

pub fn stderr_has_colour() -> bool {
    wants_colour(&io::stderr())
}

pub fn print_diff(out: &mut Out, indent: &str, lines: &[String]) {
    for line in lines {
        let style = match line.as_bytes() {
            [b'-', b'-', b'-', ..] | [b'+', b'+', b'+', ..] => BOLD,
            [b'-', ..] => BAD,
            [b'+', ..] => GOOD,
            _ => PLAIN,
        };
        let line = escape(&format!("{indent}{line}"), &['\t']);
        out.write(&(paint_escaped(style, out.colour, line) + "\n"));
    }
}
