//! Finds text that a model copied inexactly, with straight quotes for curly ones or spaces for
//! tabs, or the other way round. Its replacement is then written in the file's own style.

mod restyle;
mod tokens;

use std::ops::Range;

use self::restyle::Style;
use self::tokens::{is_blank, straight, tokens};
use super::Splice;

/// A tab may have been copied as this many spaces, the most usual first.
const TAB_WIDTHS: [usize; 4] = [4, 8, 2, 3];
/// In these files a quote is punctuation, and not syntax.
const PROSE_EXTENSIONS: [&str; 5] = [".md", ".markdown", ".txt", ".rst", ".adoc"];

/// A place in `text` that differs from `old` only in quotes and tabs.
#[derive(Debug)]
pub struct LooseMatch<'a> {
    pub range: Range<usize>,
    text: &'a str,
    old: &'a str,
    tab_width: usize,
}

/// Returns the places where `old` stands loosely, in order.
pub fn find<'a>(text: &'a str, old: &'a str) -> impl Iterator<Item = LooseMatch<'a>> {
    let (folded, offsets) = fold(text);
    let (wanted, _) = fold(old);
    let length = wanted.len();
    let next = move |from: usize| {
        Some(from + memchr::memmem::find(folded.as_bytes().get(from..)?, wanted.as_bytes())?)
    };
    std::iter::successors(next(0), move |start| next(start + 1)).filter_map(move |start| {
        let range = offsets[start] as usize..offsets[start + length] as usize;
        let starts_line = starts_line(text, range.start);
        let pairs = || tokens(old, starts_line).zip(tokens(&text[range.clone()], starts_line));
        let fits = |width: &usize| pairs().all(|(old, found)| old.fits(&found, *width));
        let tab_width = TAB_WIDTHS.into_iter().find(fits)?;
        Some(LooseMatch { range, text, old, tab_width })
    })
}

impl LooseMatch<'_> {
    /// Names what differs, for the model.
    pub fn differences(&self) -> &'static str {
        let quotes = |text: &str| text.matches(|it| straight(it).is_some()).collect::<String>();
        let blanks = |text: &str| text.matches(is_blank).collect::<String>();
        let found = &self.text[self.range.clone()];
        match (quotes(self.old) != quotes(found), blanks(self.old) != blanks(found)) {
            (true, true) => "quotes and tabs",
            (true, false) => "quotes",
            (false, _) => "tabs",
        }
    }

    /// Returns the change to `new` at this place, in the style of the file at `path`. Returns `None`
    /// if it is unclear how the file would write that.
    pub fn splice(&self, new: &str, path: &str) -> Option<Splice> {
        let starts_line = starts_line(self.text, self.range.start);
        let found = &self.text[self.range.clone()];
        // Backticks enclose code within prose.
        let is_in_fence = self.text[..self.range.start].matches("```").count() % 2 == 1;
        let is_prose = PROSE_EXTENSIONS.iter().any(|it| path.ends_with(it))
            && !(path.ends_with("CMakeLists.txt") || is_in_fence || new.contains('`'));
        let [old, found, new] =
            [self.old, found, new].map(|it| Vec::from_iter(tokens(it, starts_line)));
        let style = Style { old: &old, found: &found, tab_width: self.tab_width, is_prose };
        Some(Splice { range: self.range.clone(), new: style.restyle(&new)? })
    }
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

fn starts_line(text: &str, offset: usize) -> bool {
    offset == 0 || text[..offset].ends_with('\n')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Document;

    /// Returns the edited file, or how many places match if it is not edited.
    fn edit(path: &str, file: &str, old: &str, new: &str) -> Result<String, usize> {
        let document = Document::decode(file.into()).unwrap();
        let matches: Vec<_> = find(document.text(), old).collect();
        let [only] = matches.as_slice() else { return Err(matches.len()) };
        let splice = only.splice(new, path).ok_or(1_usize)?;
        Ok(String::from_utf8(document.spliced(&[splice]).unwrap()).unwrap())
    }

    #[test]
    fn new_quotes_are_curled_in_prose() {
        for (file, old, new, edited) in [
            (
                "It’s “a”.\n",
                "It's \"a\".",
                "It's \"b\" or \"a\".\nDon't.",
                "It’s “b” or “a”.\nDon’t.\n",
            ),
            ("```\n# don’t\n", "# don't\n", "# don't\nd['k']\n", "```\n# don’t\nd['k']\n"),
            ("Don’t.\n", "Don't.", "Don't run `f('a')`.", "Don’t run `f('a')`.\n"),
            ("It’s \"a\".\n", "It's \"a\".", "It's \"a\", \"b\".", "It’s \"a\", \"b\".\n"),
        ] {
            assert_eq!(edit("a.md", file, old, new).as_deref(), Ok(edited), "{old}");
        }
    }

    #[test]
    fn code_keeps_its_own_quotes_and_gets_no_new_curly_one() {
        for (file, old, new, edited) in [
            ("say(“hi”)", "say(\"hi\")", "shout(\"ho\", 2)", "shout(“ho”, 2)"),
            ("a = 1  # don’t", "a = 1  # don't", "a = 2  # don't", "a = 2  # don’t"),
            ("m = \"It’s\";", "m = \"It's\";", "m = \"It's\" + t('k');", "m = \"It’s\" + t('k');"),
            ("# don’t\nx = 1", "# don't\nx = 1", "# don't\nx = d['k']", "# don’t\nx = d['k']"),
            ("#’\na\n#'\nb", "#'\na\n#'\nb", "1\n2\n#'\na\n#'\nc", "1\n2\n#’\na\n#'\nc"),
            ("# “a”\nx = 1", "# \"a\"\nx = 1", "x = 2", "x = 2"),
            ("# it's\ny = 'a'", "# it’s\ny = 'a'", "# it’s\ny = 'don’t'", "# it's\ny = 'don’t'"),
        ] {
            assert_eq!(edit("a.py", file, old, new).as_deref(), Ok(edited), "{old}");
        }
    }

    #[test]
    fn new_lines_are_indented_like_the_files() {
        for (file, old, new, edited) in [
            (
                "{\n\ta\n}\n",
                "    a\n",
                "    if b {\n        a\n    }\n",
                "{\n\tif b {\n\t\ta\n\t}\n}\n",
            ),
            ("{\r\n\ta\r\n}", "{\n  a", "{\n  a\n    b\n   c", "{\r\n\ta\r\n\t\tb\r\n\t c\r\n}"),
            ("if a:\n    b\n", "if a:\n\tb", "if a:\n\tb\n\tc", "if a:\n    b\n    c\n"),
            ("a\t1\nb\t2\n", "a    1\n", "a    1\nnew one    3\n", "a\t1\nnew one\t3\nb\t2\n"),
            ("a\t1\n", "a 1\n", "a two words\nb 2\n", "a\ttwo words\nb\t2\n"),
            ("all:\n\tcc  a.c\n", "all:\n    cc  a.c", "all:\n    cc  b.c", "all:\n\tcc  b.c\n"),
        ] {
            assert_eq!(edit("a", file, old, new).as_deref(), Ok(edited), "{old}");
        }
    }

    #[test]
    fn what_is_unclear_is_not_edited() {
        for (file, old, new, places) in [
            ("“a”\n“a”\n", "\"a\"", "x", 2),
            ("’’’", "''", "x", 2),
            ("if a:\n        b\n", "if a:\n    b", "x", 0),
            ("\ta\n\t\tb\n", "    a\n    b", "x", 0),
            ("a  b", "a b", "x", 0),
            ("‘a’", "\"a\"", "x", 0),
            ("m = 1  # the “fast” one", "m = 1  # the \"fast\" one", "m = \"fast\"", 1),
            ("\tf(\"a\") # “b”", "    f(\"a\") # \"b\"", "    f(\"a\", \"b\")", 1),
            ("m = None  # m = “b”", "m = None  # m = \"b\"", "m = \"b\"", 1),
            ("s = 'it’s'", "s = 'it's'", "s = 'it is' + f('x')", 1),
            ("if a:\n\tx()", "        x()", "        x()\n    y()", 1),
            ("\t\tx()", "    x()", "    if b {\n        x()\n    }", 1),
        ] {
            assert_eq!(edit("a.py", file, old, new), Err(places), "{old}");
        }
    }

    #[test]
    fn property_bytes_outside_a_loose_match_never_change() {
        let pieces = ["a", " ", "\t", "\n", "\r\n", "’", "“", "'", "\"", "é", "    "];
        let edits = std::cell::Cell::new(0);
        harness_fuzz::seeds(2000, |random| {
            let mut some = || -> String {
                (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect()
            };
            let (before, after, new) = (some(), some(), format!("[{}]", some().replace('\r', "")));
            let file = format!("{before}<“x”\n\ty>{after}");
            if let Ok(edited) = edit("a.md", &file, "<\"x\"\n    y>", &new) {
                let inside = edited.strip_prefix(&before).unwrap().strip_suffix(&after).unwrap();
                assert_eq!(fold(&inside.replace('\r', "")).0, fold(&new).0);
                edits.set(edits.get() + 1);
            }
        });
        assert!(edits.get() > 1000);
    }
}
