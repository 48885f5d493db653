//! Bounds the memory that reading takes beyond the text itself, of which a few lines can ask for gigabytes.

use super::SyntaxError;

/// A value takes 32 bytes in a list or map that may be half empty.
pub(super) const NODE_BYTES: usize = 64;
/// A map has room for eleven entries from its first one on.
pub(super) const MAP_BYTES: usize = 640;

const BUDGET_BYTES: usize = 192 << 20;

/// One for all the files of a command. An object draws on it only while it is open, since it is then kept as text.
/// What aliases add to that text is spent for good.
pub struct Budget {
    left: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { left: BUDGET_BYTES }
    }
}

fn exceeded(line: usize, cause: &str) -> SyntaxError {
    SyntaxError(
        line,
        format!(
            "{cause}: reading the input would take over {} MiB of memory",
            BUDGET_BYTES >> 20
        ),
    )
}

impl Budget {
    pub(super) fn spend_on_aliases(
        &mut self,
        bytes: usize,
        line: usize,
    ) -> Result<(), SyntaxError> {
        self.left = self
            .left
            .checked_sub(bytes)
            .ok_or_else(|| exceeded(line, "the aliases expand too far"))?;
        Ok(())
    }

    /// For documents and the items of a list, each of which is held apart.
    pub(super) fn spend_on_objects(
        &mut self,
        count: usize,
        line: usize,
    ) -> Result<(), SyntaxError> {
        let bytes = count.saturating_mul(NODE_BYTES);
        self.left = self
            .left
            .checked_sub(bytes)
            .ok_or_else(|| exceeded(line, "there are too many objects"))?;
        Ok(())
    }

    pub(super) fn check_open(&self, bytes: usize, line: usize) -> Result<(), SyntaxError> {
        if bytes > self.left {
            Err(exceeded(line, "this object is too large"))
        } else {
            Ok(())
        }
    }
}

/// About how much memory a JSON text takes once it is parsed.
pub(super) fn weight_of_json(json: &str) -> usize {
    let (mut weight, mut is_quoted, mut is_escaped) = (json.len(), false, false);
    for byte in json.bytes() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'{' => weight += MAP_BYTES + NODE_BYTES,
            b'[' | b',' | b':' => weight += NODE_BYTES,
            _ => {}
        }
    }
    weight
}
