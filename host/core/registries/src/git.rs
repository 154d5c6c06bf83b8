//! A registry in a git repository, reached with the user's own git and so with its SSH keys, credential
//! helpers and proxies.
//!
//! Files are read from a bare mirror in the cache. Nothing is checked out for that, so the repository's
//! symlinks, attributes and line endings have no say.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;

use harness_base::blocking;
use harness_fs::lock_folder;
use harness_packaging::{GitRemote, INDEX_FILE, Location};
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::context::Context;
use crate::credentials::Auth;
use crate::failure::{CERTIFICATE_FIX, Failure};
use crate::subprocess::{self, complaint};
use crate::transfer::READ_TIMEOUT;

/// The mirror's one ref.
const MIRRORED: &str = "refs/heads/registry";
/// What git or SSH says when a server does not let the user in.
const DENIALS: [&str; 5] = [
    "Authentication failed",
    "could not read Username",
    "Permission denied",
    "returned error: 401",
    "returned error: 403",
];
/// What git says when the address is wrong, so that trying again cannot help.
const MISTAKES: [&str; 4] =
    ["not found", "does not appear to be a git", "couldn't find remote ref", "returned error: 30"];

pub(crate) struct Git {
    remote: GitRemote,
    mirror: PathBuf,
    context: Arc<Context>,
    fetched: OnceCell<Result<(), Failure>>,
}

impl Git {
    pub(crate) fn new(remote: &GitRemote, context: Arc<Context>) -> Self {
        let mirror = context.mirror_of_repository(&Location::Git(remote.clone()));
        Self { remote: remote.clone(), mirror, context, fetched: OnceCell::new() }
    }

    /// Reads a file. A published archive never changes, so the mirror's copy of one needs no fetch.
    pub(crate) async fn file(&self, path: &str, max_mib: u64) -> Result<Vec<u8>, Failure> {
        if path != INDEX_FILE
            && let Ok(bytes) = self.read_mirror(path, max_mib).await
        {
            return Ok(bytes);
        }
        self.fetched.get_or_init(|| self.fetch()).await.clone()?;
        self.read_mirror(path, max_mib).await
    }

    /// Fails unless the user may read the repository.
    pub(crate) async fn check_access(&self) -> Result<(), Failure> {
        self.run_with_remote(Path::new("/"), &["ls-remote", &self.remote.url, "HEAD"]).await
    }

    /// Clones the repository into a temporary folder, to be changed and then given to [`Self::push`].
    pub(crate) async fn check_out(&self) -> Result<TempDir, Failure> {
        let folder = tempfile::tempdir()?;
        let mut clone =
            vec!["clone", "--quiet", "-c", "core.symlinks=false", "-c", "core.autocrlf=false"];
        clone.extend(self.remote.branch.iter().flat_map(|branch| ["--branch", branch]));
        clone.extend([&self.remote.url, "."]);
        self.run_with_remote(folder.path(), &clone).await?;
        Ok(folder)
    }

    /// Commits all that changed in a clone, and pushes it.
    pub(crate) async fn push(&self, clone: &Path, message: &str) -> Result<(), Failure> {
        let in_clone = async |arguments: &[&str]| {
            let output = run(self.command(clone, arguments)).await?;
            match output.status.success() {
                true => Ok(output.stdout),
                false => Err(Failure::with_fix(complaint(&output), "Correct that, and try again.")),
            }
        };
        in_clone(&["add", "--all", "--force"]).await?;
        if in_clone(&["status", "--porcelain"]).await?.is_empty() {
            return Ok(());
        }
        in_clone(&["commit", "--quiet", "--message", message]).await?;
        self.run_with_remote(clone, &["push", "--quiet", &self.remote.url, "HEAD"]).await
    }

    async fn fetch(&self) -> Result<(), Failure> {
        self.context.require_network()?;
        self.context.reporter.note(format_args!("Fetching {}", self.root()));
        let mirror = self.mirror.clone();
        let _lock = blocking(move || Ok(lock_folder(&mirror)?)).await?;
        run(self.command(&self.mirror, &["init", "--quiet", "--bare", "--template="])).await?;
        let refspec = format!("+{}:{MIRRORED}", self.remote.branch.as_deref().unwrap_or("HEAD"));
        let fetch = ["--git-dir=.", "fetch", "--quiet", "--no-tags", &self.remote.url, &refspec];
        self.run_with_remote(&self.mirror, &fetch).await
    }

    async fn read_mirror(&self, path: &str, max_mib: u64) -> Result<Vec<u8>, Failure> {
        let object = format!("{MIRRORED}:{path}");
        let ask = |question| {
            run(self.command(&self.mirror, &["--git-dir=.", "cat-file", question, &object]))
        };
        let size = String::from_utf8_lossy(&ask("-s").await?.stdout).trim().parse::<u64>();
        if size.map_err(|_| Failure::Missing)? > max_mib << 20 {
            return Err(Failure::refused(format_args!("it is larger than {max_mib} MiB")));
        }
        let blob = ask("blob").await?;
        if blob.status.success() { Ok(blob.stdout) } else { Err(Failure::Missing) }
    }

    async fn run_with_remote(&self, folder: &Path, arguments: &[&str]) -> Result<(), Failure> {
        let auth = self.context.auth(&self.root()).await;
        let mut git = self.command(folder, arguments);
        if let Some(credential) = &auth.credential {
            let header = format!("Authorization: Basic {}", credential.encoded());
            // Git would repeat the header after a redirect.
            self.configure(&mut git, [("extraHeader", &header), ("followRedirects", "false")]);
        }
        let output = run(git).await?;
        if output.status.success() { Ok(()) } else { Err(explain(complaint(&output), &auth)) }
    }

    /// Adds settings for this remote to those in the user's environment. As arguments, other users of the
    /// machine could read them.
    fn configure(&self, git: &mut Command, settings: [(&str, &str); 2]) {
        let first =
            std::env::var("GIT_CONFIG_COUNT").ok().and_then(|it| it.parse().ok()).unwrap_or(0);
        git.env("GIT_CONFIG_COUNT", (first + settings.len()).to_string());
        for (number, (key, value)) in (first..).zip(settings) {
            git.env(format!("GIT_CONFIG_KEY_{number}"), format!("http.{}.{key}", self.remote.url));
            git.env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
    }

    fn command(&self, folder: &Path, arguments: &[&str]) -> Command {
        let mut git = self.context.programs.command("git");
        git.args(arguments).current_dir(folder);
        // In a git hook, these lead to the user's own repository.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"] {
            git.env_remove(name);
        }
        git.env("GIT_TERMINAL_PROMPT", "0").env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file");
        git.env("GIT_HTTP_LOW_SPEED_LIMIT", "1");
        git.env("GIT_HTTP_LOW_SPEED_TIME", READ_TIMEOUT.as_secs().to_string());
        let certificates =
            ["GIT_SSL_CAINFO", "SSL_CERT_FILE"].into_iter().find_map(std::env::var_os);
        git.envs(certificates.map(|file| ("GIT_SSL_CAINFO", file)));
        git
    }

    fn root(&self) -> Location {
        Location::Git(self.remote.clone())
    }
}

async fn run(git: Command) -> Result<Output, Failure> {
    Ok(blocking(move || subprocess::run(git, &[])).await?)
}

fn explain(said: String, auth: &Auth) -> Failure {
    let says_any = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    if says_any(&DENIALS) && auth.root.server().is_some() {
        auth.denied("the server said no", &said)
    } else if says_any(&DENIALS) {
        Failure::with_fix(said, "Check that `git clone` of that address works for you.")
    } else if said.contains("certificate") {
        Failure::with_fix(said, CERTIFICATE_FIX)
    } else if said.contains("[rejected]") {
        Failure::with_fix("someone else pushed meanwhile", "Run this again.")
    } else if says_any(&MISTAKES) {
        Failure::refused(said)
    } else {
        Failure::unreachable(said)
    }
}
