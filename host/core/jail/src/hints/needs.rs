//! Works out which folder or hidden file a command lacked, so that the user can be asked for it.

use std::path::{Path, PathBuf};

use harness_base::Privilege;
use harness_jail_plan::files::without_dots;
use harness_jail_plan::{MASK, Permission};

use super::{DENIED, Failure, NOT_EXECUTABLE, noise};

const READ_ONLY: [&str; 2] = ["read-only file system", "EROFS"];
/// What programs say of an environment variable that they miss.
const UNSET: [&str; 8] = [
    "not set",
    "not defined",
    "not found",
    "undefined",
    "missing",
    "required",
    "must be",
    "KeyError",
];
const ENVIRONMENT: [&str; 4] = ["environment variable", "env var", "not set", "keyerror"];
const SETTING_ENDINGS: [&str; 8] =
    ["DSN", "HOST", "KEY", "PASSWORD", "SECRET", "TOKEN", "URI", "URL"];
const MAX_FILES: usize = 3;

impl Failure<'_> {
    /// Returns what the user could grant so that the command would work.
    pub(crate) fn needs(&self) -> Vec<Privilege> {
        let has_failed = self.exit_code != Some(0) || self.misses_variable();
        let files = self.masked_files().into_iter();
        // A command that only shows a file would show its values masked.
        let files = files.filter(|_| has_failed && !noise::only_views(self.command));
        let folder = self.read_only_repository().map(|root| Privilege::Dir(root.to_owned()));
        folder.into_iter().chain(files.map(|file| Privilege::Reveal(file.to_owned()))).collect()
    }

    pub(super) fn mask_cause(&self) -> Option<String> {
        let files = self.masked_files();
        let names: Vec<_> = files.iter().map(|file| self.spec.display_path(file)).collect();
        let flags: Vec<_> =
            names.iter().map(|it| Privilege::Reveal(it.into()).to_string()).collect();
        (!files.is_empty()).then(|| {
            format!(
                "it hides what {} holds. The user can let commands read it with {}.",
                names.join(" or "),
                flags.join(" ")
            )
        })
    }

    /// Returns the enclosing repository, if the command tried to write there.
    pub(super) fn read_only_repository(&self) -> Option<&Path> {
        let Self { spec, plan, command, .. } = self;
        let root =
            spec.repository.as_deref().filter(|_| !spec.read_only && plan.paths.is_none())?;
        let is_in_repository = |path: &PathBuf| {
            let mut holders = spec.granted().filter(|(folder, _)| path.starts_with(folder));
            path.starts_with(root)
                && holders.all(|(folder, _)| folder == root)
                && plan.view.permission(path) == Permission::Read
        };
        let is_guarded = |path: &PathBuf| plan.view.permission(path) != Permission::Write;
        // No answer would open these.
        let is_protected = |line: &&str| {
            words_of(line).flat_map(Path::new).any(harness_fs::beneath::is_protected_name)
        };
        // After a `cd`, and in git's messages, a relative path starts somewhere else.
        let moves = self.words().any(|word| ["cd", "-C", "git"].contains(&word));
        let is_about_repository = |line: &str| {
            let mut paths =
                words_of(line).skip(1).map(|it| without_dots(&command.workdir.join(it)));
            paths.clone().any(|path| is_in_repository(&path))
                || (moves || plan.kind.has_mounts()) && !paths.any(|path| is_guarded(&path))
        };
        let refusals: &[&str] = if plan.kind.has_mounts() { &READ_ONLY } else { &DENIED };
        // Node's recursive mkdir reports a read-only folder as a missing one.
        let by_node = self.lines_with(&["ENOENT"]).filter(|line| line.contains(", mkdir "));
        let is_refused = self
            .lines_with(refusals)
            .chain(by_node)
            .filter(|it| !is_protected(it))
            .any(is_about_repository);
        (is_refused && self.exit_code != Some(NOT_EXECUTABLE)).then_some(root)
    }

    /// Returns the masked files that the command seems to have needed: those that it names, or else
    /// the nearest files of variables, if it misses a variable.
    fn masked_files(&self) -> Vec<&Path> {
        let Self { plan, command, printed, .. } = self;
        let masked = plan.hidden.masked.iter().filter(|path| path.is_file());
        let only_views = noise::only_views(command);
        if plan.hidden.masked.is_empty() || only_views && !self.shows_mask() {
            return Vec::new();
        }
        let in_output = words_of(printed).filter(|_| self.exit_code != Some(0));
        let words = self.words().chain(in_output).map(|word| word.trim_end_matches('.'));
        let named: Vec<_> = words.map(|word| without_dots(&command.workdir.join(word))).collect();
        let mut files: Vec<_> = masked.clone().filter(|path| named.contains(path)).collect();
        if files.is_empty() && (self.misses_variable() || self.shows_mask()) {
            let is_dotenv_in = |folder: &Path, path: &Path| {
                path.parent() == Some(folder)
                    && path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b".env"))
            };
            let mut by_folder = command.workdir.ancestors().map(|folder| {
                masked.clone().filter(|path| is_dotenv_in(folder, path)).collect::<Vec<_>>()
            });
            files = by_folder.find(|files| !files.is_empty()).unwrap_or_default();
        }
        files.sort();
        files.into_iter().take(MAX_FILES).map(PathBuf::as_path).collect()
    }

    /// Whether the command printed a mask, or was refused a file where there are no masks.
    fn shows_mask(&self) -> bool {
        self.printed.contains(MASK.trim())
            || !self.plan.kind.has_mounts() && self.lines_with(&DENIED).next().is_some()
    }

    /// Whether the output complains of a missing environment variable. A compiler says much the same
    /// of a constant, so the line must speak of the environment, or the name be like `DATABASE_URL`.
    fn misses_variable(&self) -> bool {
        let is_separator = |letter: char| !letter.is_alphanumeric() && letter != '_';
        self.lines_with(&UNSET).any(|line| {
            let lower = line.to_lowercase();
            let says_so = ENVIRONMENT.iter().any(|phrase| lower.contains(phrase));
            let names = line.split(is_separator).filter(|word| !word.contains(char::is_lowercase));
            let mut endings =
                names.filter_map(|name| Some(name.trim_matches('_').rsplit_once('_')?.1));
            endings.any(|ending| says_so || SETTING_ENDINGS.contains(&ending))
        })
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.command.argv.iter().flat_map(|argument| words_of(argument))
    }
}

/// Splits a command or a message at whatever can stand beside a path.
pub(super) fn words_of(text: &str) -> impl Iterator<Item = &str> + Clone {
    let is_separator = |it: char| it.is_whitespace() || "'\"`‘’:,;=<>|&()[]".contains(it);
    text.split(is_separator).filter(|word| !word.is_empty())
}
