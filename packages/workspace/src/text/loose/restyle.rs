//! Writes the replacement of a loose match as the file would have it. The differences between the
//! model's old text and the file's are all that is known of that style.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use super::tokens::{Kind, Token, columns, is_blank, straight};

/// One line of the model's old text, and the same line as the file has it.
type LinePair<'a> = (&'a [Token<'a>], &'a [Token<'a>]);

pub struct Style<'a> {
    pub old: &'a [Token<'a>],
    /// The file's counterpart of each token of `old`.
    pub found: &'a [Token<'a>],
    pub tab_width: usize,
    pub is_prose: bool,
}

impl<'a> Style<'a> {
    /// Returns `None` if the quotes or the indentation of `new` could be meant in two ways.
    pub fn restyle(&self, new: &[Token<'_>]) -> Option<String> {
        if !self.has_clear_indents(new) {
            return None;
        }
        let old_lines: Vec<LinePair<'_>> = lines(self.old).zip(lines(self.found)).collect();
        let blanks = self.blanks();
        let mut restyled = String::new();
        // Lines that are kept whole come in their old order, which tells equal ones apart.
        let mut next = 0;
        for line in lines(new) {
            let likeness = |(at, (old, _)): &(usize, &LinePair<'_>)| {
                (common_start(old, line) + common_end(old, line), *at >= next, Reverse(*at))
            };
            let (at, most_alike) = old_lines.iter().enumerate().max_by_key(likeness)?;
            if most_alike.0 == line {
                next = at + 1;
            }
            // One space stands for a tab only in a line with as many columns.
            let blanks_in =
                |line: &[Token<'_>]| line.iter().filter(|it| it.kind == Kind::Blanks).count();
            let maps = |blank: &&str| *blank != " " || blanks_in(line) == blanks_in(most_alike.0);
            for (token, kept) in line.iter().zip(self.kept_tokens(line, *most_alike)?) {
                match (kept, token.kind) {
                    (Some(kept), _) => restyled += kept,
                    (None, Kind::Indent) => restyled += &self.indent(token.text),
                    (None, Kind::Blanks) => {
                        restyled += blanks
                            .get(token.text)
                            .filter(|_| maps(&token.text))
                            .unwrap_or(&token.text);
                    }
                    (None, Kind::Quote { opens }) => restyled += self.new_quote(token.text, opens),
                    (None, Kind::Other) => restyled += token.text,
                }
            }
        }
        Some(restyled)
    }

    /// Returns the file's own text for each token that a new line keeps of an old one.
    ///
    /// In code, a straight quote may be syntax. So the file's quotes are kept only where the line
    /// starts as it did, or has the same quotes after the same punctuation. If the line has a
    /// quote that may or may not be one of them, this returns `None`.
    fn kept_tokens(
        &self,
        new: &[Token<'_>],
        (old, found): LinePair<'a>,
    ) -> Option<Vec<Option<&'a str>>> {
        let start = common_start(old, new);
        let mut kept: Vec<_> =
            (0..new.len()).map(|at| (at < start).then(|| found[at].text)).collect();
        let quotes_in = |line: &[Token<'_>]| -> Vec<usize> {
            (start..line.len()).filter(|&at| line[at].is_quote()).collect()
        };
        let (old_quotes, new_quotes) = (quotes_in(old), quotes_in(new));
        let pairs = || old_quotes.iter().copied().zip(new_quotes.iter().copied());
        let differs = |was: usize| old[was].is_quote() && old[was] != found[was];
        let has_same_lead =
            |(was, is)| punctuation(&old[start..was]).eq(punctuation(&new[start..is]));
        let has_same_quotes = old_quotes.len() == new_quotes.len()
            && pairs().all(|(was, is)| old[was] == new[is])
            && ((0..start).any(differs)
                || pairs().find(|&(was, _)| differs(was)).is_none_or(has_same_lead));
        if has_same_quotes {
            pairs().for_each(|(was, is)| kept[is] = Some(found[was].text));
            return Some(kept);
        }
        let may_be_kept = |&was: &usize| {
            differs(was) && new_quotes.iter().any(|&is| new[is].text == old[was].text)
        };
        let is_rewording = start > 0 || common_end(old, new) > 0;
        (self.is_prose || !is_rewording || !old_quotes.iter().any(may_be_kept)).then_some(kept)
    }

    /// In prose, curls a straight quote if the file has curly ones for all of its kind in the match.
    fn new_quote<'new>(&self, quote: &'new str, opens: bool) -> &'new str {
        let mut of_its_kind = self.pairs().filter(|(old, _)| old.text == quote).peekable();
        let is_curly = |text: &str| text.chars().any(|it| straight(it) != Some(it));
        let should_curl = self.is_prose
            && of_its_kind.peek().is_some()
            && of_its_kind.all(|(_, found)| is_curly(found.text));
        match (should_curl, quote, opens) {
            (true, "\"", true) => "“",
            (true, "\"", false) => "”",
            (true, "'", true) => "‘",
            (true, "'", false) => "’",
            _ => quote,
        }
    }

    fn indent(&self, indent: &str) -> String {
        let columns = columns(indent, self.tab_width);
        match self.different_indent() {
            Some(found) if found.contains('\t') => {
                "\t".repeat(columns / self.tab_width) + &" ".repeat(columns % self.tab_width)
            }
            Some(_) => " ".repeat(columns),
            None => indent.to_owned(),
        }
    }

    /// Whether the steps by which the model indents agree with the width of a tab. If not, it has
    /// miscounted the file's tabs, and a new depth cannot be translated.
    fn has_clear_indents(&self, new: &[Token<'_>]) -> bool {
        let depths = |tokens: &[Token<'_>]| -> BTreeSet<_> {
            let indents = tokens.iter().filter(|it| it.kind == Kind::Indent);
            indents.map(|it| columns(it.text, self.tab_width)).collect()
        };
        let (old, new) = (depths(self.old), depths(new));
        let all: Vec<_> = old.union(&new).collect();
        let step = all.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or_default();
        // A step of one space aligns a comment, and one of two tabs continues a line.
        let is_usual = step == 1 || step == self.tab_width || (step == 8 && self.tab_width == 4);
        is_usual || new.is_subset(&old) || self.different_indent().is_none()
    }

    /// Returns the file's first indentation that the model wrote otherwise.
    fn different_indent(&self) -> Option<&str> {
        let differs = |(old, found): &(&Token<'_>, _)| old.kind == Kind::Indent && old != found;
        self.pairs().find(differs).map(|(_, found)| found.text)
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

    fn pairs(&self) -> impl Iterator<Item = (&'a Token<'a>, &'a Token<'a>)> {
        self.old.iter().zip(self.found)
    }
}

fn lines<'a>(tokens: &'a [Token<'a>]) -> impl Iterator<Item = &'a [Token<'a>]> {
    tokens.split_inclusive(|token| token.text == "\n")
}

/// Counts the tokens at the start that are the same, unless that is only the indentation.
fn common_start(old: &[Token<'_>], new: &[Token<'_>]) -> usize {
    let same = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    if same == 1 && old[0].kind == Kind::Indent { 0 } else { same }
}

/// Counts the tokens at the end that are the same, not counting the line break.
fn common_end(old: &[Token<'_>], new: &[Token<'_>]) -> usize {
    let is_break = |token: &&Token<'_>| token.text == "\n";
    let pairs = old.iter().rev().skip_while(is_break).zip(new.iter().rev().skip_while(is_break));
    pairs.take_while(|(old, new)| old == new).count()
}

fn punctuation<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    let is_punctuation =
        |text: &&str| !text.starts_with(|it: char| it.is_alphanumeric() || is_blank(it));
    tokens.iter().map(|token| token.text).filter(is_punctuation)
}
