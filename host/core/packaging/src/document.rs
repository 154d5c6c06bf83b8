//! Reads and writes the TOML files that people edit or that `harness` keeps.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_fs::AtomicFile;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::invalid_file;

/// The newest version of the TOML formats. Each file states its version in a top-level `format`
/// key.
pub const FORMAT: u32 = 1;

/// The size limit of an index. Parsed TOML can take thirty times its size in memory. An index of
/// 10,000 versions is about 3 MiB.
pub const MAX_INDEX_MIB: u64 = 16;
/// The size limit of a settings file, manifest or lock file, any of which may be untrusted.
pub const MAX_CONFIG_MIB: u64 = 1;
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

/// Parses TOML in any encoding that [`decode`] accepts. `file` names it in an error, and `fix` is
/// the error's hint unless a more specific one applies.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], file: impl Display, fix: &str) -> Result<T> {
    let text = decode(bytes).ok_or_else(|| not_text(&file))?;
    toml::from_str(&text).map_err(|error| explain(&text, &error, &file, fix))
}

/// Parses like [`parse`], but a multi-line string gets LF line endings however the file was saved.
pub fn parse_with_lf<T: DeserializeOwned>(
    bytes: &[u8],
    file: impl Display,
    fix: &str,
) -> Result<T> {
    let text = decode(bytes).ok_or_else(|| not_text(&file))?;
    parse(without_crlf(&text).as_bytes(), file, fix)
}

/// Reads and parses a file like [`parse`]. Returns the default value if the file does not exist.
pub fn read_or_default<T: DeserializeOwned + Default>(path: &Path, fix: &str) -> Result<T> {
    parse_or_default(read_if_exists(path)?.as_deref(), path, fix)
}

pub(crate) fn parse_or_default<T: DeserializeOwned + Default>(
    bytes: Option<&[u8]>,
    path: &Path,
    fix: &str,
) -> Result<T> {
    bytes.map_or_else(|| Ok(T::default()), |bytes| parse(bytes, path.display(), fix))
}

pub fn read_if_exists(path: &Path) -> Result<Option<Vec<u8>>> {
    read_at_most(path, MAX_MIB)
}

/// Reads a file, or returns `None` if it does not exist. Fails unless it is a regular file of at
/// most `max_mib` MiB, since any name in a cloned project can be a symlink to a device or a pipe.
pub fn read_at_most(path: &Path, max_mib: u64) -> Result<Option<Vec<u8>>> {
    use io::ErrorKind::{NotADirectory, NotFound};

    match fs_err::metadata(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Ok(metadata) if !metadata.is_file() || metadata.len() > max_mib << 20 => {
            let cause = format_args!("it is not a file of at most {max_mib} MiB");
            Err(invalid_file(path.display(), cause, "Move it out of the way."))
        }
        _ => Ok(Some(fs_err::read(path)?)),
    }
}

/// Reads text in any encoding that [`decode`] accepts. Fails if there is more than `max_kib` KiB,
/// since `source` may be an endless pipe.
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

pub fn to_text(document: &impl Serialize) -> Result<String> {
    Ok(toml::to_string(document).map_err(io::Error::other)?)
}

pub(crate) fn write(path: &Path, document: &impl Serialize) -> Result<()> {
    Ok(AtomicFile::new(path).write(to_text(document)?.as_bytes())?)
}

/// Rewrites a file with `change`, which gets empty text if the file does not exist. The file keeps
/// its encoding and line endings.
pub fn edit(path: &Path, change: impl FnOnce(String) -> Result<String>) -> Result<()> {
    let old = read_if_exists(path)?.unwrap_or_default();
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
    if new == old { Ok(()) } else { Ok(AtomicFile::new(path).write(&new)?) }
}

/// Returns the path at which to write a project's file. Fails if it is a symlink that leads out of
/// the project, since the project may be untrusted.
pub fn in_project(folder: &Path, name: &str) -> Result<PathBuf> {
    let path = folder.join(name);
    match path.canonicalize() {
        Ok(real) if !real.starts_with(folder.canonicalize()?) => Err(invalid_file(
            path.display(),
            "it is a link that leaves the project, and is not written through",
            "Put a copy in its place.",
        )),
        real => Ok(real.unwrap_or(path)),
    }
}

/// Returns the candidate that `word` is most likely a typo of, if any is close enough.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored =
        candidates.into_iter().map(|candidate| (strsim::jaro_winkler(word, candidate), candidate));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Replaces CRLF line endings, which Windows and git on Windows write, with LF.
pub fn without_crlf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// Decodes UTF-8, or UTF-16 with a BOM, which is what Windows PowerShell writes.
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

/// Decodes like [`decode`], but replaces invalid bytes. Use it for prose, where that does no harm.
pub fn decode_lossy(bytes: &[u8]) -> String {
    decode(bytes)
        .unwrap_or_else(|| String::from_utf8_lossy(bytes).trim_start_matches('\u{FEFF}').to_owned())
}

fn not_text(file: &dyn Display) -> Error {
    invalid_file(file, "it is not UTF-8 text", "Save it as UTF-8.")
}

fn explain(text: &str, error: &toml::de::Error, file: &impl Display, fix: &str) -> Error {
    let is_conflict_marker =
        |line: &str| ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|it| line.starts_with(it));
    if let Some(line) = text.lines().position(is_conflict_marker) {
        let place = format!("{file}, line {}", line + 1);
        let fix = format!("Finish the merge. Or else: {fix}");
        return invalid_file(place, "it has the marks of a merge conflict", fix);
    }
    let format =
        text.parse::<toml::Table>().ok().and_then(|table| table.get("format")?.as_integer());
    if let Some(newer) = format.filter(|&format| format > FORMAT.into()) {
        let cause =
            format!("it is in format {newer}, and this release of harness reads format {FORMAT}");
        return invalid_file(file, cause, "Upgrade harness.");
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
    match suggestion(&message) {
        Some(meant) => invalid_file(place, &message, format_args!("Did you mean `{meant}`?")),
        None => invalid_file(place, message, fix),
    }
}

/// Removes the value that serde quotes when a string has the wrong type, since it may be a secret.
pub fn without_value(message: &str) -> String {
    match message.strip_prefix("invalid type: string ").and_then(|it| it.rsplit_once(", expected "))
    {
        Some((_, expected)) => format!("invalid type: a string, expected {expected}"),
        None => message.to_owned(),
    }
}

/// Returns the name that was probably meant, given serde's message "unknown field `a`, expected one
/// of `b`, `c`", or its equivalent for a variant.
fn suggestion(message: &str) -> Option<&str> {
    let mut quoted = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    closest(quoted.next()?, quoted)
}

/// Implements the conversions that `#[serde(try_from = "String", into = "String")]` needs.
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
