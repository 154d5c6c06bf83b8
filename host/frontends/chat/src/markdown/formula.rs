//! Finds a formula in each of the ways that models write one.

const MAX_BYTES: usize = 4000;
const MAX_MARGIN_CHARS: usize = 64;
/// The LaTeX environments that are formulas even with no delimiter around them.
const ENVIRONMENTS: [&str; 5] = ["align", "aligned", "equation", "gather", "multline"];
const SIGNS_OF_MATH: [char; 4] = ['\\', '^', '_', '='];

pub(super) struct Formula {
    /// The LaTeX, without the indentation and the marks of any quote that it stands in.
    pub(super) source: String,
    /// The delimiter that the parser knows it by.
    pub(super) dollars: &'static str,
    /// How many bytes of the reply it takes, with its delimiters.
    pub(super) length: usize,
}

/// Returns the formula that `rest` starts with, unless that is one in single dollar signs, which
/// the parser finds by itself. `before` is the text up to there.
pub(super) fn at_start(before: &str, rest: &str) -> Option<Formula> {
    let near = &rest[..rest.floor_char_boundary(MAX_BYTES)];
    let between = |open: &str, close: &str| {
        let (inside, _) = near.strip_prefix(open)?.split_once(close)?;
        Some((inside, open.len() + inside.len() + close.len()))
    };
    let (dollars, (inside, length)) = match near.get(..2)? {
        "$$" if !near.starts_with("$$$") => ("$$", between("$$", "$$")?),
        r"\(" => ("$", between(r"\(", r"\)")?),
        // Require a sign of math, because `\[1\]` is a citation.
        r"\[" => (
            "$$",
            between(r"\[", r"\]")
                .filter(|(it, _)| it.contains(SIGNS_OF_MATH) || it.contains([' ', '\n']))?,
        ),
        r"\b" if starts_line(before) => ("$$", environment(near).map(|it| (it, it.len()))?),
        _ => return None,
    };
    let source = without_margin(inside, before);
    let is_block = starts_line(before) && ends_line(&rest[length..]);
    // Dollar signs on different lines may be prices or a shell's, with ordinary text between them.
    let is_in_doubt = near.starts_with('$')
        && source.contains('\n')
        && !source.ends_with('\n')
        && !source.contains(SIGNS_OF_MATH);
    let is_formula = is_block || !(is_in_doubt || source.contains("\n\n"));
    if !is_formula || source.trim().is_empty() || source.contains("```") {
        return None;
    }
    let source = if near.starts_with('$') { source } else { source.trim().to_owned() };
    Some(Formula { source, dollars, length })
}

/// Whether the last line of `before` has nothing but indentation and the marks of quotes and lists.
pub(super) fn starts_line(before: &str) -> bool {
    margin(before).is_some()
}

pub(super) fn ends_line(after: &str) -> bool {
    after.trim_start_matches([' ', '\t']).chars().next().is_none_or(|it| matches!(it, '\r' | '\n'))
}

fn margin(before: &str) -> Option<&str> {
    let text = before.trim_end_matches(|it: char| it.is_ascii_digit() || " \t>-+*.)".contains(it));
    (text.is_empty() || text.ends_with('\n')).then(|| &before[text.len()..])
}

fn environment(text: &str) -> Option<&str> {
    let (name, _) = text.strip_prefix(r"\begin{")?.split_once('}')?;
    let end = format!(r"\end{{{name}}}");
    let length = text.find(&end)? + end.len();
    ENVIRONMENTS.contains(&name.trim_end_matches('*')).then(|| &text[..length])
}

/// Removes from each later line its indentation, and as many `>` as the formula's first line has.
fn without_margin(inside: &str, before: &str) -> String {
    let Some((first, later)) = inside.split_once('\n') else { return inside.to_owned() };
    let line = before.rsplit('\n').next().unwrap_or_default();
    let margin = line.chars().take(MAX_MARGIN_CHARS).take_while(|it| " \t>".contains(*it));
    let quotes = margin.filter(|it| *it == '>').count();
    let later = later.split('\n').map(|line| {
        (0..quotes).fold(line.trim(), |line, _| line.strip_prefix('>').unwrap_or(line).trim_start())
    });
    Vec::from_iter(std::iter::once(first.trim_end()).chain(later)).join("\n")
}
