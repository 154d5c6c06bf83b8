//! Fills in the placeholders of the templates in `prompts/`.

/// Replaces each `{name}` in a template by its value. Placeholders inside a value are not expanded.
pub(crate) fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.trim_end().split('{');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| {
        let filled = piece.split_once('}').and_then(|(name, rest)| {
            Some((values.iter().find(|(known, _)| *known == name)?.1, rest))
        });
        let (value, rest) = filled.unwrap_or(("{", piece));
        text + value + rest
    })
}
