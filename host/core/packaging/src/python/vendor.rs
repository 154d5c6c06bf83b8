//! A package's vendored dependencies: a folder of wheels, and a `requirements.txt` with their hashes.

use std::fmt::Write;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use harness_base::{Error, Result, shell_word};
use harness_fs::{AtomicFile, Digest};

use super::Requirement;
use super::folder::is_native;
use crate::archive::{MAX_FILES, is_plain_relative};
use crate::code::Files;
use crate::{MANIFEST_FILE, MAX_ARCHIVE_MIB, Manifest, document, invalid_file, read_bytes};

const LOCK_FILE: &str = "requirements.txt";
const HEADER: &str = "# Made by `harness build` for the dependencies below. Commit this folder.";
const DECLARED_PREFIX: &str = "#   ";
const HASH_PREFIX: &str = " --hash=sha256:";
/// Where the interpreter looks for dependencies.
const UNPACKED_FOLDER: &str = "site-packages";

/// One line of `requirements.txt`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wheel {
    /// The name and the exact version.
    pub requirement: Requirement,
    pub sha256: Digest,
}

/// What a package declares, and what its folder of wheels has.
#[derive(Debug)]
pub struct Vendor {
    pub declared: Vec<Requirement>,
    lock_path: PathBuf,
    lock: Option<String>,
    /// The manifest or the script, and its text.
    declared_in: (PathBuf, String),
}

pub(super) fn lock_of_folder(folder: &Path) -> PathBuf {
    folder.join("vendor").join(LOCK_FILE)
}

pub(super) fn lock_of_script(script: &Path) -> PathBuf {
    script.with_extension("vendor").join(LOCK_FILE)
}

impl Vendor {
    pub fn of_folder(folder: &Path, manifest: &Manifest) -> Result<Self> {
        let path = lock_of_folder(folder);
        let lock = document::read_at_most(&path, document::MAX_CONFIG_MIB)?;
        let text = document::decode_lossy(&manifest.bytes);
        Ok(Self::new(path, lock, manifest, &folder.join(MANIFEST_FILE), text))
    }

    pub(super) fn new(
        lock_path: PathBuf,
        lock: Option<Vec<u8>>,
        manifest: &Manifest,
        file: &Path,
        text: String,
    ) -> Self {
        Self {
            declared: manifest.python.clone().unwrap_or_default().dependencies,
            lock_path,
            lock: lock.as_deref().map(document::decode_lossy),
            declared_in: (file.to_owned(), text),
        }
    }

    /// Returns the locked wheels, or `None` if the lock is not for the declared dependencies.
    pub fn locked(&self) -> Result<Option<Vec<Wheel>>> {
        if self.declared.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let (locked_for, wheels) = self.parse_lock()?;
        Ok(self.declared.iter().map(Requirement::to_string).eq(locked_for).then_some(wheels))
    }

    /// Returns the path of a wheel, if the folder has one with its hash.
    pub fn find(&self, wheel: &Wheel) -> Option<PathBuf> {
        let entries = self.folder().read_dir().ok()?.flatten().map(|entry| entry.path());
        let mut same_version =
            entries.filter(|it| Requirement::of_wheel(it).as_ref() == Some(&wheel.requirement));
        same_version.find(|path| read_bytes(path).is_ok_and(|it| Digest::of(&it) == wheel.sha256))
    }

    /// Copies wheels into the folder, and returns their lines.
    pub fn add(&self, wheels: &[PathBuf]) -> Result<Vec<Wheel>> {
        let copy = |path: &PathBuf| {
            let unnamed = || Error::failed(format_args!("{} is no wheel", path.display()));
            let requirement = Requirement::of_wheel(path).ok_or_else(unnamed)?;
            let bytes = read_bytes(path)?;
            AtomicFile::new(&self.folder().join(path.file_name().unwrap_or_default()))
                .write(&bytes)?;
            Ok(Wheel { requirement, sha256: Digest::of(&bytes) })
        };
        wheels.iter().map(copy).collect()
    }

    /// Locks the declared dependencies to `wheels`, and removes those that were locked before.
    pub fn lock(&self, wheels: &[Wheel]) -> Result<()> {
        let (_, before) = self.parse_lock()?;
        let mut text = format!("{HEADER}\n");
        for requirement in &self.declared {
            let _ = writeln!(text, "{DECLARED_PREFIX}{requirement}");
        }
        for Wheel { requirement, sha256 } in wheels {
            let _ = writeln!(text, "{requirement}{HASH_PREFIX}{sha256}");
        }
        AtomicFile::new(&self.lock_path).write(text.as_bytes())?;
        let mut outdated =
            before.iter().filter(|it| !wheels.contains(it)).flat_map(|it| self.find(it));
        Ok(outdated.try_for_each(fs_err::remove_file)?)
    }

    /// Returns the file and the line that declare `requirement`.
    pub fn place_of(&self, requirement: &Requirement) -> String {
        let (file, text) = &self.declared_in;
        let forms = [format!("\"{requirement}"), format!("'{requirement}")];
        let lines = text.lines().zip(1..).skip_while(|(line, _)| !line.contains("dependencies"));
        match lines.into_iter().find(|(line, _)| forms.iter().any(|it| line.contains(it))) {
            Some((_, number)) => format!("{}, line {number}", file.display()),
            None => file.display().to_string(),
        }
    }

    /// Returns the files of the locked wheels. Fails unless each wheel has its hash.
    pub(super) fn unpack(&self) -> Result<Files> {
        let (file, _) = &self.declared_in;
        let package =
            if file.ends_with(MANIFEST_FILE) { file.parent().unwrap_or(file) } else { file };
        let fix = format!("Run `harness build {}`.", shell_word(&package.to_string_lossy()));
        let outdated =
            || invalid_file(file.display(), "its dependencies are not vendored yet", &fix);
        let mut files = Files::new();
        for wheel in self.locked()?.ok_or_else(outdated)? {
            let bytes = self.find(&wheel).map(|path| read_bytes(&path)).transpose()?;
            let bytes = bytes.filter(|it| Digest::of(it) == wheel.sha256).ok_or_else(|| {
                let cause = format!("no wheel beside it has the sha256 of {}", wheel.requirement);
                invalid_file(self.lock_path.display(), cause, &fix)
            })?;
            unzip(&bytes, &mut files).map_err(|cause| {
                let cause =
                    format_args!("the wheel of {} cannot be used: {cause}", wheel.requirement);
                invalid_file(self.place_of_wheel(&wheel), cause, "Depend on pure Python only.")
            })?;
        }
        Ok(files)
    }

    fn place_of_wheel(&self, wheel: &Wheel) -> String {
        let is_it = |declared: &&Requirement| declared.name() == wheel.requirement.name();
        self.place_of(self.declared.iter().find(is_it).unwrap_or(&wheel.requirement))
    }

    fn folder(&self) -> &Path {
        self.lock_path.parent().unwrap_or(&self.lock_path)
    }

    /// Returns the dependencies that the lock was made for, and its wheels.
    fn parse_lock(&self) -> Result<(Vec<&str>, Vec<Wheel>)> {
        let mut lines = self.lock.as_deref().unwrap_or(HEADER).lines().map(str::trim_end);
        let damaged = || {
            let fix = "Move it out of the way, and run `harness build`.";
            invalid_file(self.lock_path.display(), "it is not as `harness build` writes it", fix)
        };
        if lines.next() != Some(HEADER) {
            return Err(damaged());
        }
        let (comments, entries): (Vec<_>, Vec<_>) =
            lines.filter(|line| !line.is_empty()).partition(|line| line.starts_with('#'));
        let wheel = |line: &str| {
            let (requirement, sha256) = line.split_once(HASH_PREFIX)?;
            Some(Wheel { requirement: requirement.parse().ok()?, sha256: sha256.parse().ok()? })
        };
        let wheels = entries.into_iter().map(wheel).collect::<Option<_>>().ok_or_else(damaged)?;
        Ok((comments.iter().filter_map(|it| it.strip_prefix(DECLARED_PREFIX)).collect(), wheels))
    }
}

fn unzip(wheel: &[u8], files: &mut Files) -> io::Result<()> {
    let mut room =
        (MAX_ARCHIVE_MIB << 20).saturating_sub(files.values().map(|it| it.len() as u64).sum());
    let mut zip = zip::ZipArchive::new(Cursor::new(wheel))?;
    for index in 0..zip.len() {
        let entry = zip.by_index(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        // Of a wheel's `.data` folder, only `purelib` is for importing.
        let name = match name.split_once('/') {
            Some((top, rest)) if top.ends_with(".data") => rest.strip_prefix("purelib/"),
            _ => Some(name.as_str()),
        };
        let Some(name) = name.filter(|_| !entry.is_dir()) else { continue };
        if is_native(name.as_ref()) {
            return Err(io::Error::other(format!("{name} is native code")));
        } else if !is_plain_relative(name) {
            return Err(io::Error::other(format!("{name:?} is not a plain path")));
        }
        let mut content = Vec::new();
        room -= entry.take(room).read_to_end(&mut content)? as u64;
        if room == 0 || files.len() >= MAX_FILES {
            return Err(crate::archive::too_large());
        }
        files.insert(format!("{UNPACKED_FOLDER}/{name}"), content);
    }
    Ok(())
}
