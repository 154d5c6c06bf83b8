//! The user's git settings may hold tokens, so commands get only those that decide what a commit is.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};

use super::repository_of;
use crate::Spec;
use crate::plan::host::read_text;
use crate::plan::{Host, Plan};

const GIVEN: [&str; 12] = [
    "user.name",
    "user.email",
    "init.defaultbranch",
    "core.autocrlf",
    "core.eol",
    "core.quotepath",
    "pull.rebase",
    "pull.ff",
    "filter.lfs.clean",
    "filter.lfs.smudge",
    "filter.lfs.process",
    "filter.lfs.required",
];

#[derive(Debug, Default)]
pub(in crate::plan) struct Settings {
    given: Vec<(String, String)>,
    /// The user's own ignore rules.
    excludes: Option<PathBuf>,
    /// Each file of settings, and a folder of hooks, wherever they are.
    pub(in crate::plan) code: BTreeSet<PathBuf>,
}

impl Settings {
    pub(in crate::plan) fn read(host: &Host, project: &Path) -> Self {
        let arguments = ["config", "-z", "--list", "--show-scope", "--show-origin"].map(OsStr::new);
        let listed = host.git(project, &arguments).unwrap_or_default();
        let listed = String::from_utf8_lossy(&listed);
        let expand = |base: &Path, path: &str| match (path.strip_prefix("~/"), &host.home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => base.join(path),
        };
        let excludes = host.folder("XDG_CONFIG_HOME", ".config").map(|it| it.join("git/ignore"));
        let root = super::enclosing_repository(project).unwrap_or(project);
        let mut settings = Self { excludes, ..Self::default() };

        let fields: Vec<_> = listed.split('\0').collect();
        for [scope, origin, setting] in fields.as_chunks().0 {
            let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
            // A repository's own settings could name any of the user's files as its ignore rules.
            let is_users = *scope == "global";
            let Some(file) = origin.strip_prefix("file:").map(|file| root.join(file)) else {
                continue;
            };
            settings.code.insert(file.clone());
            match key {
                "core.excludesfile" if is_users => settings.excludes = Some(expand(project, value)),
                "core.hookspath" => _ = settings.code.insert(expand(root, value)),
                _ if key.starts_with("include") && key.ends_with(".path") => {
                    settings.code.insert(expand(file.parent().unwrap_or(project), value));
                }
                _ if is_users && GIVEN.contains(&key) => {
                    settings.given.push((key.to_owned(), value.to_owned()));
                }
                _ => {}
            }
        }
        // `core.hooksPath = .` must not make the whole project read-only.
        settings.code.retain(|path| !path.canonicalize().is_ok_and(|it| project.starts_with(it)));
        settings
    }

    /// They go in as the system's settings, so that a command's own `--global` ones still work. The
    /// masked files are ignored, so that `git add -A` does not commit a mask.
    pub(in crate::plan) fn give(
        &self,
        plan: &mut Plan,
        spec: &Spec,
        repositories: &[PathBuf],
        masked: &[PathBuf],
    ) -> io::Result<()> {
        let mut rules = self.excludes.as_deref().and_then(read_text).unwrap_or_default();
        for path in masked {
            let root = repository_of(repositories, path).unwrap_or(&spec.project);
            if let Ok(inside) = path.strip_prefix(root) {
                let _ = write!(rules, "\n/{}", escaped(&inside.to_string_lossy(), "\\*?[ ", "?"));
            }
        }
        let (ignore, file) =
            (plan.places.given.join("gitignore"), plan.places.given.join("gitconfig"));
        fs_err::write(&ignore, rules)?;

        let mut text = String::new();
        let own = [
            ("include.path", "/etc/gitconfig"),
            // What a repository's settings run is jailed too.
            ("safe.directory", "*"),
            // Or each commit would leave a process running.
            ("gc.autodetach", "false"),
            ("maintenance.autodetach", "false"),
            ("core.excludesfile", &ignore.to_string_lossy()),
        ];
        for (key, value) in
            own.into_iter().chain(self.given.iter().map(|(key, it)| (&**key, &**it)))
        {
            let (section, name) = key.rsplit_once('.').unwrap_or_default();
            let _ = writeln!(text, "[{section}]\n\t{name} = \"{}\"", escaped(value, "\\\"", "\\n"));
        }
        fs_err::write(&file, text)?;
        plan.set("GIT_CONFIG_SYSTEM", file);
        Ok(())
    }
}

fn escaped(text: &str, special: &str, newline: &str) -> String {
    let escape = |letter: char| match letter {
        '\n' => newline.to_owned(),
        _ if special.contains(letter) => format!("\\{letter}"),
        _ => letter.to_string(),
    };
    text.chars().map(escape).collect()
}
