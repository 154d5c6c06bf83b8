//! Says what a search left out.

use harness_sdk::files::Walk;

/// Counts of files and folders, by reason.
#[derive(Debug, Default)]
pub struct Skipped(Vec<(String, u64)>);

impl Skipped {
    pub fn by(walk: &Walk) -> Self {
        Self(walk.skipped())
    }

    pub fn add(&mut self, reason: &str, count: u64) {
        match self.0.iter_mut().find(|(known, _)| known == reason) {
            Some((_, total)) => *total += count,
            None => self.0.push((reason.to_owned(), count)),
        }
    }

    pub fn add_all(&mut self, other: Self) {
        other.0.into_iter().for_each(|(reason, count)| self.add(&reason, count));
    }

    /// One line, or nothing if nothing was left out.
    pub fn note(&self) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        let counts: Vec<_> =
            self.0.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
        let has_ignored = self.0.iter().any(|(reason, _)| reason == "ignored");
        let advice =
            if has_ignored { " To search what .gitignore covers, name it as path." } else { "" };
        format!("[Skipped files or folders: {}.{advice}]\n", counts.join(", "))
    }
}
