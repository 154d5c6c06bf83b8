//! Splits code into tokens for syntax highlighting. The front end chooses the colours.

use std::collections::VecDeque;
use std::sync::LazyLock;

use serde::Serialize;
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

/// Highlighting stops after this many bytes of a block, or at a line over `MAX_LINE_BYTES`.
const MAX_BYTES: usize = 32 << 10;
const MAX_LINE_BYTES: usize = 400;
const CACHED_BLOCKS: usize = 32;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
static TOKENS: LazyLock<Vec<(Scope, Token)>> = LazyLock::new(|| {
    let tokens = [
        ("comment", Token::Comment),
        ("string", Token::String),
        ("constant", Token::Constant),
        ("keyword.operator", Token::Plain),
        ("keyword", Token::Keyword),
        ("storage", Token::Keyword),
        ("entity.name.function", Token::Function),
        ("support.function", Token::Function),
        ("support.macro", Token::Function),
        ("variable.function", Token::Function),
        ("entity", Token::Type),
        ("support", Token::Type),
        ("markup.inserted", Token::Added),
        ("markup.deleted", Token::Removed),
    ];
    tokens.into_iter().filter_map(|(name, token)| Some((Scope::new(name).ok()?, token))).collect()
});

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Token {
    Plain,
    Comment,
    String,
    Constant,
    Keyword,
    Function,
    Type,
    Added,
    Removed,
}

/// A syntax highlighter. It caches recent code blocks, so that only the new lines of a streaming
/// block are parsed.
#[derive(Debug, Default)]
pub struct Highlighter(VecDeque<Block>);

#[derive(Debug)]
struct Block {
    language: String,
    /// The complete lines that have been parsed.
    text: String,
    /// The tokens of `text`, each with its length in bytes.
    tokens: Vec<(Token, usize)>,
    state: ParseState,
    scopes: ScopeStack,
}

impl Highlighter {
    /// Splits `code` into tokens, whose texts concatenate to `code`. `info` is the code fence's
    /// info string, such as `rust,no_run`.
    pub fn pieces<'a>(&mut self, info: &str, mut code: &'a str) -> Vec<(Token, &'a str)> {
        let language = info.split([',', ' ']).next().unwrap_or_default();
        let Some(mut block) = self.take(language, code) else { return vec![(Token::Plain, code)] };
        for line in code[block.text.len()..].split_inclusive('\n') {
            if block.add(line).is_none() {
                break;
            }
        }
        let pieces = block.tokens.iter().map(|&(token, length)| {
            let piece;
            (piece, code) = code.split_at(length);
            (token, piece)
        });
        let mut pieces: Vec<_> = pieces.collect();
        pieces.extend((!code.is_empty()).then_some((Token::Plain, code)));
        self.0.push_front(block);
        self.0.truncate(CACHED_BLOCKS);
        pieces
    }

    fn take(&mut self, language: &str, code: &str) -> Option<Block> {
        if language.is_empty() {
            return None;
        }
        let is_start = |block: &Block| block.language == language && code.starts_with(&block.text);
        self.0.iter().position(is_start).and_then(|at| self.0.remove(at)).or_else(|| {
            let name = if matches!(language, "shell" | "console") { "sh" } else { language };
            Some(Block {
                state: ParseState::new(SYNTAXES.find_syntax_by_token(name)?),
                language: language.to_owned(),
                text: String::new(),
                tokens: Vec::new(),
                scopes: ScopeStack::new(),
            })
        })
    }
}

impl Block {
    fn add(&mut self, line: &str) -> Option<()> {
        if !line.ends_with('\n') || line.len() > MAX_LINE_BYTES || self.text.len() > MAX_BYTES {
            return None;
        }
        let steps = self.state.parse_line(line, &SYNTAXES).ok()?;
        let mut tokens = Vec::new();
        for (range, step) in ScopeRangeIterator::new(&steps, line) {
            self.scopes.apply(step).ok()?;
            tokens.extend((!range.is_empty()).then(|| (self.token(), range.len())));
        }
        for (token, length) in tokens {
            match self.tokens.last_mut() {
                Some((last, so_far)) if *last == token => *so_far += length,
                _ => self.tokens.push((token, length)),
            }
        }
        self.text += line;
        Some(())
    }

    /// Returns the token of the innermost scope that is listed in `TOKENS`.
    fn token(&self) -> Token {
        let meaning = |scope: &Scope| TOKENS.iter().find(|(known, _)| known.is_prefix_of(*scope));
        self.scopes.as_slice().iter().rev().find_map(meaning).map_or(Token::Plain, |it| it.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_that_streams_in_ends_as_one_that_came_whole() {
        let code = "a = 1 # é\nb = '''x\ny'''\n";
        let mut streaming = Highlighter::default();
        for (end, _) in code.char_indices() {
            let pieces = streaming.pieces("toml", &code[..end]);
            assert_eq!(pieces.iter().map(|it| it.1).collect::<String>(), &code[..end]);
        }
        let whole = Highlighter::default().pieces("toml", code);
        assert_eq!(streaming.pieces("toml", code), whole);
        assert!(
            whole.contains(&(Token::Constant, "1"))
                && whole.contains(&(Token::String, "'''x\ny'''")),
            "{whole:?}"
        );
        assert_eq!(streaming.pieces("no such", code), [(Token::Plain, code)]);
    }
}
