//! Packs and unpacks a package as one `.tar.gz`. The same files always give the same bytes. An
//! archive is fully checked in memory before any of it is written to disk.

use std::fmt::Display;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::GzDecoder;
use harness_base::Result;
use harness_fs::Digest;

use crate::code::Files;
use crate::package::{COMPONENT_FILE, CONTENTS_FILE};
use crate::skill::SKILLS_FOLDER;
use crate::{
    Code, Contents, MANIFEST_FILE, Manifest, Package, PackageName, SKILL_FILE, Signer, Skill,
    SourceTree, document, invalid_file,
};

/// The size limit of an archive, both packed and unpacked.
pub const MAX_ARCHIVE_MIB: u64 = 256;
pub(crate) const MAX_FILES: usize = 4096;
/// The optional files and folders that are packed if they exist beside the manifest.
pub const EXTRAS: [&str; 3] = [CHANGELOG_FILE, SKILLS_FOLDER, SUITES_FOLDER];
pub(crate) const SUITES_FOLDER: &str = "suites";
const CHANGELOG_FILE: &str = "CHANGELOG.md";

/// A package archive that has been unpacked in memory and checked.
#[derive(Debug)]
pub struct Archive {
    bytes: Vec<u8>,
    files: Files,
    package: Package,
    /// The key whose signature was just checked.
    pub(crate) signer: Option<Signer>,
}

impl Archive {
    /// Packs code that is ready to run. If `place` is a folder, its changelog, skills and suites go in too.
    pub fn pack(
        place: &Path,
        manifest: &Manifest,
        code: Code,
        mut contents: Contents,
    ) -> Result<Self> {
        let mut files = Files::new();
        for name in EXTRAS.into_iter().filter(|name| place.join(name).exists()) {
            collect(place, name, &mut files)?;
        }
        let is_stray = |path: &&String| {
            let parts: Vec<_> = path.split('/').collect();
            matches!(parts[..], [_, name] | [_, _, name] if name.eq_ignore_ascii_case(SKILL_FILE))
                && !matches!(parts[..], [_, _, SKILL_FILE])
        };
        if let Some(path) = files.keys().find(is_stray) {
            return Err(invalid_file(
                place.join(path).display(),
                "it would be no skill",
                "Move it to skills/NAME/SKILL.md.",
            ));
        }
        contents.skills = files.iter().filter_map(skill).collect();
        files.extend([
            (MANIFEST_FILE.to_owned(), with_lf_line_endings(manifest.bytes.clone())),
            (CONTENTS_FILE.to_owned(), serde_json::to_vec(&contents).map_err(io::Error::from)?),
        ]);
        files.extend(code.into_files());
        Self::open(compress(&files)?, place.display())
    }

    /// Reads and checks an archive for which no index gives an expected sha256.
    pub fn read(path: &Path) -> Result<Self> {
        Self::open(read_bytes(path)?, path.display())
    }

    /// Unpacks and checks an archive. `file` names it in error messages.
    pub fn open(bytes: Vec<u8>, file: impl Display) -> Result<Self> {
        let refuse = |cause: &dyn Display| {
            invalid_file(
                &file,
                cause,
                "Nothing was unpacked. Get it again, or make it with `harness build`.",
            )
        };
        let files = decompress(&bytes)
            .map_err(|error| refuse(&format_args!("not a valid package archive: {error}")))?;
        let required =
            |name| files.get(name).ok_or_else(|| refuse(&format_args!("it has no {name}")));
        let package = Package::parse(
            Digest::of(&bytes),
            required(MANIFEST_FILE)?,
            required(CONTENTS_FILE)?,
            &file.to_string(),
        )?;
        // Compiled code is cached under this digest, so a package with a false digest could run
        // another package's code.
        let runtime = package.manifest.package.runtime;
        let (name, digest) = match runtime.interpreter() {
            Some(_) => ("its source", SourceTree::among(&files).digest()),
            None => (COMPONENT_FILE, Digest::of(required(COMPONENT_FILE)?)),
        };
        if digest != package.contents.component_sha256 {
            return Err(refuse(&format_args!(
                "{name} does not have the sha256 in {CONTENTS_FILE}"
            )));
        }
        Ok(Self { bytes, files, package, signer: None })
    }

    /// Notes that a signature by `signer` was checked, so that the store can remember it.
    #[must_use]
    pub fn checked_for(self, signer: Option<Signer>) -> Self {
        Self { signer, ..self }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn package(&self) -> &Package {
        &self.package
    }

    pub fn file_name(&self) -> String {
        let about = &self.package.manifest.package;
        file_name(&about.name, &about.version)
    }

    pub fn changelog(&self) -> Option<String> {
        self.files.get(CHANGELOG_FILE).map(|bytes| document::decode_lossy(bytes))
    }

    /// Returns the unpacked files. Each path is relative and has no `..`.
    pub(crate) fn files(&self) -> &Files {
        &self.files
    }
}

/// Returns an archive's path relative to a registry's root.
pub fn path_in_registry(name: &PackageName, version: &semver::Version) -> String {
    format!("{name}/{}", file_name(name, version))
}

fn file_name(name: &PackageName, version: &semver::Version) -> String {
    format!("{name}-{version}.tar.gz")
}

/// Reads an archive or a component, unless the file is too large to be one.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let metadata = fs_err::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_ARCHIVE_MIB << 20 {
        let cause = format_args!("it is not a file of at most {MAX_ARCHIVE_MIB} MiB");
        return Err(invalid_file(path.display(), cause, "Name a package archive or a component."));
    }
    Ok(fs_err::read(path)?)
}

fn skill((path, content): (&String, &Vec<u8>)) -> Option<Skill> {
    let [SKILLS_FOLDER, name, SKILL_FILE] = path.split('/').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(Skill::parse(name, &document::decode_lossy(content)))
}

fn collect(folder: &Path, name: &str, files: &mut Files) -> Result<()> {
    let path = folder.join(name);
    let kind = fs_err::symlink_metadata(&path)?.file_type();
    if kind.is_file() {
        files.insert(name.to_owned(), with_lf_line_endings(read_bytes(&path)?));
    } else if kind.is_dir() {
        for entry in fs_err::read_dir(&path)? {
            let inner = entry?.file_name().display().to_string();
            // Skip dotfiles such as .env, .git and .DS_Store, since publishing cannot be undone.
            if !inner.starts_with('.') {
                collect(folder, &format!("{name}/{inner}"), files)?;
            }
        }
    } else {
        return Err(invalid_file(
            path.display(),
            "a package holds only plain files",
            "Put a copy in its place.",
        ));
    }
    Ok(())
}

/// Converts CRLF to LF in text files. Git may check text out with CRLF, and a pinned folder must
/// pack to the same bytes everywhere.
pub(crate) fn with_lf_line_endings(content: Vec<u8>) -> Vec<u8> {
    match str::from_utf8(&content) {
        Ok(text) if !text.contains('\0') => crate::document::without_crlf(text).into_bytes(),
        _ => content,
    }
}

/// Builds a reproducible `.tar.gz`: files are sorted by name, with a fixed time, owner and mode.
fn compress(files: &Files) -> io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(0);
        header.set_uid(0);
        header.set_gid(0);
        tar.append_data(&mut header, path, content.as_slice())?;
    }
    Ok(gzip(&tar.into_inner()?))
}

/// Compresses without flate2. Its compressor, and so each archive's sha256, would depend on the
/// features that other crates enable.
fn gzip(plain: &[u8]) -> Vec<u8> {
    /// A gzip header for deflate at maximum compression, with no file name, time or OS.
    const HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 2, 0xFF];
    let checksum = crc32fast::hash(plain);
    let length = plain.len() as u32;
    let packed = miniz_oxide::deflate::compress_to_vec(plain, 9);
    [&HEADER, packed.as_slice(), &checksum.to_le_bytes(), &length.to_le_bytes()].concat()
}

fn decompress(bytes: &[u8]) -> io::Result<Files> {
    // The cap on the stream also bounds long names, which the tar reader keeps in memory.
    let mut stream = GzDecoder::new(bytes).take(MAX_ARCHIVE_MIB << 20);
    // Reading to the end verifies gzip's own checksum, and detects truncation.
    let files =
        untar(&mut stream).and_then(|it| io::copy(&mut stream, &mut io::sink()).map(|_| it));
    if stream.limit() == 0 { Err(too_large()) } else { files }
}

pub(crate) fn too_large() -> io::Error {
    io::Error::other(format!("it unpacks to more than {MAX_ARCHIVE_MIB} MiB or {MAX_FILES} files"))
}

fn untar(stream: impl Read) -> io::Result<Files> {
    let mut tar = tar::Archive::new(stream);
    let limit = MAX_ARCHIVE_MIB << 20;
    let mut files = Files::new();
    for (count, entry) in tar.entries()?.enumerate() {
        let mut entry = entry?;
        if count >= MAX_FILES || entry.raw_file_position().saturating_add(entry.size()) > limit {
            return Err(too_large());
        }
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let refuse = |why| Err(io::Error::other(format!("{path:?} {why}")));
        let kind = entry.header().entry_type();
        if !is_plain_relative(if kind.is_dir() { path.trim_end_matches('/') } else { &path }) {
            return refuse("is not a plain path inside the package");
        } else if kind.is_dir() {
            continue;
        } else if !kind.is_file() {
            return refuse("is a link or a special file");
        } else if clashes(&files, &path) {
            return refuse("clashes with another entry");
        }
        let mut content = Vec::new();
        entry.read_to_end(&mut content)?;
        files.insert(path, content);
    }
    Ok(files)
}

pub(crate) fn is_plain_relative(path: &str) -> bool {
    let is_odd = |letter: char| {
        letter.is_control() || matches!(letter, '\\' | ':' | char::REPLACEMENT_CHARACTER)
    };
    path.len() <= 255
        && !path.contains(is_odd)
        && path.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

/// Returns whether `path` conflicts with an earlier entry, ignoring case: either the paths are
/// equal, or one is a file where the other needs a folder.
fn clashes(files: &Files, path: &str) -> bool {
    let covers = |outer: &str, inner: &str| {
        inner.get(..outer.len()).is_some_and(|start| start.eq_ignore_ascii_case(outer))
            && matches!(inner.as_bytes().get(outer.len()), None | Some(b'/'))
    };
    files.keys().any(|other| covers(other, path) || covers(path, other))
}
