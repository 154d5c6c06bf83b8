//! Adds releases to a registry, and yanks them.

use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_packaging::{Archive, Location, PackageName, Release, Signer};
use semver::Version;

use crate::signature::Signature;
use crate::{Client, Files, Publication, Registries, folder, pages};

#[derive(Debug, Clone, Default)]
pub struct PublishOptions {
    /// The file of the SSH key to sign with.
    pub key: Option<PathBuf>,
    /// Write no web pages beside the index.
    pub no_pages: bool,
}

/// Fails for a registry that cannot be published to, so that the caller need not build for nothing.
pub fn check_writable(root: &Location) -> Result<()> {
    if !matches!(root, Location::Url(_)) {
        return Ok(());
    }
    Err(Error::usage(format_args!("{root} is static files, which cannot be written over HTTP"))
        .with_hint(
            "Name the folder that it serves, or a copy that you then upload. Start a git URL with \
             git+, and an OCI registry with oci://.",
        ))
}

impl Registries {
    /// Publishes an archive, and returns what that changed and who signed it. Fails if the registry has
    /// that version with other content or another signer.
    pub async fn publish(
        &self,
        root: &Location,
        archive: &Archive,
        options: &PublishOptions,
    ) -> Result<(Publication, Option<Signer>)> {
        let signature = match &options.key {
            Some(key) => Some(Signature::make(&self.context.programs, key, archive.bytes()).await?),
            None => None,
        };
        let release = Release {
            date: jiff::Timestamp::now().strftime("%Y-%m-%d").to_string(),
            signer: signature.as_ref().map(|it| it.signer),
            ..Release::of(archive)
        };
        let signature = signature.as_ref().map(|it| it.bytes.as_slice());
        let Release { name, version, signer, .. } = &release;
        let publication = if let Client::Oci(oci) = &*self.client(root) {
            let pushed = oci.publish(&release, archive, signature).await;
            pushed.map_err(|failure| failure.about(root.name_of_archive(name, version)))?
        } else {
            let add = |folder: &Path| {
                let publication = folder::publish(folder, &release, archive, signature)?;
                if !options.no_pages {
                    self.write_pages(folder, name);
                }
                Ok(publication)
            };
            self.edit(root, &format!("Publish {name} {version}"), add).await?
        };
        Ok((publication, *signer))
    }

    /// Yanks a version for a reason, which may be empty. With `None`, restores it.
    pub async fn set_yanked(
        &self,
        root: &Location,
        name: &PackageName,
        version: &Version,
        reason: Option<&str>,
    ) -> Result<()> {
        if let Client::Oci(oci) = &*self.client(root) {
            let marked = oci.set_yanked(name, version, reason).await;
            return marked.map_err(|failure| failure.about(root.name_of_archive(name, version)));
        }
        let verb = if reason.is_some() { "Yank" } else { "Restore" };
        let mark = |folder: &Path| self.set_yanked_in_folder(folder, name, version, reason);
        self.edit(root, &format!("{verb} {name} {version}"), mark).await
    }

    /// Like [`Self::set_yanked`], for a registry that needs no waiting.
    pub fn set_yanked_in_folder(
        &self,
        folder: &Path,
        name: &PackageName,
        version: &Version,
        reason: Option<&str>,
    ) -> Result<()> {
        folder::set_yanked(folder, name, version, reason)?;
        if pages::exist(folder, name) {
            self.write_pages(folder, name);
        }
        Ok(())
    }

    /// Changes the files of a registry. In a git repository, that is one commit with this message.
    async fn edit<T>(
        &self,
        root: &Location,
        message: &str,
        change: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        check_writable(root)?;
        match &*self.client(root) {
            Client::Files(Files::Folder(folder)) => change(folder),
            Client::Files(Files::Git(git)) => {
                let clone = git.check_out().await.map_err(|failure| failure.about(root))?;
                let in_clone = format!("{}/", clone.path().display());
                let outcome = change(clone.path()).map_err(|error| {
                    // The user knows the repository, and not its temporary clone.
                    let cause = error.message().replace(&in_clone, &root.name_of(""));
                    Error::failed(cause).with_hint(error.hint().unwrap_or_default())
                })?;
                git.push(clone.path(), message).await.map_err(|failure| failure.about(root))?;
                Ok(outcome)
            }
            _ => Err(Error::usage(format_args!("{root} has no files to change"))),
        }
    }

    /// The release is published by now, so a failure here is only a warning.
    fn write_pages(&self, folder: &Path, changed: &PackageName) {
        if let Err(error) = pages::write(folder, changed, &self.context.reporter) {
            self.context
                .reporter
                .warn(format_args!("the registry's pages were not updated: {error}"));
        }
    }
}
