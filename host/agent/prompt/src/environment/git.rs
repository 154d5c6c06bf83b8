//! Finds a repository's branch and uncommitted changes.
//!
//! The repository may be hostile, and `git status` runs the filters that its config names. So the
//! status is taken with a stand-in for the folder that holds the config and the hooks. That has
//! symlinks to the real objects and refs, and only the settings that say how files are compared.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use harness_fs::Folders;
use harness_jail_plan::Host;
use harness_jail_plan::files::read_text;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;

/// The longest that a turn waits for git.
const TIMEOUT: Duration = Duration::from_secs(2);
/// An index of this size lists some 10,000 files. From there on, every turn would wait for `git status`.
const LARGE_INDEX_BYTES: u64 = 1 << 20;
const MAX_OUTPUT_BYTES: u64 = 4 << 20;
const MAX_FILES_NAMED: usize = 15;
const MAX_NAME_CHARS: usize = 150;
const LINKED: [&str; 5] = ["objects", "refs", "packed-refs", "reftable", "info"];
const HARMLESS_KEYS: &str = "^(core\\.(filemode|autocrlf|eol|symlinks|ignorecase|precomposeunicode|\
    excludesfile|sparsecheckout)|extensions\\.(objectformat|refstorage))$";

/// Describes the repository at `root` for the model. `private` is a folder that no command can change.
pub(super) async fn describe(
    host: &Host,
    root: &Path,
    folders: &Folders,
    private: &Path,
) -> String {
    let status = tokio::time::timeout(TIMEOUT, status(host, root, private)).await.ok().flatten();
    let state = status.and_then(|it| summarise(&String::from_utf8_lossy(&it), root, folders));
    let state = state.unwrap_or_else(|| "whose state could not be read.".to_owned());
    format!("Git root: {root:?}, {state}")
}

/// Names only the branch, which needs no git. Returns `None` unless the repository is large.
pub(super) fn describe_if_large(root: &Path) -> Option<String> {
    let dot_git = root.join(".git");
    // In a linked worktree or a submodule, `.git` is a file that names the folder.
    let named =
        read_text(&dot_git).and_then(|it| Some(root.join(it.strip_prefix("gitdir: ")?.trim_end())));
    let folder = named.unwrap_or(dot_git);
    folder.join("index").metadata().ok().filter(|index| index.len() >= LARGE_INDEX_BYTES)?;
    let head = read_text(&folder.join("HEAD")).unwrap_or_default();
    // A repository in the reftable format has this placeholder there.
    let branch = head.trim_end().strip_prefix("ref: refs/heads/").filter(|it| *it != ".invalid");
    let branch = branch.map(|it| format!(", on the branch {}", quoted(it))).unwrap_or_default();
    Some(format!("Git root: {root:?}{branch}. It is large, so ask git for what is uncommitted."))
}

async fn status(host: &Host, root: &Path, private: &Path) -> Option<Vec<u8>> {
    let git = |arguments: &[&str]| {
        let mut git = host.git_command(root)?;
        git.arg("--git-dir=.git").args(arguments);
        Some(git)
    };
    let (common, settings) = tokio::join!(
        output(git(&["rev-parse", "--git-common-dir"])?),
        output(git(&["config", "-z", "--get-regexp", HARMLESS_KEYS])?),
    );
    let common = root.join(OsStr::from_bytes(common?.strip_suffix(b"\n")?));
    let settings = String::from_utf8(settings.unwrap_or_default()).ok()?;
    let stand_in = stand_in_for(&common, &settings, private).ok()?;

    let mut status = git(&["--work-tree=.", "--no-optional-locks", "status", "--porcelain", "-z"])?;
    status.args(["--branch", "--no-renames", "--ignore-submodules=all"]);
    status.env("GIT_COMMON_DIR", stand_in.path());
    status.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    output(status).await
}

/// `settings` is the output of `git config -z`.
fn stand_in_for(common: &Path, settings: &str, private: &Path) -> std::io::Result<TempDir> {
    fs_err::create_dir_all(private)?;
    let folder = TempDir::with_prefix_in("git-", private)?;
    for name in LINKED {
        std::os::unix::fs::symlink(common.join(name), folder.path().join(name))?;
    }
    let line = |setting: &str| {
        let (key, value) = setting.split_once('\n')?;
        let (section, name) = key.split_once('.')?;
        let is_plain = !value.contains(|it: char| it.is_control() || matches!(it, '"' | '\\'));
        is_plain.then(|| format!("[{section}]\n{name} = \"{value}\"\n"))
    };
    let lines: String = settings.split('\0').filter_map(line).collect();
    fs_err::write(
        folder.path().join("config"),
        format!("[core]\nrepositoryformatversion = 1\n{lines}"),
    )?;
    Ok(folder)
}

/// Returns the stdout of a command that succeeds. Dropping the future kills it.
async fn output(command: Command) -> Option<Vec<u8>> {
    let mut command = tokio::process::Command::from(command);
    let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().ok()?;
    let mut printed = Vec::new();
    child.stdout.take()?.take(MAX_OUTPUT_BYTES).read_to_end(&mut printed).await.ok()?;
    let is_whole = (printed.len() as u64) < MAX_OUTPUT_BYTES;
    (is_whole && child.wait().await.ok()?.success()).then_some(printed)
}

/// Names only files that a tool could find by itself, since the index may list any name.
fn summarise(status: &str, root: &Path, folders: &Folders) -> Option<String> {
    let mut entries = status.split_terminator('\0');
    let head = match entries.next()?.strip_prefix("## ")? {
        "HEAD (no branch)" => "with a detached HEAD".to_owned(),
        branch => match branch.strip_prefix("No commits yet on ") {
            Some(branch) => format!("on the branch {} with no commit yet", quoted(branch)),
            None => format!("on the branch {}", quoted(branch)),
        },
    };
    let changes: Vec<_> = entries.filter_map(|entry| entry.split_at_checked(3)).collect();
    if changes.is_empty() {
        return Some(format!("{head}. Nothing is uncommitted."));
    }
    let is_visible = |(_, path): &&(&str, &str)| {
        folders.locate(&root.join(path).to_string_lossy()).is_ok_and(|it| it.metadata().is_ok())
    };
    let visible =
        changes.iter().take(MAX_FILES_NAMED * 10).filter(is_visible).take(MAX_FILES_NAMED);
    let mut lines: Vec<_> =
        visible.map(|(state, path)| format!("{state}{}", quoted(path))).collect();
    let unnamed = changes.len() - lines.len();
    lines.extend((unnamed > 0).then(|| format!("{unnamed} not named here")));
    Some(format!("{head}. Uncommitted:\n{}", lines.join("\n")))
}

/// Quotes a name, so that it can hold no line break or control character.
fn quoted(name: &str) -> String {
    let start: String = name.chars().take(MAX_NAME_CHARS).collect();
    format!("{start:?}{}", if start.len() < name.len() { "…" } else { "" })
}
