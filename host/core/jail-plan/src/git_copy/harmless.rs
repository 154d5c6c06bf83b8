//! The allowlist of git settings that reach the real config with no question. None of them can run
//! code, name a file or a new place to fetch from or push to, or make git reject its config.

use std::collections::{BTreeMap, BTreeSet};

use super::change::{Entries, GitConfigChange, split_key};

const BOOLEANS: [&str; 8] = ["true", "false", "yes", "no", "on", "off", "1", "0"];

/// Tells the harmless changes among those that commands made to one config.
pub(super) struct Harmless<'a> {
    /// The real config, with the changes that the user has allowed.
    real: &'a Entries,
    /// The branches whose settings were removed whole, or moved whole to a branch that had none.
    moved_branches: BTreeSet<&'a str>,
}

impl<'a> Harmless<'a> {
    pub(super) fn new(real: &'a Entries, copy: &'a Entries) -> Self {
        let (before, after) = (branches(real), branches(copy));
        let removed: BTreeMap<_, _> =
            before.iter().filter(|(branch, _)| !after.contains_key(*branch)).collect();
        let removed_settings: BTreeSet<_> = removed.values().copied().collect();
        let renamed = after.iter().filter(|(branch, settings)| {
            !before.contains_key(*branch) && removed_settings.contains(settings)
        });
        let moved = removed.into_iter().chain(renamed);
        Self { real, moved_branches: moved.map(|(branch, _)| *branch).collect() }
    }

    pub(super) fn includes(&self, GitConfigChange { key, values, .. }: &GitConfigChange) -> bool {
        // Each closure gets the new values, so removing a key on the list is harmless too.
        let all = |is_valid: &dyn Fn(&str) -> bool| values.iter().all(|value| is_valid(value));
        let one_of = |words: &[&str]| all(&|value| words.contains(&value));
        let boolean_or = |words: &[&str]| one_of(&[&BOOLEANS, words].concat());
        match split_key(key) {
            ("branch", Some(branch), _) if self.moved_branches.contains(branch) => true,
            ("branch", Some(_), "remote") => all(&|name| name == "." || self.has_remote(name)),
            ("branch", Some(_), "merge") => {
                all(&|name| name.strip_prefix("refs/").is_some_and(is_ref_name))
            }
            ("branch", Some(_), "rebase") | ("pull", None, "rebase") => boolean_or(&["merges"]),
            ("branch", Some(_), "description") => all(&|text| text.lines().all(is_plain_text)),
            ("remote", Some(remote), "fetch") => {
                self.has_remote(remote)
                    && !values.is_empty()
                    && all(&|refspec| is_tracking_refspec(refspec, remote))
            }
            ("user", None, "name" | "email") => all(&is_plain_text),
            ("init", None, "defaultbranch") => all(&is_ref_name),
            ("core", None, "autocrlf") => boolean_or(&["input"]),
            ("core", None, "eol") => one_of(&["lf", "crlf", "native"]),
            ("pull" | "merge", None, "ff") => boolean_or(&["only"]),
            ("push", None, "default") => one_of(&["nothing", "current", "upstream", "simple"]),
            ("merge", None, "conflictstyle") => one_of(&["merge", "diff3", "zdiff3"]),
            ("diff", None, "algorithm") => one_of(&["myers", "minimal", "patience", "histogram"]),
            ("color", None, "ui") => boolean_or(&["auto", "always", "never"]),
            ("lfs", None, "repositoryformatversion") => one_of(&["0"]),
            ("advice", None, _)
            | ("core", None, "filemode" | "quotepath")
            | ("fetch", None, "prune")
            | ("push", None, "autosetupremote")
            | ("rebase", None, "autosquash" | "autostash")
            | ("rerere", None, "enabled") => one_of(&BOOLEANS),
            _ => false,
        }
    }

    fn has_remote(&self, name: &str) -> bool {
        self.real.contains_key(&format!("remote.{name}.url"))
    }
}

/// Returns the settings of each branch, by their names.
fn branches(entries: &Entries) -> BTreeMap<&str, BTreeMap<&str, &[String]>> {
    let mut branches = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (key, values) in entries {
        if let ("branch", Some(branch), name) = split_key(key) {
            branches.entry(branch).or_default().insert(name, values.as_slice());
        }
    }
    branches
}

/// Whether a refspec only fetches branches to their usual remote-tracking names.
fn is_tracking_refspec(refspec: &str, remote: &str) -> bool {
    let (source, destination) = refspec.split_once(':').unwrap_or_default();
    let branch = source.strip_prefix('+').unwrap_or(source).strip_prefix("refs/heads/");
    branch.is_some_and(|branch| {
        (branch == "*" || is_ref_name(branch))
            && destination == format!("refs/remotes/{remote}/{branch}")
    })
}

fn is_ref_name(name: &str) -> bool {
    let is_part =
        |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    name.split('/').all(is_part)
        && name.chars().all(|letter| letter.is_alphanumeric() || "/._-+#@=,".contains(letter))
        && !(name.starts_with('-') || name.ends_with('.') || name.contains(".."))
}

fn is_plain_text(text: &str) -> bool {
    !text.contains(char::is_control)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    const REAL: &str =
        "remote.origin.url=../up branch.old.remote=../fork branch.old.pushremote=none";

    /// Returns the keys that are withheld when [`REAL`] becomes `copy`.
    fn withheld(copy: &str) -> Vec<String> {
        let parse = |text: &str| -> Entries {
            let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.map(|(key, value)| (key.to_owned(), vec![value.to_owned()])).collect()
        };
        let (real, copy) = (parse(REAL), parse(copy));
        let harmless = Harmless::new(&real, &copy);
        let changes = GitConfigChange::between(Path::new("config"), &real, &copy).into_iter();
        changes.filter(|change| !harmless.includes(change)).map(|change| change.key).collect()
    }

    #[test]
    fn a_key_on_the_list_is_harmless_only_with_a_valid_value() {
        for (key, good, bad) in [
            ("branch.a.b.remote", "origin", "ext::sh"),
            ("branch.a.remote", ".", "unknown"),
            ("branch.a.merge", "refs/heads/a/b-1", "--upload-pack=sh"),
            ("branch.a.merge", "refs/pull/1/head", "refs/heads/a:refs/heads/main"),
            (
                "remote.origin.fetch",
                "+refs/heads/*:refs/remotes/origin/*",
                "+refs/heads/*:refs/heads/*",
            ),
            ("pull.rebase", "true", "interactive"),
            ("push.default", "current", "matching"),
            ("user.name", "Zoë", "\u{1b}[2J"),
        ] {
            assert_eq!(withheld(&format!("{REAL} {key}={good}")), [""; 0]);
            assert_eq!(withheld(&format!("{REAL} {key}={bad}")), [key]);
        }
    }

    #[test]
    fn a_branch_may_be_renamed_or_removed_but_its_other_settings_not_edited_or_copied() {
        let renamed = REAL.replace("old", "new");
        assert_eq!(withheld(&renamed), [""; 0]);
        assert_eq!(withheld("remote.origin.url=../up"), [""; 0]);
        let both = ["branch.new.pushremote", "branch.new.remote"];
        assert_eq!(withheld(&renamed.replace("fork", "evil")), both);
        assert_eq!(withheld(&format!("{REAL} {renamed}")), both);
        assert_eq!(
            withheld(&REAL.replace("branch.old.pushremote=none", "")),
            ["branch.old.pushremote"]
        );
    }
}
