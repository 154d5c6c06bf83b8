//! Finds text that a model copied inexactly, with straight quotes for curly ones or spaces for
//! tabs, or the other way round. Its replacement is then written in the file's own style.

use std::collections::HashMap;
use std::ops::Range;

use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::Splice;

/// A tab may have been copied as this many spaces, the most usual first.
const TAB_WIDTHS: [usize; 4] = [4, 8, 2, 3];
/// The search stops here, since it only has to tell one match from several.
const MAX_MATCHES: usize = 10;

/// A place that differs from the wanted text only in quotes and tabs.
#[derive(Debug)]
pub struct LooseMatch {
    pub range: Range<usize>,
    tab_width: usize,
}

/// Returns the first few places where `old` stands loosely.
pub fn find(text: &str, old: &str) -> Vec<LooseMatch> {
    let (folded, offsets) = fold(text);
    let (wanted, _) = fold(old);
    let finder = memchr::memmem::Finder::new(&wanted);
    let next = |from: usize| Some(from + finder.find(folded.as_bytes().get(from..)?)?);
    let starts = std::iter::successors(next(0), |start| next(start + 1));
    let matched = |start: usize| {
        let range = offsets[start] as usize..offsets[start + wanted.len()] as usize;
        let pairs: Vec<_> = tokens(old, starts_line(text, range.start))
            .zip(tokens(&text[range.clone()], starts_line(text, range.start)))
            .collect();
        let fits = |width: &usize| pairs.iter().all(|(old, found)| old.fits(found, *width));
        Some(LooseMatch { range, tab_width: TAB_WIDTHS.into_iter().find(fits)? })
    };
    starts.filter_map(matched).take(MAX_MATCHES).collect()
}

impl LooseMatch {
    /// Names what differed, for the model.
    pub fn differences(&self, text: &str, old: &str) -> &'static str {
        let quotes = |text: &str| text.matches(|it| straight(it).is_some()).collect::<String>();
        let blanks = |text: &str| text.matches(is_blank).collect::<String>();
        let found = &text[self.range.clone()];
        match (quotes(old) != quotes(found), blanks(old) != blanks(found)) {
            (true, true) => "quotes and tabs",
            (true, false) => "quotes",
            (false, _) => "tabs",
        }
    }

    /// Returns the change from `old` to `new` at this place. What `new` keeps of `old` stays as the
    /// file has it, and what it adds follows the file's style.
    pub fn splice(&self, text: &str, old: &str, new: &str) -> Splice {
        let starts_line = starts_line(text, self.range.start);
        let [old, found, new] =
            [old, &text[self.range.clone()], new].map(|it| Vec::from_iter(tokens(it, starts_line)));
        let mut kept: Vec<Option<&str>> = vec![None; new.len()];
        for change in capture_diff_slices(Algorithm::Myers, &old, &new) {
            if let DiffOp::Equal { old_index, new_index, len } = change {
                (0..len).for_each(|at| kept[new_index + at] = Some(found[old_index + at].text));
            }
        }

        let style = Style { file: text, old: &old, found: &found, tab_width: self.tab_width };
        let blanks = style.blanks();
        let pieces: Vec<_> = new.iter().zip(kept).collect();
        let mut restyled = String::new();
        for line in pieces.split_inclusive(|(token, _)| token.text == "\n") {
            let kept_of_line: String = line.iter().filter_map(|(_, kept)| *kept).collect();
            for (token, kept) in line {
                match (kept, token.kind) {
                    (Some(kept), _) => restyled += kept,
                    (None, Kind::Indent) => restyled += &style.indent(token.text),
                    (None, Kind::Blanks) => {
                        restyled += blanks.get(token.text).unwrap_or(&token.text)
                    }
                    (None, Kind::Quote { opens }) => {
                        restyled.extend(
                            token.text.chars().map(|it| style.quote(it, opens, &kept_of_line)),
                        );
                    }
                    (None, Kind::Other) => restyled += token.text,
                }
            }
        }
        Splice { range: self.range.clone(), new: restyled }
    }
}

/// What the differences between the model's text and the file's say about the file's style.
struct Style<'a> {
    file: &'a str,
    old: &'a [Token<'a>],
    /// The file's counterpart of each token of `old`.
    found: &'a [Token<'a>],
    tab_width: usize,
}

impl Style<'_> {
    fn pairs(&self) -> impl Iterator<Item = (&Token<'_>, &Token<'_>)> {
        self.old.iter().zip(self.found)
    }

    fn indent(&self, indent: &str) -> String {
        let columns = columns(indent, self.tab_width);
        match self.pairs().find(|(old, found)| old.kind == Kind::Indent && old != found) {
            Some((_, found)) if found.text.contains('\t') => {
                "\t".repeat(columns / self.tab_width) + &" ".repeat(columns % self.tab_width)
            }
            Some(_) => " ".repeat(columns),
            None => indent.to_owned(),
        }
    }

    /// Maps each run of blanks inside a line to the file's, if that is the same every time.
    fn blanks(&self) -> HashMap<&str, &str> {
        let mut blanks = HashMap::new();
        for (old, found) in self.pairs().filter(|(old, _)| old.kind == Kind::Blanks) {
            let known = blanks.entry(old.text).or_insert(found.text);
            if *known != found.text {
                *known = old.text;
            }
        }
        blanks
    }

    /// In code, a straight quote is syntax. So a new one is curled only if the match has none, and
    /// either the whole file has none or its line keeps a curly one.
    fn quote(&self, quote: char, opens: bool, kept_of_line: &str) -> char {
        let Some(plain) = straight(quote) else { return quote };
        let is_curly = |it: char| it != plain && straight(it) == Some(plain);
        let was = |is_old: &dyn Fn(char) -> bool, is_found: &dyn Fn(char) -> bool| {
            self.pairs()
                .any(|(old, found)| old.text.contains(is_old) && found.text.contains(is_found))
        };
        let (any, is_plain) = (|_| true, |it| it == plain);
        if was(&is_curly, &is_plain) && !was(&any, &is_curly) {
            return plain;
        }
        let should_curl = quote == plain
            && was(&is_plain, &is_curly)
            && !was(&any, &is_plain)
            && (kept_of_line.contains(is_curly) || !self.file.contains(plain));
        match (should_curl, plain, opens) {
            (false, ..) => quote,
            (true, '"', true) => '“',
            (true, '"', false) => '”',
            (true, _, true) => '‘',
            (true, _, false) => '’',
        }
    }
}

/// A word, a run of blanks, or any other character.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Token<'a> {
    text: &'a str,
    kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    /// The blanks at the start of a line.
    Indent,
    Blanks,
    Quote {
        opens: bool,
    },
    Other,
}

impl Token<'_> {
    /// Whether the file's token can be what this one was copied from. Indentation must have the
    /// same depth, because it can carry meaning.
    fn fits(&self, found: &Self, tab_width: usize) -> bool {
        match self.kind {
            Kind::Indent => columns(self.text, tab_width) == columns(found.text, tab_width),
            Kind::Blanks => self == found || self.text.contains('\t') != found.text.contains('\t'),
            Kind::Quote { .. } | Kind::Other => true,
        }
    }
}

fn tokens(mut rest: &str, starts_line: bool) -> impl Iterator<Item = Token<'_>> {
    let mut previous = if starts_line { '\n' } else { ' ' };
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let run = |belongs: fn(char) -> bool| rest.find(|it| !belongs(it)).unwrap_or(rest.len());
        let (length, kind) = match first {
            ' ' | '\t' if previous == '\n' => (run(is_blank), Kind::Indent),
            ' ' | '\t' => (run(is_blank), Kind::Blanks),
            _ if first.is_alphanumeric() => (run(char::is_alphanumeric), Kind::Other),
            _ if straight(first).is_some() => {
                let opens = previous.is_whitespace() || "([{<—".contains(previous);
                (first.len_utf8(), Kind::Quote { opens })
            }
            _ => (first.len_utf8(), Kind::Other),
        };
        let text;
        (text, rest) = rest.split_at(length);
        previous = first;
        Some(Token { text, kind })
    })
}

/// Straightens the quotes, and makes each run of blanks one space. Also returns, for each byte of
/// that and for its end, the offset in `text` that it comes from.
fn fold(text: &str) -> (String, Vec<u32>) {
    let mut folded = String::with_capacity(text.len());
    let mut offsets = Vec::with_capacity(text.len() + 1);
    for (offset, letter) in text.char_indices() {
        match letter {
            ' ' | '\t' if folded.ends_with(' ') => {}
            ' ' | '\t' => folded.push(' '),
            _ => folded.push(straight(letter).unwrap_or(letter)),
        }
        offsets.resize(folded.len(), offset as u32);
    }
    offsets.push(text.len() as u32);
    (folded, offsets)
}

/// Returns the straight form of a quote, or `None` for any other character.
fn straight(letter: char) -> Option<char> {
    match letter {
        '\'' | '‘' | '’' => Some('\''),
        '"' | '“' | '”' => Some('"'),
        _ => None,
    }
}

fn is_blank(letter: char) -> bool {
    matches!(letter, ' ' | '\t')
}

fn starts_line(text: &str, offset: usize) -> bool {
    offset == 0 || text[..offset].ends_with('\n')
}

fn columns(indent: &str, tab_width: usize) -> usize {
    let advance = |column: usize, blank| match blank {
        '\t' => (column + 1).next_multiple_of(tab_width),
        _ => column + 1,
    };
    indent.chars().fold(0, advance)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Document;

    /// Returns the edited file, or how many places match if that is not one.
    fn edit(file: &[u8], old: &str, new: &str) -> Result<Vec<u8>, usize> {
        let document = Document::decode(file.to_vec()).unwrap();
        match find(document.text(), old).as_slice() {
            [only] => Ok(document.spliced(&[only.splice(document.text(), old, new)]).unwrap()),
            other => Err(other.len()),
        }
    }

    #[test]
    fn new_text_follows_the_files_style() {
        for (file, old, new, edited) in [
            (
                "It’s “a”.\n",
                "It's \"a\".",
                "It's \"b\" or \"a\".\nDon't.",
                "It’s “b” or “a”.\nDon’t.\n",
            ),
            (
                "say(\"It’s\")\n",
                "say(\"It's\")",
                "say(\"It's me\", \"x\")",
                "say(\"It’s me\", \"x\")\n",
            ),
            (
                "# don’t\ny = 'b'\n",
                "# don't\n",
                "# don't\nx = 'a'\n",
                "# don’t\nx = 'a'\ny = 'b'\n",
            ),
            ("f('a')\n", "f(‘a’)", "f(‘a’, ‘b’)", "f('a', 'b')\n"),
            (
                "{\n\ta\n}\n",
                "    a\n",
                "    if b {\n        a\n    }\n",
                "{\n\tif b {\n\t\ta\n\t}\n}\n",
            ),
            ("{\r\n\ta\r\n}", "{\n  a", "{\n  a\n    b\n   c", "{\r\n\ta\r\n\t\tb\r\n\t c\r\n}"),
            ("if a:\n    b\n", "if a:\n\tb", "if a:\n\tb\n\tc", "if a:\n    b\n    c\n"),
            ("a\t1\nb\t2\n", "a    1\n", "a    1\nnew one    3\n", "a\t1\nnew one\t3\nb\t2\n"),
            ("all:\n\tcc  a.c\n", "all:\n    cc  a.c", "all:\n    cc  b.c", "all:\n\tcc  b.c\n"),
        ] {
            let result = edit(file.as_bytes(), old, new).map(|it| String::from_utf8(it).unwrap());
            assert_eq!(result.as_deref(), Ok(edited), "{old}");
        }
    }

    #[test]
    fn other_differences_and_several_places_are_no_match() {
        for (file, old, places) in [
            ("“a”\n“a”\n", "\"a\"", 2),
            ("’’’", "''", 2),
            ("if a:\n        b\n", "if a:\n    b", 0),
            ("\ta\n\t\tb\n", "    a\n    b", 0),
            ("a  b", "a b", 0),
            ("a\tb", "ab", 0),
            ("‘a’", "\"a\"", 0),
        ] {
            assert_eq!(edit(file.as_bytes(), old, "x"), Err(places), "{old}");
        }
    }

    #[test]
    fn property_bytes_outside_a_loose_match_never_change() {
        let pieces = ["a", " ", "\t", "\n", "\r\n", "’", "“", "'", "\"", "é", "    "];
        harness_fuzz::seeds(2000, |random| {
            let mut some = || -> String {
                (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect()
            };
            let (before, after, new) = (some(), some(), some().replace('\r', ""));
            let file = format!("{before}<“x”\n\ty>{after}");
            let edited = edit(file.as_bytes(), "<\"x\"\n    y>", &format!("[{new}]")).unwrap();
            let edited = String::from_utf8(edited).unwrap();
            let inside = edited.strip_prefix(&before).unwrap().strip_suffix(&after).unwrap();
            assert_eq!(fold(&inside.replace('\r', "")).0, fold(&format!("[{new}]")).0);
        });
    }
}
