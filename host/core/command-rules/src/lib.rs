//! Decides which commands the user has allowed by their first words, such as `cargo test`.
//!
//! A script is covered only if it is a list of plain commands, each of which has an allowed prefix.
//! Anything that the shell would expand or redirect makes it a question again.
//!
//! Internal to `harness`: this API may change in any release.

use std::fmt;

use harness_base::shell_word;
use harness_jail::{Command, SHELL};

/// These run whatever their arguments say, so only the exact command is offered. A version at the end of
/// a program's name, as in `python3.11`, does not count.
const INTERPRETERS: [&str; 28] = [
    "awk", "bash", "bun", "command", "dash", "deno", "env", "eval", "exec", "find", "fish", "lua",
    "nice", "node", "nohup", "perl", "php", "pypy", "python", "ruby", "sed", "sh", "source",
    "sudo", "time", "timeout", "xargs", "zsh",
];
/// The word after one of these names what is run, and so belongs to the prefix.
const RUNS_NEXT_WORD: [&str; 4] = ["-m", "dlx", "exec", "run"];
/// The one redirection that writes no file.
const JOIN_OUTPUTS: &str = " 2>&1";

type Words = Vec<String>;

#[derive(Debug, PartialEq)]
enum Rule {
    StartsWith(Words),
    Exactly(Words),
}

#[derive(Debug, Default)]
pub struct AllowedPrefixes(Vec<Rule>);

/// The rules that would cover one command. They display as the choice that allows them.
#[derive(Debug)]
pub struct Offer(Vec<Rule>);

impl AllowedPrefixes {
    pub fn covers(&self, command: &Command) -> bool {
        parts_of(command).is_some_and(|parts| parts.iter().all(|words| self.allows(words)))
    }

    /// Returns `None` if no rule can cover the command.
    pub fn offer_for(&self, command: &Command) -> Option<Offer> {
        let mut rules = Vec::new();
        for rule in parts_of(command)?.iter().filter(|it| !self.allows(it)).map(|it| rule_for(it)) {
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        Some(Offer(rules))
    }

    pub fn extend(&mut self, offer: Option<Offer>) {
        self.0.extend(offer.into_iter().flat_map(|Offer(rules)| rules));
    }

    fn allows(&self, words: &[String]) -> bool {
        self.0.iter().any(|rule| match rule {
            Rule::StartsWith(prefix) => words.starts_with(prefix),
            Rule::Exactly(whole) => words == whole,
        })
    }
}

impl fmt::Display for Offer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |words: &Words| {
            format!("`{}`", words.iter().map(|it| shell_word(it)).collect::<Vec<_>>().join(" "))
        };
        let mut prefixes = Vec::new();
        let mut parts = Vec::new();
        for rule in &self.0 {
            match rule {
                Rule::StartsWith(prefix) => prefixes.push(quoted(prefix)),
                Rule::Exactly(whole) => parts.push(format!("exactly {}", quoted(whole))),
            }
        }
        if !prefixes.is_empty() {
            parts.push(format!("commands that start with {}", prefixes.join(" or ")));
        }
        formatter.write_str(&parts.join(", and "))
    }
}

/// Returns the script that a command line gives to the shell, if that is all that it does.
pub fn script_of(argv: &[String]) -> Option<&str> {
    match argv {
        [shell, option, script] if shell == SHELL && option == "-c" => Some(script),
        _ => None,
    }
}

/// Returns the rule for the program and its subcommand.
fn rule_for(words: &[String]) -> Rule {
    let is_subcommand = |word: &String| {
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|it| it.is_alphanumeric() || "-_:".contains(it))
    };
    let first = |count: usize| Rule::StartsWith(words[..count].to_vec());
    match words {
        [program, ..] if program.contains('=') => Rule::Exactly(words.to_vec()),
        [_, second, third, ..] if RUNS_NEXT_WORD.contains(&second.as_str()) => {
            match is_subcommand(third) && !is_interpreter(third) {
                true => first(3),
                false => Rule::Exactly(words.to_vec()),
            }
        }
        [program, ..] if is_interpreter(program) => Rule::Exactly(words.to_vec()),
        [_, second] if RUNS_NEXT_WORD.contains(&second.as_str()) => Rule::Exactly(words.to_vec()),
        [_, second, ..] if is_subcommand(second) => first(2),
        _ => first(1),
    }
}

fn is_interpreter(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name == "." || INTERPRETERS.contains(&name.trim_end_matches(|it| matches!(it, '0'..='9' | '.')))
}

/// Returns the words of each plain command in `command`, or `None` if it has anything else. An
/// environment variable such as `BASH_ENV` can run code, so a command with one is never plain.
fn parts_of(command: &Command) -> Option<Vec<Words>> {
    let parts = match script_of(&command.argv) {
        Some(script) => split(script)?,
        None => vec![command.argv.clone()],
    };
    let is_shell = |words: &Words| words.first().is_none_or(|it| it == SHELL);
    (command.env.is_empty() && !parts.is_empty() && !parts.iter().any(is_shell)).then_some(parts)
}

/// Splits a script at `;`, `&&`, `||`, `|` and line breaks, and each command into its words.
fn split(script: &str) -> Option<Vec<Words>> {
    let mut parts = vec![Words::new()];
    let mut word: Option<String> = None;
    let mut rest = script;
    while let Some(next) = rest.chars().next() {
        let ends_word = |after: &&str| after.is_empty() || after.starts_with([' ', ';', '|', '\n']);
        let separator = ["&&", "||", "|", ";", "\n"].iter().find_map(|it| rest.strip_prefix(it));
        if separator.is_some() || next == ' ' || next == '\t' {
            parts.last_mut()?.extend(word.take());
            parts.extend(separator.map(|_| Words::new()));
            rest = separator
                .or(rest.strip_prefix(JOIN_OUTPUTS).filter(ends_word))
                .unwrap_or(&rest[1..]);
        } else if next == '\'' || next == '"' {
            let (quoted, after) = rest[1..].split_once(next)?;
            if next == '"' && quoted.contains(['$', '`', '\\', '!']) {
                return None;
            }
            word.get_or_insert_default().push_str(quoted);
            rest = after;
        } else if next.is_alphanumeric() || "_-./@:+,=%*?~^".contains(next) {
            word.get_or_insert_default().push(next);
            rest = &rest[next.len_utf8()..];
        } else {
            return None;
        }
    }
    parts.last_mut()?.extend(word);
    parts.retain(|words| !words.is_empty());
    Some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn script(text: &str) -> Command {
        Command { argv: [SHELL, "-c", text].map(String::from).into(), ..Command::default() }
    }

    #[test]
    fn the_offer_is_the_program_and_its_subcommand() {
        for (text, offered) in [
            ("cargo test --lib parse", "`cargo test`"),
            ("pytest -x tests/a.py 2>&1 | tail -5", "`pytest` or `tail`"),
            ("npm run build -- --watch", "`npm run build`"),
            ("python3 -m pytest -q", "`python3 -m pytest`"),
        ] {
            let offer = AllowedPrefixes::default().offer_for(&script(text)).unwrap();
            assert_eq!(offer.to_string(), format!("commands that start with {offered}"));
        }
    }

    #[test]
    fn a_program_that_runs_its_arguments_is_allowed_only_with_the_same_ones() {
        for text in
            ["uv run python -c 'print(1)'", "/bin/sh test.sh", "python3.11 a.py", "find . -name a"]
        {
            let mut allowed = AllowedPrefixes::default();
            let offer = allowed.offer_for(&script(text)).unwrap();
            assert_eq!(offer.to_string(), format!("exactly `{text}`"));
            allowed.extend(Some(offer));
            assert!(allowed.covers(&script(text)), "{text}");
            assert!(!allowed.covers(&script(&format!("{text} -delete"))), "{text}");
        }
    }

    #[test]
    fn a_prefix_covers_nothing_that_is_chained_substituted_or_redirected() {
        let mut allowed = AllowedPrefixes::default();
        allowed.extend(allowed.offer_for(&script("cargo test")));
        for text in
            ["cargo test", "cargo  test -p 'a; b' 2>&1", "cargo test a && cargo \"test\" b\n"]
        {
            assert!(allowed.covers(&script(text)), "{text}");
        }
        for text in [
            "",
            "cargo",
            "cargo tests",
            "cargo test; rm a",
            "cargo test\nrm a",
            "cargo test && rm a",
            "cargo test || rm a",
            "cargo test | sh",
            "cargo test & rm a",
            "cargo test $(rm a)",
            "cargo test \"$(rm a)\"",
            "cargo test `rm a`",
            "cargo test <(rm a)",
            "cargo test > a",
            "cargo test 2>&1a",
            "cargo test 2>&1 > a",
            "cargo test \\' ; rm a ; \\'",
            "cargo test \"\\\"\" ; rm a ; \"\\\"\"",
            "cargo test #'\nrm a #'",
            "cargo test $'\\'' ; rm a ; echo ''",
            "BASH_ENV=a cargo test",
        ] {
            assert!(!allowed.covers(&script(text)), "{text}");
        }
        let env = vec![("BASH_ENV".to_owned(), "a".to_owned())];
        assert!(!allowed.covers(&Command { env, ..script("cargo test") }));
    }
}
