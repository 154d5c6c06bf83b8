//! Builds the git configuration for commands. The user's own may hold tokens, so commands get only
//! an allowlist of the settings that affect commits.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};

use super::{Originals, repository_of};
use crate::Spec;
use crate::files::read_text;
use crate::plan::{Host, Plan};

const ALLOWED_KEYS: [&str; 12] = [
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
    allowed: Vec<(String, String)>,
    /// The user's own ignore rules.
    excludes: Option<PathBuf>,
    /// Every config file that git reads, and the folder in `core.hooksPath`, wherever they are.
    code_paths: BTreeSet<PathBuf>,
    hooks_path: Option<PathBuf>,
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
            settings.code_paths.insert(file.clone());
            match key {
                "core.excludesfile" if is_users => settings.excludes = Some(expand(project, value)),
                "core.hookspath" => {
                    settings
                        .code_paths
                        .insert(settings.hooks_path.insert(expand(root, value)).clone());
                }
                _ if key.starts_with("include") && key.ends_with(".path") => {
                    settings.code_paths.insert(expand(file.parent().unwrap_or(project), value));
                }
                _ if is_users && ALLOWED_KEYS.contains(&key) => {
                    settings.allowed.push((key.to_owned(), value.to_owned()));
                }
                _ => {}
            }
        }
        // `core.hooksPath = .` must not make the whole project read-only.
        settings
            .code_paths
            .retain(|path| !path.canonicalize().is_ok_and(|it| project.starts_with(it)));
        settings
    }

    /// Makes the code paths read-only, and adds the hooks that a private copy may cover.
    pub(in crate::plan) fn protect(&self, plan: &mut Plan, originals: &mut Originals) {
        if let Some(hooks) = self.hooks_path.as_ref().filter(|it| self.code_paths.contains(*it)) {
            originals.add_hooks_path(plan, hooks);
        }
        self.code_paths.iter().for_each(|path| plan.protect(path));
    }

    /// Writes the settings as the jail's system config, so that a command's own `--global` settings
    /// still work. Masked files are ignored, so that `git add -A` does not commit a mask.
    pub(in crate::plan) fn install(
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
        let ignore = plan.folders.generated.join("gitignore");
        let file = plan.folders.generated.join("gitconfig");
        fs_err::write(&ignore, rules)?;

        let mut text = String::new();
        let own = [
            ("include.path", "/etc/gitconfig"),
            // Trusting every repository is safe, since whatever its settings run is jailed too.
            ("safe.directory", "*"),
            // Otherwise each commit would leave a background process running.
            ("gc.autodetach", "false"),
            ("maintenance.autodetach", "false"),
            ("core.excludesfile", &ignore.to_string_lossy()),
        ];
        for (key, value) in
            own.into_iter().chain(self.allowed.iter().map(|(key, it)| (&**key, &**it)))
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
