//! For a package's author: building, packing and publishing.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use harness_packaging::document::{self, Format};
use harness_packaging::{
    Archive, Contents, Digest, MANIFEST_FILE, Manifest, Publication, Registry, Release, ToolInfo,
};
use harness_sandbox::{DeclaredTool, LoadError, Sandbox};
use serde::Serialize;

use super::{Packages, registry_folder};
use crate::toolbox::ArgumentCheck;
use crate::{Error, Result};

const OUTPUT_FOLDER: &str = "dist";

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
    /// Of the archive.
    pub sha256: String,
    /// Of the archive, in bytes.
    pub size: u64,
    /// False if these very bytes were there already.
    pub changed: bool,
}

impl Packages {
    /// Runs the package's build command, outside any sandbox, and packs the result into its `dist/`.
    pub async fn build(&self, folder: &Path) -> Result<Built> {
        let archive = self.build_archive(folder).await?;
        let path = folder.join(OUTPUT_FOLDER).join(archive.file_name());
        let changed = std::fs::read(&path).ok().as_deref() != Some(archive.bytes());
        document::replace_file(&path, archive.bytes())?;
        Ok(Built::of(&archive, path, changed))
    }

    /// Builds a package and adds it to the registry in a folder, which is made if need be. Fails if
    /// that has other bytes under the same version.
    pub async fn publish(&self, folder: &Path, registry: &Path) -> Result<Built> {
        let registry = registry_folder(registry)?;
        let archive = self.build_archive(folder).await?;
        let changed = Registry::publish(&registry, &archive)? == Publication::Added;
        Ok(Built::of(&archive, registry.join(Release::of(&archive).path()), changed))
    }

    async fn build_archive(&self, folder: &Path) -> Result<Archive> {
        let manifest = Manifest::read(folder)?;
        if let Some(build) = &manifest.build {
            let mut shell = Command::new("sh");
            // Its output is not ours, so it stays off stdout.
            shell
                .arg("-c")
                .arg(&build.command)
                .current_dir(folder)
                .stdin(Stdio::null())
                .stdout(std::io::stderr());
            let status = tokio::task::spawn_blocking(move || shell.status())
                .await
                .map_err(Error::failed)??;
            if !status.success() {
                let file = folder.join(MANIFEST_FILE);
                return Err(invalid(
                    &file,
                    format_args!("its build command failed ({status})"),
                    "Its output is above.",
                ));
            }
        }
        self.pack(folder, &manifest).await
    }

    /// Packs a package that is already built. Its `list-tools` runs here, in the sandbox.
    pub(super) async fn pack(&self, folder: &Path, manifest: &Manifest) -> Result<Archive> {
        let path = folder.join(&manifest.package.component);
        if !path.is_file() {
            let fix = format!(
                "Run `harness build {}`, or correct `component` in {MANIFEST_FILE}.",
                folder.display()
            );
            return Err(invalid(&path, "there is no such file", fix));
        }
        let (component, cache) = (fs_err::read(&path)?, self.home.compiled());
        let compile =
            move || Ok::<_, LoadError>((Sandbox::new(cache)?.compile(&component)?, component));
        let compiled = tokio::task::spawn_blocking(compile).await.map_err(Error::failed)?;
        let (program, component) = compiled.map_err(|error| {
            invalid(&path, error, "Build it for wasm32-wasip2 against wit/, as the SDK does.")
        })?;

        let broken =
            |cause: &dyn Display| invalid(&path, cause, "Correct the package and build it again.");
        let description = program
            .describe()
            .await
            .map_err(|error| broken(&format_args!("list-tools failed. {error}")))?;
        let tools = description
            .tools
            .into_iter()
            .map(tool_info)
            .collect::<Result<_, _>>()
            .map_err(|cause| broken(&cause))?;
        let contents = Contents {
            format: Format,
            interface: description.interface,
            component_sha256: Digest::of(&component),
            tools,
        };
        Ok(Archive::pack(folder, manifest, component, &contents)?)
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
        }
    }
}

fn tool_info(
    DeclaredTool { name, description, parameters, hints }: DeclaredTool,
) -> Result<ToolInfo, String> {
    let not_a_schema =
        |cause: &dyn Display| format!("the parameters of {name:?} are not a JSON Schema: {cause}");
    let parameters = serde_json::from_str(&parameters).map_err(|error| not_a_schema(&error))?;
    ArgumentCheck::new(&parameters).map_err(|error| not_a_schema(&error))?;
    Ok(ToolInfo { name, description, parameters, hints })
}

fn invalid(file: &Path, cause: impl Display, fix: impl Display) -> Error {
    harness_packaging::Error::invalid(file.display(), cause, fix).into()
}
