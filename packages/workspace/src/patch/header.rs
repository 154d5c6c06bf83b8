//! File names as diffs write them.

const NO_FILE: [&str; 4] = ["/dev/null", "dev/null", "a/dev/null", "b/dev/null"];

/// The names after `---` and `+++`. `None` stands for no file.
pub fn names(old: &str, new: &str) -> (Option<String>, Option<String>) {
    let [old, new] =
        [old, new].map(|field| Some(name(field)).filter(|name| !NO_FILE.contains(&name.as_str())));
    let has_prefix =
        |name: &Option<String>, prefix| name.as_ref().is_none_or(|name| name.starts_with(prefix));
    if has_prefix(&old, "a/") && has_prefix(&new, "b/") {
        return (old.map(|name| name[2..].to_owned()), new.map(|name| name[2..].to_owned()));
    }
    (old, new)
}

/// Whether the `---` and `+++` lines clearly name two paths. Sloppier pairs, such as a file and its
/// backup or a name with a remark after it, are taken to mean one file.
pub fn is_move(old_line: &str, new_line: &str) -> bool {
    let (Some(old), Some(new)) = (old_line.strip_prefix("--- a/"), new_line.strip_prefix("+++ b/"))
    else {
        return false;
    };
    let first_word = |field: &'_ str| {
        field.split_whitespace().next().map(|word| word.trim_end_matches(".orig").to_owned())
    };
    first_word(old) != first_word(new)
}

/// The file in `diff --git a/NAME b/NAME`. Names may hold spaces, so this works only where both are
/// the same; where they differ, other lines give them.
pub fn git_name(both: &str) -> Option<String> {
    let (old, new) = both.split_at_checked(both.len() / 2)?;
    let (old, new) = names(old, new.strip_prefix(' ')?);
    old.filter(|old| Some(old) == new.as_ref())
}

/// One name, without git's quoting, or the date that follows it after a tab.
pub fn name(field: &str) -> String {
    let field = field.split('\t').next().unwrap_or_default().trim();
    let Some(quoted) = field.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return field.to_owned();
    };
    let (mut bytes, mut rest) = (Vec::new(), quoted.as_bytes());
    loop {
        let (byte, after) = match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'), after)
            }
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        rest = after;
    }
}
