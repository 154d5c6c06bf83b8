//! `read_file`. It streams, so a file of any size can be read a range at a time.

use std::borrow::Cow;
use std::fmt::Write;
use std::io::{self, BufRead, BufReader, Read};

use harness_sdk::files::{self, Reader};
use harness_sdk::{Output, Result, bail, tool};

use crate::brief::with_short_hashes;
use crate::file::{self, TextFile};
use crate::notebook::{self, Notebook, View};
use crate::text::{self, Encoding};
use crate::{file_encoding, format};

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
    raw: Option<bool>,
    encoding: Option<String>,
) -> Result<Output> {
    // Other harnesses name the first line `offset`, and take both 0 and 1 for the top.
    let first =
        one_of(start_line, offset.map(|it| it.max(1)), "start_line and offset")?.unwrap_or(1);
    let last =
        one_of(end_line, limit.map(|it| first.saturating_add(it - 1)), "end_line and limit")?;
    read(&Request {
        is_raw: raw == Some(true),
        encoding: file::given(encoding),
        ..Request::lines(path, first, last.unwrap_or(usize::MAX))
    })
}

fn one_of(value: Option<usize>, other: Option<usize>, names: &str) -> Result<Option<usize>> {
    match (value, other) {
        (Some(value), Some(other)) if value != other => bail!("{names} disagree. Give only one."),
        _ => Ok(value.or(other)),
    }
}

pub struct Request {
    path: String,
    first: usize,
    last: usize,
    /// Whether to show the JSON of a notebook, or the source of a PDF.
    is_raw: bool,
    encoding: Option<String>,
}

impl Request {
    pub fn lines(path: String, first: usize, last: usize) -> Self {
        Self { path, first, last, is_raw: false, encoding: None }
    }
}

pub fn read(request: &Request) -> Result<Output> {
    let Request { ref path, first, last, .. } = *request;
    if last < first {
        bail!("The range ends at line {last}, before its start at line {first}.");
    }
    let hash = match files::hash(path) {
        Err(_) if files::stat(path).is_ok_and(|it| it.kind == files::Kind::Folder) => {
            bail!("{path} is a folder. To list its files, use glob.")
        }
        hash => hash?,
    };
    let metadata = files::stat(path)?;
    let excerpt = if request.is_raw || !notebook::is_notebook(&metadata.path) {
        text_excerpt(request, &metadata.path, &hash)?
    } else {
        notebook_excerpt(request, &metadata, &hash)?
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
        result.push_str(
            "[Bytes that are not UTF-8 are shown as Latin-1. If the text looks wrong, pass encoding.]\n",
        );
    }
    result.extend(excerpt.notes.iter().map(|note| format!("[{note}]\n")));
    if excerpt.is_cut {
        let next = first + shown;
        let _ = writeln!(
            result,
            "[Cut at {MAX_SHOWN_MIB} MiB, perhaps inside the last line. Go on with start_line {next}.]"
        );
    }
    Ok(with_short_hashes(result, [&hash]))
}

/// Shows a notebook as cells, or else says why not and shows its text.
fn notebook_excerpt(request: &Request, metadata: &files::Metadata, hash: &str) -> Result<Excerpt> {
    let Request { ref path, first, last, .. } = *request;
    let as_text = |why: String| {
        let excerpt = text_excerpt(request, &metadata.path, hash)?;
        Ok(excerpt.noting(format!("This notebook is shown as text and not as cells, since {why}.")))
    };
    let max_mib = file::max_mib(&metadata.path);
    if metadata.size > max_mib << 20 {
        return as_text(format!(
            "it has over {max_mib} MiB. `jupyter nbconvert --clear-output` makes a copy of it small"
        ));
    }
    let Ok(file) = TextFile::load_as(path, request.encoding.as_deref()) else {
        return text_excerpt(request, &metadata.path, hash);
    };
    let notebook = match Notebook::parse(file.document.text()) {
        Ok(notebook) => notebook,
        Err(why) => return as_text(why),
    };
    let excerpt =
        Excerpt::take(View::for_reading(&notebook, first..=last).as_bytes(), first, last)?;
    let language =
        notebook.language().map_or(String::new(), |it| format!(", in {}", it.escape_debug()));
    Ok(excerpt.in_encoding(file.document.encoding()).noting(format!(
        "A notebook of {}{language}. Change a source with edit_file, and whole cells with edit_notebook. For the JSON, pass raw: true.",
        text::count(notebook.cells.len(), "cell")
    )))
}

fn text_excerpt(request: &Request, resolved_path: &str, hash: &str) -> Result<Excerpt> {
    let Request { ref path, first, last, is_raw, .. } = *request;
    let mut reader = Reader::new(path, 0);
    let start = reader.fill_buf()?;
    if Encoding::of_bom(start).is_some_and(Encoding::is_utf16) {
        return Ok(Excerpt::take(TextFile::load(path)?.document.text().as_bytes(), first, last)?);
    }
    // A PDF may be text throughout, but often its first binary stream only comes late.
    let is_pdf = format::is_pdf(start);
    if text::is_binary(start) || (is_pdf && !is_raw && start.contains(&0)) {
        let advice = format::advice(path, start)
            .unwrap_or_else(|| "It has NUL bytes, as binary data does.".to_owned());
        bail!("{path} is not a text file; its sha256 is {hash}. {advice}");
    }
    let encoding =
        file_encoding::choose(resolved_path, Reader::new(path, 0), request.encoding.as_deref())?
            .encoding;
    reader.consume(encoding.bom().len());
    let excerpt = Excerpt::take(BufReader::new(encoding.decoding(reader)), first, last)?;
    Ok(match is_pdf {
        true => {
            excerpt.noting("This is the source of a PDF. To read its text, use read_pdf.".into())
        }
        false => excerpt.in_encoding(encoding),
    })
}

#[derive(Default)]
struct Excerpt {
    numbered: String,
    shown: usize,
    /// The lines of the whole file.
    total: usize,
    has_stray_bytes: bool,
    is_cut: bool,
    notes: Vec<String>,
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

    fn noting(mut self, note: String) -> Self {
        self.notes.push(note);
        self
    }

    /// Names the encoding, if it is a legacy one.
    fn in_encoding(self, encoding: Encoding) -> Self {
        let Some(name) = encoding.legacy().map(encoding_rs::Encoding::name) else { return self };
        let malformed = if self.numbered.contains('\u{FFFD}') {
            ", with \u{FFFD} for malformed bytes"
        } else {
            ""
        };
        self.noting(format!("Read as {name}{malformed}. If the text looks wrong, pass encoding."))
    }

    fn add(&mut self, line: &[u8]) {
        let text = text::decode_bytes(text::without_ending(line));
        self.has_stray_bytes |= matches!(text, Cow::Owned(_)) && !self.is_cut;
        (self.total, self.shown) = (self.total + 1, self.shown + 1);
        let _ = writeln!(self.numbered, "{}\t{text}", self.total);
    }
}
