//! Narrows the places where a hunk matches to those that its anchors lead to. An anchor is a line
//! that a `*** Begin Patch` hunk names after `@@`.

/// Returns the places among `starts` that are the first after the anchors, or `None` if the file
/// does not have those lines in that order. Each line that the first anchor fits is tried, so that
/// an unclear anchor leaves several places.
pub fn narrow(
    lines: &[&str],
    anchors: &[String],
    starts: &[usize],
    adds_only: bool,
) -> Option<Vec<usize>> {
    let (first, rest) = anchors.split_first()?;
    let rest: Vec<_> = rest.iter().map(|anchor| places_of(anchor, lines)).collect();
    let follow = |from: usize, places: &Vec<usize>| places.iter().copied().find(|&it| it > from);
    let ends =
        places_of(first, lines).into_iter().filter_map(|from| rest.iter().try_fold(from, follow));
    let ends: Vec<_> = ends.collect();
    // The anchor may be the hunk's own first line, but new lines go below it.
    let first_after = |end: &usize| {
        starts.get(starts.partition_point(|&start| start < end + usize::from(adds_only))).copied()
    };
    let mut narrowed: Vec<_> = ends.iter().filter_map(first_after).collect();
    narrowed.dedup();
    (!ends.is_empty()).then_some(narrowed)
}

/// Returns the lines that equal the anchor but for indentation or, if none does, that contain it.
fn places_of(anchor: &str, lines: &[&str]) -> Vec<usize> {
    let find = |fits: &dyn Fn(&str) -> bool| -> Vec<_> {
        (0..lines.len()).filter(|&index| fits(lines[index])).collect()
    };
    let equal = find(&|line| line.trim() == anchor);
    if equal.is_empty() { find(&|line| line.contains(anchor)) } else { equal }
}
