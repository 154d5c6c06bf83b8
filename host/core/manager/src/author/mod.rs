//! Builds, publishes and yanks packages, for their authors.

mod pack;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use harness_base::{Error, Result};
use harness_config::HomePaths;
use harness_fs::AtomicFile;
use harness_packaging::registry::{self, Publication};
use harness_packaging::{Archive, Location, MANIFEST_FILE, Manifest, Release, path_in_registry};
use serde::Serialize;

pub(crate) use self::pack::names_a_file;
use crate::input::parse;

const OUTPUT_FOLDER: &str = "dist";

/// Makes packages. It reads no settings and changes nothing that is installed.
#[derive(Debug)]
pub struct Author {
    home: HomePaths,
}

/// An archive that was made.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Built {
    /// The package's name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// Where the archive is.
    pub archive: PathBuf,
    /// The SHA-256 of the archive.
    pub sha256: String,
    /// The size of the archive, in bytes.
    pub size: u64,
    /// False if the identical archive was already there.
    pub changed: bool,
    /// Each export of a bare component that cannot be a tool, with the reason.
    pub left_out: Vec<String>,
}

impl Author {
    /// Creates an `Author` that caches compiled code in `home`.
    pub fn new(home: HomePaths) -> Self {
        Self { home }
    }

    /// Runs the package's build command, outside any sandbox, and packs the result into its `dist/`.
    pub async fn build(&self, folder: &Path) -> Result<Built> {
        let archive = self.build_archive(folder).await?;
        let path = folder.join(OUTPUT_FOLDER).join(archive.file_name());
        let changed = std::fs::read(&path).ok().as_deref() != Some(archive.bytes());
        AtomicFile::new(&path).write(archive.bytes())?;
        Ok(Built::of(&archive, path, changed))
    }

    /// Builds a package and adds it to the registry in a folder, which is created if needed. Fails
    /// if the registry has a different archive under the same version.
    pub async fn publish(&self, folder: &Path, registry: &str) -> Result<Built> {
        let root = registry_folder(registry)?;
        let archive = self.build_archive(folder).await?;
        let changed = registry::publish(&root, &archive)? == Publication::Added;
        let about = &archive.package().manifest.package;
        Ok(Built::of(&archive, root.join(path_in_registry(&about.name, &about.version)), changed))
    }

    /// Withdraws `NAME@VERSION` from the registry in a folder, or with `yanked` false, restores it.
    /// Lock files that name it keep working.
    pub fn set_yanked(&self, release: &str, registry: &str, yanked: bool) -> Result<()> {
        let (name, version) = release.split_once('@').unwrap_or((release, ""));
        let version = version.parse().map_err(|_| {
            Error::usage(format_args!("{release:?} names no whole version"))
                .with_hint("Write it like notes@1.2.0.")
        })?;
        registry::set_yanked(&registry_folder(registry)?, &parse(name)?, &version, yanked)
    }

    async fn build_archive(&self, folder: &Path) -> Result<Archive> {
        if let Some(build) = Manifest::read(folder)?.build {
            let mut shell = Command::new("sh");
            shell.arg("-c").arg(build.command).current_dir(folder).stdin(Stdio::null());
            // The build's output goes to stderr, since stdout is for the harness's own output.
            shell.stdout(std::io::stderr());
            let status = tokio::task::spawn_blocking(move || shell.status());
            let status = status.await.map_err(Error::from_source)?.map_err(|error| {
                Error::failed(format_args!("sh cannot be started: {error}"))
                    .with_hint("Put it on PATH.")
                    .with_source(error)
            })?;
            if !status.success() {
                return Err(Error::failed(format_args!(
                    "{}: its build command failed ({status})",
                    folder.join(MANIFEST_FILE).display()
                ))
                .with_hint("Its output is above."));
            }
        }
        self.pack_folder(folder).await
    }
}

impl Built {
    fn of(archive: &Archive, path: PathBuf, changed: bool) -> Self {
        let Release { name, version, sha256, size, .. } = Release::of(archive);
        Self {
            name: name.to_string(),
            version: version.to_string(),
            archive: path,
            sha256: sha256.to_string(),
            size,
            changed,
            left_out: archive.package().contents.left_out.clone(),
        }
    }
}

fn registry_folder(registry: &str) -> Result<PathBuf> {
    match parse(registry)? {
        Location::Folder(root) => Ok(std::path::absolute(root)?),
        Location::Url(url) => Err(Error::usage(format_args!(
            "{url} is static files, which cannot be written over HTTP"
        ))
        .with_hint("Name the folder that it serves, or a copy that you then upload.")),
    }
}
