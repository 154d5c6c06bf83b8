//! Finds where a message mentions a file as `@path`, also in languages that put no space around it.

const MAX_PATH_BYTES: usize = 4096;
const MAX_NAME_BYTES: usize = 255;
/// The most places at which a path is tried to end within one word.
const MAX_ENDS: usize = 8;

/// The paths that one `@` may mean, longest first. There is at least one.
pub(super) struct Mention<'a>(Vec<&'a str>);

/// Whether an `@` that follows `before` starts a mention, unlike the one in an email address.
pub fn starts_mention(before: &str) -> bool {
    before.chars().next_back().is_none_or(|it| {
        it.is_whitespace() || "([,;:".contains(it) || is_unspaced(it) || is_other_punctuation(it)
    })
}

pub(super) fn all_in(text: &str) -> impl Iterator<Item = Mention<'_>> {
    text.match_indices('@').filter(|(at, _)| starts_mention(&text[..*at])).map(|(at, _)| {
        let rest = &text[at + 1..text.floor_char_boundary(at + MAX_PATH_BYTES)];
        match rest.strip_prefix('"').and_then(|it| it.lines().next()?.split_once('"')) {
            Some((quoted, _)) => Mention(vec![quoted]),
            None => Mention::of_word(rest.split(char::is_whitespace).next().unwrap_or_default()),
        }
    })
}

impl<'a> Mention<'a> {
    /// A path may end before punctuation, or where a script with no spaces begins.
    fn of_word(word: &'a str) -> Self {
        let pairs = word.chars().zip(word.char_indices().skip(1));
        let ends = pairs.filter_map(|(last, (at, next))| {
            let begins_script = is_unspaced(next) && !is_unspaced(last);
            (begins_script || is_other_punctuation(next) || next == '@').then_some(at)
        });
        let mut paths = Vec::new();
        for path in ends.take(MAX_ENDS).chain([word.len()]).map(|end| &word[..end]) {
            let bare = path.trim_end_matches(|it| ".,;:!?)]}'\"`".contains(it));
            let fits = |path: &&str| path.split('/').all(|name| name.len() <= MAX_NAME_BYTES);
            paths.extend([bare, path].into_iter().filter(fits));
        }
        // If `src/文档.md` is missing, the user did not mean `src/`.
        let first_file = paths.iter().position(|path| has_extension(path));
        if let Some(file) = first_file.map(|at| paths[at]) {
            let ends_clause = |path: &str| file[path.len()..].starts_with(is_other_punctuation);
            paths.retain(|path| path.len() >= file.len() || ends_clause(path));
        }
        paths.dedup();
        paths.reverse();
        Self(if paths.is_empty() { vec![word] } else { paths })
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().copied().filter(|path| !path.is_empty())
    }

    /// Returns the path that the user most likely meant, to name in a notice.
    pub(super) fn likeliest(&self) -> &'a str {
        let file = self.paths().filter(|path| has_extension(path)).last();
        file.or_else(|| self.0.last().copied()).unwrap_or_default()
    }

    /// Whether it looks like a path, rather than a decorator or a username.
    pub(super) fn looks_like_path(&self) -> bool {
        self.likeliest().contains('/') || has_extension(self.likeliest())
    }
}

fn has_extension(word: &str) -> bool {
    word.rsplit_once('.').is_some_and(|(_, it)| {
        (1..=4).contains(&it.len()) && it.bytes().all(|it| it.is_ascii_alphanumeric())
    })
}

/// Whether the character is of a script in which a word can touch a path: Thai, Lao, Tibetan,
/// Burmese, Khmer, Chinese, Japanese or Korean.
fn is_unspaced(character: char) -> bool {
    matches!(
        character,
        '\u{0E00}'..='\u{109F}'
            | '\u{1780}'..='\u{17FF}'
            | '\u{3040}'..='\u{9FFF}'
            | '\u{AC00}'..='\u{D7AF}'
            | '\u{F900}'..='\u{FAFF}'
            | '\u{FF66}'..='\u{FF9F}'
            | '\u{20000}'..='\u{3FFFF}'
    )
}

/// Whether the character is punctuation from outside ASCII, such as `。`, `，`, `”` or `»`.
fn is_other_punctuation(character: char) -> bool {
    let is_in_block = matches!(
        character,
        '\u{A1}'..='\u{BF}'
            | '،'
            | '؟'
            | '।'
            | '\u{2010}'..='\u{205E}'
            | '\u{3001}'..='\u{303F}'
            | '\u{FF01}'..='\u{FF65}'
    );
    is_in_block && !character.is_alphanumeric()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_found_whatever_touches_it() {
        let files = ["main.py", "b.py", "src", "src/", "文档.md", "第1章（上）.md", "Makefile"];
        let long = format!("@main.py{}", "很长".repeat(100));
        for (text, expected) in [
            ("请看 @main.py。", &["main.py"][..]),
            ("请看@main.py", &["main.py"]),
            ("@main.py和@b.py有什么不同？", &["main.py", "b.py"]),
            ("（@main.py）、「@文档.md」", &["main.py", "文档.md"]),
            ("读@第1章（上）.md的开头", &["第1章（上）.md"]),
            ("@main.py를 보세요, ดู@b.pyหน่อย", &["main.py", "b.py"]),
            ("@src/里有什么", &["src/"]),
            ("@Makefile，还有b.py", &["Makefile"]),
            ("«@main.py» and @main.py,@b.py.", &["main.py", "main.py", "b.py"]),
            (&long, &["main.py"]),
            ("@src/没有.md呢", &["missing src/没有.md"]),
            ("看@gone.py。", &["missing gone.py"]),
            ("josé@main.py, me@b.py, @property和@张三。 @", &[]),
        ] {
            let outcome = |it: Mention<'_>| match it.paths().find(|path| files.contains(path)) {
                Some(path) => Some(path.to_owned()),
                None => it.looks_like_path().then(|| format!("missing {}", it.likeliest())),
            };
            assert_eq!(Vec::from_iter(all_in(text).filter_map(outcome)), expected, "{text}");
        }
    }

    #[test]
    fn fuzz_each_path_follows_an_at_sign() {
        harness_fuzz::fuzz(2000, &["看@a.py。@\"b c\" (@src/文.md的),@x,y@z"], |text| {
            for path in all_in(text).flat_map(|it| it.0) {
                assert!(text.contains(&format!("@{path}")) || text.contains(&format!("@\"{path}")));
            }
        });
    }
}
