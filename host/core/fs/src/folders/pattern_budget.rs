//! Bounds how many patterns in `.gitignore` syntax are compiled. Each with a wildcard may become a
//! regular expression that takes a thousand times its size, and so does each that ignores case.

const MAX_PATTERNS: usize = 20_000;
const MAX_PATTERN_BYTES: usize = 1024;
const MAX_BYTES: usize = 1 << 20;
const MAX_WILDCARD_PATTERNS: usize = 4000;
const MAX_WILDCARD_BYTES: usize = 128 << 10;

/// What the patterns so far have used up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct PatternBudget {
    ignores_case: bool,
    patterns: usize,
    bytes: usize,
    wildcard_patterns: usize,
    wildcard_bytes: usize,
}

impl PatternBudget {
    /// Returns a budget in which every pattern counts as one with a wildcard.
    pub(super) fn ignoring_case() -> Self {
        Self { ignores_case: true, ..Self::default() }
    }

    /// Counts the patterns in `lines`. The error is a phrase that follows "has".
    pub(super) fn spend<'a>(&mut self, lines: impl Iterator<Item = &'a str>) -> Result<(), String> {
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if line.len() > MAX_PATTERN_BYTES {
                return Err(format!("a pattern of more than {MAX_PATTERN_BYTES} bytes"));
            } else if self.ignores_case || line.contains(['*', '?', '[', '{']) {
                self.wildcard_patterns += 1;
                self.wildcard_bytes += line.len();
            }
            self.patterns += 1;
            self.bytes += line.len();
        }
        let costly = if self.ignores_case { "" } else { " with wildcards" };
        let limits = [
            (self.wildcard_patterns, MAX_WILDCARD_PATTERNS, "patterns", costly),
            (self.wildcard_bytes, MAX_WILDCARD_BYTES, "bytes of patterns", costly),
            (self.patterns, MAX_PATTERNS, "patterns", ""),
            (self.bytes, MAX_BYTES, "bytes of patterns", ""),
        ];
        match limits.into_iter().find(|(used, most, ..)| used > most) {
            Some((_, most, what, which)) => Err(format!("more than {most} {what}{which}")),
            None => Ok(()),
        }
    }
}
