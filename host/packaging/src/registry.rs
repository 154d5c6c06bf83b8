//! A registry is static files: an index, and the archives that it lists.

use std::path::{Path, PathBuf};

use crate::{Archive, Digest, Error, Index, Release, Result, Source, archive, document};

const INDEX_FILE: &str = "index.toml";
const INDEX_FIX: &str = "Get a fresh copy of the registry, or tell its owner.";

/// Paths below a registry's root, with their contents.
pub type EmbeddedFiles = &'static [(&'static str, &'static [u8])];

#[derive(Debug)]
pub enum Registry {
    /// The first-party registry, inside the binary.
    Embedded(EmbeddedFiles),
    Folder(PathBuf),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Publication {
    Added,
    /// The index already lists these very bytes. A lost or damaged archive was put back.
    Unchanged,
}

impl Registry {
    pub fn source(&self) -> Source {
        match self {
            Self::Embedded(_) => Source::FirstParty,
            Self::Folder(root) => Source::Registry(root.clone()),
        }
    }

    /// The index's name in a message.
    pub fn index_name(&self) -> String {
        self.name_of(INDEX_FILE)
    }

    pub fn index(&self) -> Result<Index> {
        let fix = format!("Name a folder that holds an {INDEX_FILE}; `harness publish` makes one.");
        document::parse(&self.read(INDEX_FILE, &fix)?, self.index_name(), INDEX_FIX)
    }

    /// Reads an archive. Its sha256 is checked before a byte of it is parsed.
    pub fn fetch(&self, release: &Release) -> Result<Archive> {
        let file = self.name_of(&release.path());
        let bytes = self.read(&release.path(), INDEX_FIX)?;
        let actual = Digest::of(&bytes);
        if actual != release.sha256 {
            return Err(Error::WrongDigest {
                file,
                listed_in: self.index_name(),
                expected: release.sha256,
                actual,
            });
        }
        let archive = Archive::open(bytes, &file)?;
        let found = Release::of(&archive);
        if (&found.name, &found.version, &found.capabilities)
            != (&release.name, &release.version, &release.capabilities)
        {
            let cause = format!(
                "its name, version or capabilities differ from what {} lists",
                self.index_name()
            );
            return Err(Error::invalid(file, cause, INDEX_FIX));
        }
        Ok(archive)
    }

    /// Adds an archive to the registry in `root`, which is made if need be. A version is never
    /// replaced.
    pub fn publish(root: &Path, archive: &Archive) -> Result<Publication> {
        let _lock = document::lock_folder(root)?;
        let index_path = root.join(INDEX_FILE);
        let mut index: Index =
            document::read_or_default(&index_path, "Correct it, or restore it from a copy.")?;
        let today = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
        let release = Release { date: today, ..Release::of(archive) };

        if let Some(published) =
            index.releases_of(&release.name).find(|other| other.version == release.version)
        {
            if published.sha256 == release.sha256 {
                let path = root.join(release.path());
                if archive::read_bytes(&path).ok().as_deref() != Some(archive.bytes()) {
                    document::replace_file(&path, archive.bytes())?;
                }
                return Ok(Publication::Unchanged);
            }
            let cause = format!(
                "{} {} is already published, with other content",
                release.name, release.version
            );
            return Err(Error::invalid(
                index_path.display(),
                cause,
                "Raise `version` in package.toml.",
            ));
        }
        // The archive goes first, so that the index never lists what is not there.
        document::replace_file(&root.join(release.path()), archive.bytes())?;
        index.releases.push(release);
        index.releases.sort_by(|a, b| (&a.name, &a.version).cmp(&(&b.name, &b.version)));
        document::write(&index_path, &index)?;
        Ok(Publication::Added)
    }

    fn read(&self, path: &str, fix_if_missing: &str) -> Result<Vec<u8>> {
        let missing =
            || Error::invalid(self.name_of(path), "there is no such file", fix_if_missing);
        match self {
            Self::Embedded(files) => files
                .iter()
                .find(|(name, _)| *name == path)
                .map(|(_, bytes)| bytes.to_vec())
                .ok_or_else(missing),
            Self::Folder(root) if root.join(path).exists() => archive::read_bytes(&root.join(path)),
            Self::Folder(_) => Err(missing()),
        }
    }

    fn name_of(&self, path: &str) -> String {
        match self {
            Self::Embedded(_) => format!("the built-in {path}"),
            Self::Folder(root) => root.join(path).display().to_string(),
        }
    }
}
