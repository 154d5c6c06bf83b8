//! `read_file`. It streams, so a file of any size can be read a range at a time.

use std::borrow::Cow;
use std::fmt::Write;
use std::io::{self, BufRead, Read};

use harness_sdk::files::{self, Reader};
use harness_sdk::{Output, Result, bail, tool};

use crate::brief::with_short_hashes;
use crate::file::TextFile;
use crate::text::{self, Encoding};

const MAX_SHOWN_MIB: usize = 8;

/// Read a text file as numbered lines, with its sha256.
#[tool(read_only)]
pub fn read_file(
    path: String,
    #[schemars(range(min = 1))] start_line: Option<usize>,
    /// Inclusive.
    #[schemars(range(min = 1))]
    end_line: Option<usize>,
    offset: Option<usize>,
    #[schemars(range(min = 1))] limit: Option<usize>,
) -> Result<Output> {
    // Other harnesses name the first line `offset`, and take both 0 and 1 for the top.
    let first =
        one_of(start_line, offset.map(|it| it.max(1)), "start_line and offset")?.unwrap_or(1);
    let last =
        one_of(end_line, limit.map(|it| first.saturating_add(it - 1)), "end_line and limit")?;
    read_lines(path, first, last.unwrap_or(usize::MAX))
}

fn one_of(value: Option<usize>, other: Option<usize>, names: &str) -> Result<Option<usize>> {
    match (value, other) {
        (Some(value), Some(other)) if value != other => bail!("{names} disagree. Give only one."),
        _ => Ok(value.or(other)),
    }
}

pub fn read_lines(path: String, first: usize, last: usize) -> Result<Output> {
    if last < first {
        bail!("The range ends at line {last}, before its start at line {first}.");
    }
    let hash = match files::hash(&path) {
        Err(_) if files::stat(&path).is_ok_and(|it| it.kind == files::Kind::Folder) => {
            bail!("{path} is a folder. To list its files, use glob.")
        }
        hash => hash?,
    };
    let mut reader = Reader::new(&path, 0);
    let encoding = Encoding::sniff(reader.fill_buf()?);
    let excerpt = if encoding.is_utf16() {
        Excerpt::take(TextFile::load(&path)?.document.text().as_bytes(), first, last)?
    } else if text::is_binary(reader.fill_buf()?) {
        bail!(
            "{path} is not a text file; its sha256 is {hash}. If it is a picture, use read_image."
        );
    } else {
        reader.consume(encoding.bom().len());
        Excerpt::take(reader, first, last)?
    };

    let Excerpt { numbered, shown, total, .. } = &excerpt;
    let range = match (*shown, *total) {
        (_, 0) if first == 1 => "empty".to_owned(),
        (0, _) => {
            bail!("{path} has only {}, so it has no line {first}.", text::count(*total, "line"))
        }
        _ => format!("lines {first}-{} of {total}", first + shown - 1),
    };
    let mut result = format!("{path}: {range}, sha256 {hash}\n{numbered}");
    if excerpt.has_stray_bytes {
        result.push_str("[Bytes that are not UTF-8 are shown as Latin-1.]\n");
    }
    if excerpt.is_cut {
        let next = first + shown;
        let _ = writeln!(
            result,
            "[Cut at {MAX_SHOWN_MIB} MiB, perhaps inside the last line. Go on with start_line {next}.]"
        );
    }
    Ok(with_short_hashes(result, [&hash]))
}

#[derive(Default)]
struct Excerpt {
    numbered: String,
    shown: usize,
    /// The lines of the whole file.
    total: usize,
    has_stray_bytes: bool,
    is_cut: bool,
}

impl Excerpt {
    fn take(mut reader: impl BufRead, first: usize, last: usize) -> io::Result<Self> {
        let mut excerpt = Self::default();
        while excerpt.total + 1 < first && reader.skip_until(b'\n')? > 0 {
            excerpt.total += 1;
        }
        let mut line = Vec::new();
        while excerpt.total < last && !excerpt.is_cut {
            line.clear();
            let room = (MAX_SHOWN_MIB << 20).saturating_sub(excerpt.numbered.len()).max(1);
            if reader.by_ref().take(room as u64).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            excerpt.is_cut = line.len() == room;
            if excerpt.is_cut && !line.ends_with(b"\n") {
                reader.skip_until(b'\n')?;
            }
            excerpt.add(&line);
        }
        while reader.skip_until(b'\n')? > 0 {
            excerpt.total += 1;
        }
        Ok(excerpt)
    }

    fn add(&mut self, line: &[u8]) {
        let text = text::decode_bytes(text::without_ending(line));
        self.has_stray_bytes |= matches!(text, Cow::Owned(_)) && !self.is_cut;
        (self.total, self.shown) = (self.total + 1, self.shown + 1);
        let _ = writeln!(self.numbered, "{}\t{text}", self.total);
    }
}
