//! A text file that is about to be changed, and the checks that every change passes.

use encoding_rs::WINDOWS_1252;
use harness_sdk::files::{self, Change, Write};
use harness_sdk::{Result, bail};

use crate::brief::SHORT_HASH_DIGITS;
use crate::file_encoding::{self, Choice, Written};
use crate::notebook;
use crate::text::{self, Document, Encoding, Splice};

/// Twice this, as UTF-16, still fits in one commit.
const MAX_MIB: u64 = 24;
/// Images make notebooks large, and they are UTF-8.
const MAX_NOTEBOOK_MIB: u64 = 60;

#[derive(Debug)]
pub struct TextFile {
    /// With its links and dots resolved.
    pub path: String,
    pub hash: String,
    pub document: Document,
    is_encoding_named: bool,
}

impl TextFile {
    pub fn load(path: &str) -> Result<Self> {
        Self::load_as(path, None)
    }

    /// `encoding` is the model's name for the file's encoding, if it gave one.
    pub fn load_as(path: &str, encoding: Option<&str>) -> Result<Self> {
        let metadata = files::stat(path)?;
        let max_mib = max_mib(&metadata.path);
        if metadata.size > max_mib << 20 {
            bail!("{path} is larger than the {max_mib} MiB that can be loaded as text.");
        }
        // Before the read, so that a change in between fails the commit.
        let hash = files::hash(path)?;
        let bytes = files::read(path)?;
        let Choice { encoding, is_named } =
            file_encoding::choose(&metadata.path, bytes.as_slice(), encoding)?;
        let document = Document::decode_as(encoding, bytes)
            .map_err(|why| format!("{path} {}.", why.message()))?;
        Ok(Self { path: metadata.path, hash, document, is_encoding_named: is_named })
    }

    /// Returns the file as windows-1252, if only that reading has `quote` and no encoding was named.
    /// A guess may take `£` for `Ł`, and a caller who quotes `£` knows better.
    pub fn read_to_match(self, quote: &str) -> Result<Self> {
        let quote = text::with_lf(quote);
        // In a multi-byte encoding, half of a character could match.
        let is_single_byte =
            self.document.encoding().legacy().is_some_and(|it| it.is_single_byte());
        if self.is_encoding_named || !is_single_byte || self.document.text().contains(&*quote) {
            return Ok(self);
        }
        let western = Document::decode_as(Encoding::Legacy(WINDOWS_1252), self.document.bytes())?;
        match western.text().contains(&*quote) {
            true => Self::load_as(&self.path, Some(WINDOWS_1252.name())),
            false => Ok(self),
        }
    }

    /// Fails if the encoding is in doubt or cannot hold the new text, or if the splices would break a
    /// notebook.
    pub fn spliced(&self, splices: &[Splice]) -> Result<NewContent> {
        let remarks = self.check_notebook(|| self.document.spliced_text(splices))?;
        let new: String = splices.iter().flat_map(|splice| [&splice.new, "\n"]).collect();
        self.check_guess(&new)?;
        let as_declared = if new.is_ascii() { None } else { self.as_declared(splices)? };
        let document = as_declared.as_ref().unwrap_or(&self.document);
        let encoding = document.encoding();
        let naming = match encoding {
            Encoding::Utf8 | Encoding::Utf8WithBom => String::new(),
            _ => format!(" It is in {}.", encoding.name()),
        };
        let choice = Choice { encoding, is_named: self.is_encoding_named };
        NewContent::new(document.spliced(splices)?, choice, remarks + &naming)
    }

    /// Returns wholly new content, with this file's line endings, and in its encoding unless another
    /// is `named`. Fails like [`Self::spliced`].
    pub fn replaced(&self, content: &str, named: Option<Encoding>) -> Result<NewContent> {
        let remarks = self.check_notebook(|| content.trim_start_matches('\u{FEFF}').to_owned())?;
        if named.is_none() {
            self.check_guess(content)?;
        }
        let encoding = named.unwrap_or(self.document.encoding());
        let bytes = match self.keeps_crlf(content) {
            true => self.document.replaced(&content.replace('\n', "\r\n"), encoding)?,
            false => self.document.replaced(content, encoding)?,
        };
        let is_named = self.is_encoding_named || named.is_some();
        NewContent::new(bytes, Choice { encoding, is_named }, remarks)
    }

    fn check_guess(&self, new: &str) -> Result<()> {
        match self.is_encoding_named {
            true => Ok(()),
            false => text::check_guess(&self.path, &self.document, new),
        }
    }

    /// If the file is still ASCII, returns it in the encoding that it declares after the splices.
    fn as_declared(&self, splices: &[Splice]) -> Result<Option<Document>> {
        let document = &self.document;
        let is_undecided = !self.is_encoding_named && document.encoding() == Encoding::Utf8;
        if !is_undecided || !document.text().is_ascii() {
            return Ok(None);
        }
        let declared = text::declared(document.spliced_text(splices).as_bytes());
        declared.map(|encoding| Document::decode_as(encoding, document.bytes())).transpose()
    }

    /// Whether `content` gets CRLF endings when it replaces this file.
    pub fn keeps_crlf(&self, content: &str) -> bool {
        self.document.is_crlf() && !content.contains('\r')
    }

    fn check_notebook(&self, new: impl FnOnce() -> String) -> Result<String> {
        match notebook::is_notebook(&self.path) {
            true => notebook::check_change(&self.path, Some(self.document.text()), &new()),
            false => Ok(String::new()),
        }
    }
}

/// The size of the largest file of this name that can be loaded.
pub fn max_mib(path: &str) -> u64 {
    if notebook::is_notebook(path) { MAX_NOTEBOOK_MIB } else { MAX_MIB }
}

/// What a text file is about to hold.
#[derive(Debug)]
pub struct NewContent {
    pub bytes: Vec<u8>,
    pub remarks: Remarks,
}

impl NewContent {
    fn new(bytes: Vec<u8>, choice: Choice, sentences: String) -> Result<Self> {
        let sentences = sentences + &inconsistencies(&bytes, choice.encoding);
        let remarks = Remarks { sentences, encoding: Some(Written::new(choice, &bytes)?) };
        Ok(Self { bytes, remarks })
    }

    pub fn of_new_file(path: &str, content: &str, choice: Choice) -> Result<Self> {
        let remarks = match notebook::is_notebook(path) {
            true => notebook::check_change(path, None, content)?,
            false => String::new(),
        };
        Self::new(Document::of_text("").replaced(content, choice.encoding)?, choice, remarks)
    }

    /// Like [`write`], but also returns the remarks.
    pub fn write(self, path: &str, expected_hash: Option<&str>) -> Result<(String, String)> {
        let hash = write(path, self.bytes, expected_hash)?;
        let remarks = self.remarks.after_commit(path, &hash);
        Ok((hash, remarks))
    }
}

/// Returns sentences on whatever in a file disagrees with the encoding that it is written in.
fn inconsistencies(file: &[u8], encoding: Encoding) -> String {
    let mut sentences = String::new();
    if matches!(encoding, Encoding::Utf8 | Encoding::Utf8WithBom) && str::from_utf8(file).is_err() {
        sentences += " It is in UTF-8, and keeps its bytes that are not.";
    }
    if let Some(declared) = text::declared(file).filter(|&it| it != encoding && !file.is_ascii()) {
        sentences += &format!(
            " It declares {}, but is in {}. Change the declaration, or convert it with write_file's encoding.",
            declared.name(),
            encoding.name()
        );
    }
    sentences
}

/// What the model is told about a file's new content. Each sentence starts with a space.
#[derive(Debug, Default)]
pub struct Remarks {
    pub sentences: String,
    encoding: Option<Written>,
}

impl Remarks {
    /// Also has the session remember the file's encoding, if its new bytes do not tell that.
    pub fn after_commit(self, path: &str, hash: &str) -> String {
        self.sentences + &self.encoding.map(|it| it.keep(path, hash)).unwrap_or_default()
    }
}

/// Replaces the file that has this hash, or with none creates one. Returns the new hash.
pub fn write(path: &str, content: Vec<u8>, expected_hash: Option<&str>) -> Result<String> {
    let write = Write {
        path: path.to_owned(),
        content,
        expected_hash: expected_hash.map(str::to_owned),
        executable: None,
    };
    Ok(files::commit(&[Change::Write(write)])?.into_iter().flatten().collect())
}

/// Fails unless `expected` is the file's sha256, or at least as much of it as the model is shown.
pub fn check_hash(path: &str, hash: &str, expected: &str) -> Result<()> {
    let digits = expected.trim().trim_start_matches("sha256").trim_start_matches([':', ' ']);
    if !(SHORT_HASH_DIGITS..=hash.len()).contains(&digits.len())
        || !digits.bytes().all(|it| it.is_ascii_hexdigit())
    {
        bail!(
            "The expected hash of {path} is wrong: `{expected}` is not a sha256, or its first {SHORT_HASH_DIGITS} hex digits. Read the file to get it."
        );
    } else if !hash.starts_with(&digits.to_ascii_lowercase()) {
        bail!(
            "{path} does not have the expected hash: it has changed since it was read. Read it again, then redo the change."
        );
    }
    Ok(())
}

/// What is at `path`, if anything.
pub fn find(path: &str) -> Result<Option<files::Metadata>> {
    match files::stat(path) {
        Err(error) if error.is_not_found() => Ok(None),
        found => Ok(Some(found?)),
    }
}

/// Models fill an optional parameter with an empty string.
pub fn given(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.trim().is_empty())
}
