//! Whatever comes from the files stands in a code span or a fence that it can't close.

use crate::output::escape;

const MOST_IN_A_SPAN: usize = 600;
const MOST_IN_A_LINE: usize = 1_000;

fn cut(text: &str, most: usize) -> String {
    if text.len() > most {
        format!("{} ... (cut)", &text[..text.floor_char_boundary(most)])
    } else {
        text.into()
    }
}

fn backticks_around(text: &str, least: usize) -> String {
    let longest = text
        .split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

pub fn span(text: &str) -> String {
    let text = cut(&escape(text, &[]), MOST_IN_A_SPAN);
    let ticks = backticks_around(&text, 1);
    format!("{ticks} {text} {ticks}")
}

/// Lines in a fence under a title, which can be cut short to fit.
pub struct Block {
    title: String,
    language: &'static str,
    text: String,
    ticks: String,
}

impl Block {
    /// `title` is Markdown.
    pub fn new<'a>(
        title: String,
        language: &'static str,
        lines: impl Iterator<Item = &'a str>,
    ) -> Self {
        let text: String = lines
            .map(|line| cut(&escape(line, &['\t']), MOST_IN_A_LINE) + "\n")
            .collect();
        Self {
            title,
            language,
            ticks: backticks_around(&text, 3),
            text,
        }
    }

    fn with(&self, text: &str, ending: &str) -> String {
        let Self {
            title,
            language,
            ticks,
            ..
        } = self;
        format!("{title}\n\n{ticks}{language}\n{text}{ticks}\n{ending}\n")
    }

    pub fn len(&self) -> usize {
        self.with("", "").len() + self.text.len()
    }

    /// `None` if not even a line fits.
    pub fn within(&self, bytes: usize) -> Option<String> {
        if self.len() <= bytes {
            return Some(self.with(&self.text, ""));
        }
        let ending = |rest: &str| format!("\n{} more lines are left out.\n", rest.lines().count());
        let room = bytes.checked_sub(self.with("", &ending(&self.text)).len())?;
        let end = self.text[..self.text.floor_char_boundary(room)].rfind('\n')? + 1;
        Some(self.with(&self.text[..end], &ending(&self.text[end..])))
    }
}
