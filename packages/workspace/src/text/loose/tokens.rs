//! Splits text into the pieces that a loose match compares.

/// A word, a run of blanks, or any other character.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Token<'a> {
    pub text: &'a str,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The blanks at the start of a line.
    Indent,
    Blanks,
    Quote {
        opens: bool,
    },
    Other,
}

impl Token<'_> {
    pub fn is_quote(&self) -> bool {
        matches!(self.kind, Kind::Quote { .. })
    }

    /// Whether the file's token can be what this one was copied from. Indentation must have the
    /// same depth, because it can carry meaning.
    pub fn fits(&self, found: &Self, tab_width: usize) -> bool {
        match self.kind {
            Kind::Indent => columns(self.text, tab_width) == columns(found.text, tab_width),
            Kind::Blanks => self == found || self.text.contains('\t') != found.text.contains('\t'),
            Kind::Quote { .. } | Kind::Other => true,
        }
    }
}

pub fn tokens(mut rest: &str, starts_line: bool) -> impl Iterator<Item = Token<'_>> {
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

/// Returns the straight form of a quote, or `None` for any other character.
pub fn straight(letter: char) -> Option<char> {
    match letter {
        '\'' | '‘' | '’' => Some('\''),
        '"' | '“' | '”' => Some('"'),
        _ => None,
    }
}

pub fn is_blank(letter: char) -> bool {
    matches!(letter, ' ' | '\t')
}

pub fn columns(indent: &str, tab_width: usize) -> usize {
    let advance = |column: usize, blank| match blank {
        '\t' => (column + 1).next_multiple_of(tab_width),
        _ => column + 1,
    };
    indent.chars().fold(0, advance)
}
