//! Finds a hunk's anchors: the lines that a `*** Begin Patch` hunk names after `@@`.

/// Follows the anchors through the file as far as it has them, and returns the line at which they end. Each line that the
/// first anchor fits is tried, so that an unclear anchor gives several.
pub fn last_lines<'a>(
    anchors: &[String],
    lines: impl Iterator<Item = &'a str> + Clone,
) -> Vec<usize> {
    let places: Vec<_> = anchors.iter().map(|anchor| places_of(anchor, lines.clone())).collect();
    let Some((first, rest)) = places.split_first() else { return Vec::new() };
    let follow = |from: usize, places: &Vec<usize>| places.iter().copied().find(|&it| it > from);
    let ends = |rest: &[Vec<usize>]| -> Vec<_> {
        first.iter().filter_map(|&from| rest.iter().try_fold(from, follow)).collect()
    };
    let mut longest_first = (0..=rest.len()).rev().map(|count| ends(&rest[..count]));
    longest_first.find(|ends| !ends.is_empty()).unwrap_or_default()
}

/// Returns the lines that equal the anchor but for indentation or, if none does, that contain it as
/// whole words.
fn places_of<'a>(anchor: &str, lines: impl Iterator<Item = &'a str> + Clone) -> Vec<usize> {
    let find = |fits: &dyn Fn(&str) -> bool| -> Vec<_> {
        lines.clone().enumerate().filter(|(_, line)| fits(line)).map(|(index, _)| index).collect()
    };
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let has_words = |line: &str| {
        line.match_indices(anchor).any(|(at, _)| {
            !line[..at].ends_with(is_in_word) && !line[at + anchor.len()..].starts_with(is_in_word)
        })
    };
    let equal = find(&|line| line.trim() == anchor);
    if equal.is_empty() { find(&has_words) } else { equal }
}
