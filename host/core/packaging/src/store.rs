//! Stores unpacked packages, each in a folder named after its archive's sha256.
//!
//! A folder is added atomically, by one rename, and its files never change. It also holds the archive,
//! against which the unpacked files can be verified.

use std::collections::BTreeMap;
use std::io;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};

use harness_base::Result;
use harness_fs::Digest;

use crate::package::{COMPONENT_FILE, CONTENTS_FILE};
use crate::{
    Archive, LockedPackage, MANIFEST_FILE, Manifest, Package, Signer, SourceTree, invalid_file,
};

const ARCHIVE_FILE: &str = "archive.tar.gz";
/// The file with the digests of the package's description. It is checked before each use, because
/// the archive is too large to hash that often.
const CHECKSUMS_FILE: &str = "seal";
const OWN_FILES: [&str; 2] = [ARCHIVE_FILE, CHECKSUMS_FILE];
/// The start of the name of an empty file, which records that a signer's signature was checked.
const SIGNER_MARK: &str = "signed-by-";
const UNPACKED_FOLDER: &str = "package";
const SYNC_THREADS: usize = 32;
const REPAIR: &str = "Install the package again to repair it.";

/// A content-addressed folder of unpacked packages.
#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    /// Where a package is put together or taken apart.
    pub const STAGING_FOLDER: &str = ".staging";

    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// Reads a package's description, and not its component. Fails if it was changed.
    pub fn package(&self, digest: Digest) -> Result<Package> {
        let folder = self.unpacked(digest);
        let manifest = read(&folder.join(MANIFEST_FILE))?;
        let contents = read(&folder.join(CONTENTS_FILE))?;
        if read(&self.entry(digest).join(CHECKSUMS_FILE))?
            != checksums(digest, &manifest, &contents)
        {
            return Err(invalid_file(
                folder.display(),
                format_args!("{MANIFEST_FILE} or {CONTENTS_FILE} was changed"),
                REPAIR,
            ));
        }
        Package::parse(digest, &manifest, &contents, &folder.display().to_string())
    }

    /// Reads a package's component. Fails if it is not the one that was packed.
    pub fn component(&self, package: &Package) -> Result<Vec<u8>> {
        read_checked(
            &self.unpacked(package.digest).join(COMPONENT_FILE),
            package.contents.component_sha256,
        )
    }

    /// Reads a source package's files from its archive, which is checked against its sha256.
    pub fn source(&self, package: &Package) -> Result<SourceTree> {
        Ok(SourceTree::among(self.archive(package.digest)?.files()))
    }

    pub fn folder(&self) -> &Path {
        &self.root
    }

    /// Reads a package's manifest, from whichever copy is still good enough to name the package.
    pub fn manifest_of_damaged(&self, digest: Digest) -> Option<Manifest> {
        let path = self.unpacked(digest).join(MANIFEST_FILE);
        (self.package(digest).map(|it| it.manifest))
            .or_else(|_| self.archive(digest).map(|it| it.package().manifest.clone()))
            .or_else(|_| Manifest::parse(&read(&path)?, path.display()))
            .ok()
    }

    pub fn has(&self, digest: Digest) -> bool {
        self.entry(digest).exists()
    }

    /// Whether the package is stored, and was found to have the signature that it should.
    pub fn has_checked(&self, package: &LockedPackage) -> bool {
        match package.signer {
            Some(signer) => self.signer_mark(package.sha256, signer).exists(),
            None => self.has(package.sha256),
        }
    }

    /// Reads a stored archive. Fails if it is missing, or does not have this sha256.
    pub fn archive(&self, digest: Digest) -> Result<Archive> {
        let path = self.entry(digest).join(ARCHIVE_FILE);
        Archive::open(read_checked(&path, digest)?, path.display())
    }

    /// Returns the folder of a package's skills, which exists only if it has any.
    pub fn skills(&self, digest: Digest) -> PathBuf {
        self.unpacked(digest).join(crate::skill::SKILLS_FOLDER)
    }

    /// Returns the folder of a package's benchmark suites, which exists only if it has any.
    pub fn suites(&self, digest: Digest) -> PathBuf {
        self.unpacked(digest).join(crate::archive::SUITES_FOLDER)
    }

    /// Checks the archive against its sha256, and the unpacked files against the archive.
    pub fn verify(&self, digest: Digest) -> Result<()> {
        let archive = self.archive(digest)?;
        let folder = self.unpacked(digest);
        for (name, content) in archive.files() {
            read_checked(&folder.join(name), Digest::of(content))?;
        }
        let entries = fs_err::read_dir(self.entry(digest))?.flatten();
        let marks = entries.filter(|it| it.file_name().to_string_lossy().starts_with(SIGNER_MARK));
        let expected = archive.files().len() + OWN_FILES.len() + marks.count();
        if count_files(&self.entry(digest))? != expected {
            return Err(invalid_file(
                self.entry(digest).display(),
                "it holds files that are not in the archive",
                REPAIR,
            ));
        }
        self.package(digest).map(drop)
    }

    /// Adds packages, or repairs damaged copies. The caller holds the inventory's lock.
    pub(crate) fn add(&self, archives: &[&Archive]) -> Result<()> {
        let mut missing: BTreeMap<_, _> =
            archives.iter().map(|it| (it.package().digest, *it)).collect();
        missing.retain(|digest, _| self.verify(*digest).is_err());
        missing.keys().try_for_each(|digest| self.remove(*digest))?;
        if !missing.is_empty() {
            let staging = self.empty_staging()?;
            let mut written = Vec::new();
            for (digest, archive) in &missing {
                written.extend(unpack(archive, &staging.join(digest.to_string()))?);
            }
            sync_all(&written)?;
            for digest in missing.keys() {
                fs_err::rename(staging.join(digest.to_string()), self.entry(*digest))?;
            }
            fs_err::remove_dir(staging)?;
        }
        let mut marks = archives
            .iter()
            .filter_map(|it| Some(self.signer_mark(it.package().digest, it.signer?)));
        Ok(marks.try_for_each(|mark| fs_err::write(mark, ""))?)
    }

    /// Removes a package, if it is stored. The caller holds the inventory's lock.
    pub(crate) fn remove(&self, digest: Digest) -> Result<()> {
        if self.has(digest) {
            fs_err::rename(self.entry(digest), self.empty_staging()?)?;
            self.empty_staging()?;
        }
        Ok(())
    }

    /// Returns the staging path, after deleting whatever is there, as from an interrupted install.
    fn empty_staging(&self) -> io::Result<PathBuf> {
        let staging = self.root.join(Self::STAGING_FOLDER);
        if staging.exists() {
            fs_err::remove_dir_all(&staging)?;
        }
        Ok(staging)
    }

    pub fn entry(&self, digest: Digest) -> PathBuf {
        self.root.join(digest.to_string())
    }

    fn signer_mark(&self, digest: Digest, signer: Signer) -> PathBuf {
        self.entry(digest).join(format!("{SIGNER_MARK}{}", signer.0))
    }

    fn unpacked(&self, digest: Digest) -> PathBuf {
        self.entry(digest).join(UNPACKED_FOLDER)
    }
}

fn checksums(archive: Digest, manifest: &[u8], contents: &[u8]) -> Vec<u8> {
    format!("{archive} {} {}\n", Digest::of(manifest), Digest::of(contents)).into_bytes()
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| invalid_file(path.display(), error, REPAIR))
}

fn read_checked(path: &Path, expected: Digest) -> Result<Vec<u8>> {
    let content = read(path)?;
    match Digest::of(&content) {
        actual if actual == expected => Ok(content),
        actual => {
            let cause = format_args!("it was changed: its sha256 is {actual}, not {expected}");
            Err(invalid_file(path.display(), cause, REPAIR))
        }
    }
}

/// Writes an entry's files into `folder`, and returns their paths.
fn unpack(archive: &Archive, folder: &Path) -> io::Result<Vec<PathBuf>> {
    let files = archive.files();
    let seal = checksums(archive.package().digest, &files[MANIFEST_FILE], &files[CONTENTS_FILE]);
    let own = [(folder.join(ARCHIVE_FILE), archive.bytes()), (folder.join(CHECKSUMS_FILE), &seal)];
    let unpacked =
        files.iter().map(|(name, it)| (folder.join(UNPACKED_FOLDER).join(name), &it[..]));
    let write = |(path, content): (PathBuf, &[u8])| {
        fs_err::create_dir_all(path.parent().unwrap_or(folder))?;
        fs_err::write(&path, content).map(|()| path)
    };
    own.into_iter().chain(unpacked).map(write).collect()
}

/// Flushes files to the disk. Each flush mostly waits, and the disk serves many with one write.
fn sync_all(files: &[PathBuf]) -> io::Result<()> {
    let sync =
        |files: &[PathBuf]| files.iter().try_for_each(|it| fs_err::File::open(it)?.sync_all());
    std::thread::scope(|scope| {
        let shares = files.chunks(files.len().div_ceil(SYNC_THREADS));
        let threads: Vec<_> = shares.map(|share| scope.spawn(move || sync(share))).collect();
        threads
            .into_iter()
            .try_for_each(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

fn count_files(folder: &Path) -> io::Result<usize> {
    let count = |entry: fs_err::DirEntry| {
        if entry.file_type()?.is_dir() { count_files(&entry.path()) } else { Ok(1) }
    };
    fs_err::read_dir(folder)?.map(|entry| count(entry?)).sum()
}
