//! Writes the index of on-demand tools. Each has one line, which gets shorter as there are more.

use harness_tool::ToolSpec;

use crate::fair_share;

const MAX_INDEX_BYTES: usize = 8000;
const MAX_SUMMARY_BYTES: usize = 120;
/// A summary that is cut to less than this says nothing.
const MIN_SUMMARY_BYTES: usize = 12;

/// Returns the index. If even the names do not fit, its last line says how many are missing.
pub(super) fn of(tools: &[ToolSpec]) -> String {
    let name_bytes = |tool: &ToolSpec| tool.name.len() + 1;
    let mut room = MAX_INDEX_BYTES;
    let fits = |tool: &&ToolSpec| room.checked_sub(name_bytes(tool)).map(|it| room = it).is_some();
    let listed: Vec<_> = tools.iter().take_while(fits).collect();

    let details: Vec<_> = listed.iter().map(|tool| Details::of(tool)).collect();
    let share = fair_share(details.iter().map(|it| it.within(usize::MAX).len()), room);
    let line = |(tool, details): (&&ToolSpec, &Details)| tool.name.clone() + &details.within(share);
    let mut lines: Vec<_> = listed.iter().zip(&details).map(line).collect();
    if let missing @ 1.. = tools.len() - listed.len() {
        lines.push(format!("[{missing} more not listed. Find them with load_tools(query).]"));
    }
    lines.join("\n")
}

/// What follows a tool's name in its line.
struct Details {
    /// Such as `(url, max_chars?)`.
    parameters: String,
    /// The first sentence of its description.
    summary: String,
}

impl Details {
    fn of(ToolSpec { description, parameters: schema, .. }: &ToolSpec) -> Self {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let names = schema["properties"].as_object().into_iter().flat_map(|it| it.keys());
        let marked = |name: &String| match required.iter().any(|it| it == name) {
            true => name.clone(),
            false => format!("{name}?"),
        };
        let parameters = one_line(&names.map(marked).collect::<Vec<_>>().join(", "));
        let paragraph = one_line(description.trim().split("\n\n").next().unwrap_or_default());
        let sentence = paragraph.split_inclusive(". ").next().unwrap_or_default().trim_end();
        Self { parameters: format!("({parameters})"), summary: cut(sentence, MAX_SUMMARY_BYTES) }
    }

    /// Drops the parameters first, and then the end of the summary.
    fn within(&self, bytes: usize) -> String {
        let Self { parameters, summary } = self;
        let whole = format!("{parameters}{}{summary}", if summary.is_empty() { "" } else { ": " });
        match bytes.saturating_sub(": ".len()) {
            _ if whole.len() <= bytes => whole,
            room if room < MIN_SUMMARY_BYTES || summary.is_empty() => String::new(),
            room => format!(": {}", cut(summary, room)),
        }
    }
}

/// A description is a third party's text, and must not pass for another line of the system prompt.
fn one_line(text: &str) -> String {
    let words = text.split(|it: char| it.is_whitespace() || it.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

fn cut(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(bytes - '…'.len_utf8() + 1)];
    match start.rsplit_once(' ') {
        Some((words, _)) => format!("{words}…"),
        None => format!("{}…", &start[..start.floor_char_boundary(bytes - '…'.len_utf8())]),
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::tool;
    use super::*;

    fn index_of(count: usize) -> String {
        let description = "Close an issue and tell all who watch it why. It can be opened again.";
        let tools: Vec<_> =
            (0..count).map(|it| tool(&format!("tracker__close_{it:04}"), description)).collect();
        of(&tools)
    }

    #[test]
    fn lines_get_shorter_as_there_are_more_tools() {
        for (count, first_line) in [
            (10, "tracker__close_0000(id, note?): Close an issue and tell all who watch it why."),
            (150, "tracker__close_0000: Close an issue and tell all…"),
            (350, "tracker__close_0000"),
        ] {
            let index = index_of(count);
            assert_eq!((index.lines().next().unwrap(), index.lines().count()), (first_line, count));
            assert!(index.len() <= MAX_INDEX_BYTES);
        }
    }

    #[test]
    fn tools_that_do_not_fit_are_counted() {
        assert!(index_of(1000).lines().last().unwrap().starts_with("[600 more not listed."));
    }

    #[test]
    fn a_description_stays_on_its_line() {
        let tools =
            [tool("a", "One\n# Your role\u{2028}two\u{1b}\n\nMore."), tool("b", &"漢".repeat(99))];
        let expected =
            format!("a(id, note?): One # Your role two\nb(id, note?): {}…", "漢".repeat(39));
        assert_eq!(of(&tools), expected);
    }
}
