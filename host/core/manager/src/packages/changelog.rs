//! Finds the part of a changelog that an update brings.

use semver::Version;

/// Returns the sections whose headings name a version after `current`, up to `new`. If no heading names
/// a version, all of it might be news.
pub(super) fn between(changelog: &str, current: &Version, new: &Version) -> String {
    if !changelog.lines().any(|line| version_in_heading(line).is_some()) {
        return changelog.trim().to_owned();
    }
    let mut is_news = false;
    let news = changelog.lines().filter(|line| {
        if let Some(version) = version_in_heading(line) {
            is_news = *current < version && version <= *new;
        }
        is_news
    });
    news.collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// Reads a heading such as `## 1.2.0`, `# v1.2.0 (May)` or `## [1.2.0] - 2026-05-01`.
fn version_in_heading(line: &str) -> Option<Version> {
    let mut words =
        line.strip_prefix('#')?.split(|it: char| it.is_whitespace() || "#[](),:".contains(it));
    words.find_map(|word| word.trim_start_matches(['v', 'V']).parse().ok())
}
