//! Builds packages, for their authors.

mod dist;
mod pack;
mod publish;
mod vendor;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use harness_base::{Error, Result};
use harness_config::HomePaths;
use harness_fs::Digest;
use harness_packaging::{
    Archive, Capabilities, Inventory, MANIFEST_FILE, Manifest, Release, Source, python, read_bytes,
};
use harness_registries::Reporter;
use serde::Serialize;

pub(crate) use self::pack::{Style, is_fault_of_source, names_a_file};
use crate::host::newest_release;
use crate::{ProgramLoader, Report, Stored};

/// Makes packages. It reads no settings and changes nothing that is installed.
#[derive(Debug)]
pub struct Author {
    home: HomePaths,
    inventory: Inventory,
    programs: ProgramLoader,
    reporter: Reporter,
}

/// An archive that was made.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Built {
    /// The package's name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// Where the archive is: a path, or its address in a registry that is no folder.
    pub archive: PathBuf,
    /// The SHA-256 of the archive.
    pub sha256: String,
    /// The size of the archive, in bytes.
    pub size: u64,
    /// False if the identical archive was already there.
    pub changed: bool,
    /// Each export of a bare component that cannot be a tool, with the reason.
    pub left_out: Vec<String>,
    /// The fingerprint of the key that it was just signed with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signer: Option<String>,
}

impl Author {
    /// Creates an `Author` that caches compiled code in `home`. `on_report` receives notes and warnings.
    pub fn new(home: HomePaths, on_report: impl Fn(Report<'_>) + Send + Sync + 'static) -> Self {
        Self::reporting_to(home, Reporter::new(on_report))
    }

    pub(crate) fn reporting_to(home: HomePaths, reporter: Reporter) -> Self {
        let listener = reporter.clone();
        let programs = ProgramLoader::new(&home, move |notice| listener.note(notice));
        Self { inventory: home.inventory(), home, programs, reporter }
    }

    /// Builds a package folder or a Python file, and packs the result into the `dist/` beside it. A
    /// build command runs outside any sandbox.
    pub async fn build(&self, path: &Path) -> Result<Built> {
        let archive = self.build_archive(path).await?;
        let (saved, changed) = dist::save(path, &archive)?;
        Ok(Built::of(&archive, saved, changed))
    }

    /// Builds as [`Self::build`] does, and returns the archive. A package with no build command gives
    /// the same bytes each time, and so leaves none in `dist/`. An archive is read as it is.
    pub async fn build_for_tests(&self, path: &Path) -> Result<Archive> {
        let archive = self.build_archive(path).await?;
        if path.is_dir() && archive.package().manifest.build.is_some() {
            dist::save(path, &archive)?;
        }
        Ok(archive)
    }

    /// Returns the newest first-party interpreter that a package of source can run on, and stores it
    /// if need be.
    pub fn interpreter_for(&self, manifest: &Manifest) -> Result<Stored> {
        let unknown = || Error::failed("this package needs no interpreter");
        let (name, _) = manifest.package.runtime.interpreter().ok_or_else(unknown)?;
        let range = &manifest.dependencies[&name];
        let release = newest_release(&name, &[range]).ok_or_else(|| {
            Error::failed(format_args!(
                "{} needs {name} {range}, which this harness does not have",
                manifest.package.name
            ))
            .with_hint("Widen the range, or upgrade harness.")
        })?;
        self.inventory.leases().add([release.sha256]);
        let store = self.inventory.store().clone();
        let package = store.package(release.sha256).or_else(|_| {
            self.inventory
                .keep([&harness_first_party::archive(&release.locked(Source::FirstParty))?])?;
            store.package(release.sha256)
        })?;
        Ok(Stored { package, store })
    }

    /// Builds a package whose folder has not changed since it gave `last`, the archive in `file`. Other
    /// code now means that its source elsewhere has changed, unless one more build differs again.
    async fn rebuild_or_keep(&self, folder: &Path, file: &Path, last: Archive) -> Result<Archive> {
        let manifest = &last.package().manifest;
        let build = async || -> Result<_> {
            self.run_build_command(folder).await?;
            Ok(Digest::of(&read_bytes(&folder.join(manifest.main_file()))?))
        };
        let code = build().await?;
        if code == last.package().contents.component_sha256 || code == build().await? {
            return self.pack(folder, &Capabilities::default()).await;
        }
        self.reporter.note(format_args!(
            "No two builds of this package are alike, so this is {}, the last one of the same files.",
            file.display()
        ));
        dist::save(folder, &last)?;
        Ok(last)
    }

    async fn build_archive(&self, path: &Path) -> Result<Archive> {
        if path.is_dir() || !names_a_file(path) {
            self.run_build_command(path).await?;
            self.vendor(path).await?;
        } else if python::is_script(path) {
            self.vendor(path).await?;
        }
        self.pack(path, &Capabilities::default()).await
    }

    async fn run_build_command(&self, folder: &Path) -> Result<()> {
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
        Ok(())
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
            signer: None,
        }
    }
}
