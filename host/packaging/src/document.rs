//! Reads and writes the TOML files that people edit or that `harness` keeps.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The newest version of each TOML format. A file says its own in a top-level `format` key.
pub const FORMAT: u32 = 1;

/// Parsed, TOML can take thirty times its size. An index of 10,000 versions has about 3 MiB.
pub const MAX_INDEX_MIB: u64 = 16;
/// For settings, a manifest or a lock, which may be a stranger's.
pub const MAX_TYPED_MIB: u64 = 1;
const MAX_MIB: u64 = 64;

/// The `format` key. It is 1 when left out, and a newer one than [`FORMAT`] does not parse.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Format;

impl TryFrom<u32> for Format {
    type Error = String;

    fn try_from(format: u32) -> Result<Self, String> {
        (format == FORMAT).then_some(Self).ok_or_else(|| format!("there is no format {format}"))
    }
}

impl From<Format> for u32 {
    fn from(_: Format) -> Self {
        FORMAT
    }
}

/// Parses a document as an editor on any system may have saved it. `fix` ends the message of a
/// failure, unless there is a better one.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], file: impl Display, fix: &str) -> Result<T> {
    let text = decode(bytes).ok_or_else(|| not_text(&file))?;
    toml::from_str(&text).map_err(|error| explain(&text, &error, &file, fix))
}

/// Like [`parse`], from a file that need not exist.
pub fn read_or_default<T: DeserializeOwned + Default>(path: &Path, fix: &str) -> Result<T> {
    parse_or_default(read_if_there(path)?.as_deref(), path, fix)
}

pub(crate) fn parse_or_default<T: DeserializeOwned + Default>(
    bytes: Option<&[u8]>,
    path: &Path,
    fix: &str,
) -> Result<T> {
    bytes.map_or_else(|| Ok(T::default()), |bytes| parse(bytes, path.display(), fix))
}

pub fn read_if_there(path: &Path) -> Result<Option<Vec<u8>>> {
    read_at_most(path, MAX_MIB)
}

/// A cloned project can have a link to a device or a pipe under any name.
pub fn read_at_most(path: &Path, max_mib: u64) -> Result<Option<Vec<u8>>> {
    use io::ErrorKind::{NotADirectory, NotFound};

    match fs_err::metadata(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Ok(metadata) if !metadata.is_file() || metadata.len() > max_mib << 20 => {
            let cause = format_args!("it is not a file of at most {max_mib} MiB");
            Err(Error::invalid(path.display(), cause, "Move it out of the way."))
        }
        _ => Ok(Some(fs_err::read(path)?)),
    }
}

/// Text as any system saves it, from what may be a pipe with no end.
pub fn read_text(source: impl io::Read, max_kib: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    io::Read::read_to_end(&mut source.take((max_kib << 10) + 1), &mut bytes)?;
    if bytes.len() as u64 > max_kib << 10 {
        let size = if max_kib < 1024 {
            format!("{max_kib} KiB")
        } else {
            format!("{} MiB", max_kib >> 10)
        };
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is larger than {size}"),
        ));
    }
    decode(&bytes).ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text"))
}

pub(crate) fn to_text(document: &impl Serialize) -> Result<String> {
    Ok(toml::to_string(document).map_err(io::Error::other)?)
}

pub(crate) fn write(path: &Path, document: &impl Serialize) -> Result<()> {
    Ok(replace_file(path, to_text(document)?.as_bytes())?)
}

/// Changes a file's text, which is empty if there is no file. Its encoding and line endings stay.
pub fn edit(path: &Path, change: impl FnOnce(String) -> Result<String>) -> Result<()> {
    let old = read_if_there(path)?.unwrap_or_default();
    let text = decode(&old).ok_or_else(|| not_text(&path.display()))?;
    let mut new = change(text.replace("\r\n", "\n"))?;
    if text.contains("\r\n") {
        new = new.replace('\n', "\r\n");
    }
    let units = || "\u{FEFF}".encode_utf16().chain(new.encode_utf16());
    let new = match old[..] {
        [0xFF, 0xFE, ..] => units().flat_map(u16::to_le_bytes).collect(),
        [0xFE, 0xFF, ..] => units().flat_map(u16::to_be_bytes).collect(),
        [0xEF, 0xBB, 0xBF, ..] => format!("\u{FEFF}{new}").into_bytes(),
        _ => new.into_bytes(),
    };
    if new == old { Ok(()) } else { Ok(replace_file(path, &new)?) }
}

/// Where to write a project's file: through a link only if that stays in the project, which may be a
/// stranger's.
pub fn in_project(folder: &Path, name: &str) -> Result<PathBuf> {
    let path = folder.join(name);
    match path.canonicalize() {
        Ok(real) if !real.starts_with(folder.canonicalize()?) => Err(Error::invalid(
            path.display(),
            "it is a link that leaves the project, and is not written through",
            "Put a copy in its place.",
        )),
        real => Ok(real.unwrap_or(path)),
    }
}

/// Writes a file so that a reader, or a crash, finds the old content or the new.
pub fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs_err::create_dir_all(folder)?;
    // Made by `File::create`, so that it gets the umask's mode and not a temporary file's.
    let mut staged =
        tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    if let Ok(old) = path.metadata() {
        staged.as_file().set_permissions(old.permissions())?;
    }
    staged.write_all(content)?;
    staged.as_file().sync_all()?;
    fs_err::rename(staged.path(), path)
}

/// Waits for the sole right to change what is in `folder`. It lasts until the file is dropped.
pub fn lock_folder(folder: &Path) -> io::Result<std::fs::File> {
    fs_err::create_dir_all(folder)?;
    let lock = fs_err::File::open(folder)?.into_parts().0;
    lock.lock()?;
    Ok(lock)
}

/// The candidate that `word` is most likely a slip for.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored =
        candidates.into_iter().map(|candidate| (strsim::jaro_winkler(word, candidate), candidate));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Windows, and git on it, end lines so.
pub fn without_crlf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// UTF-8, or UTF-16 with a BOM, which is what Windows PowerShell writes.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, []) = rest.as_chunks() else { return None };
        char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    }
}

/// For prose, where a wrong letter does no harm.
pub fn decode_lossy(bytes: &[u8]) -> String {
    decode(bytes)
        .unwrap_or_else(|| String::from_utf8_lossy(bytes).trim_start_matches('\u{FEFF}').to_owned())
}

fn not_text(file: &dyn Display) -> Error {
    Error::invalid(file, "it is not UTF-8 text", "Save it as UTF-8.")
}

fn explain(text: &str, error: &toml::de::Error, file: &impl Display, fix: &str) -> Error {
    let is_mark =
        |line: &str| ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|it| line.starts_with(it));
    if let Some(line) = text.lines().position(is_mark) {
        let (place, fix) =
            (format!("{file}, line {}", line + 1), format!("Finish the merge. Or else: {fix}"));
        return Error::invalid(place, "it has the marks of a merge conflict", fix);
    }
    let format =
        text.parse::<toml::Table>().ok().and_then(|table| table.get("format")?.as_integer());
    if let Some(newer) = format.filter(|&format| format > FORMAT.into()) {
        let cause =
            format!("it is in format {newer}, and this release of harness reads format {FORMAT}");
        return Error::invalid(file, cause, "Upgrade harness.");
    }
    let before = error.span().and_then(|span| text.get(..span.start));
    let place = match before {
        Some(before) => format!("{file}, line {}", before.matches('\n').count() + 1),
        None => file.to_string(),
    };
    let mut message = without_value(error.message().trim_end());
    let line =
        before.and_then(|before| text[before.rfind('\n').map_or(0, |it| it + 1)..].lines().next());
    match line.unwrap_or_default() {
        line if line.starts_with("```") => message += "; a Markdown fence was pasted along",
        line if line.contains('\u{A0}') => message += "; the line has a no-break space",
        line if line.contains(['“', '”', '‘', '’']) => {
            message += "; the line has curly quotes"
        }
        _ => {}
    }
    match misspelt(&message) {
        Some(meant) => Error::invalid(place, &message, format_args!("Did you mean `{meant}`?")),
        None => Error::invalid(place, message, fix),
    }
}

/// Serde quotes a string that is in the wrong place, and that may be a key.
pub fn without_value(message: &str) -> String {
    match message.strip_prefix("invalid type: string ").and_then(|it| it.rsplit_once(", expected "))
    {
        Some((_, expected)) => format!("invalid type: a string, expected {expected}"),
        None => message.to_owned(),
    }
}

/// Serde says "unknown field `a`, expected one of `b`, `c`", and the same of variants.
fn misspelt(message: &str) -> Option<&str> {
    let mut quoted = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    closest(quoted.next()?, quoted)
}

/// The conversions that `#[serde(try_from = "String", into = "String")]` needs.
macro_rules! stored_as_string {
    ($type:ty) => {
        impl TryFrom<String> for $type {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }
    };
}
pub(crate) use stored_as_string;
