//! A text file that is about to be changed, and the checks that every change passes.

use harness_sdk::files::{self, Change, Write};
use harness_sdk::{Result, bail};

use crate::brief::SHORT_HASH_DIGITS;
use crate::file_encoding::{self, Written};
use crate::notebook;
use crate::text::{Document, Encoding, Splice};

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
        let encoding = file_encoding::choose(&metadata.path, bytes.as_slice(), encoding)?;
        let document = Document::decode_as(encoding, bytes)
            .map_err(|why| format!("{path} {}.", why.message()))?;
        Ok(Self { path: metadata.path, hash, document })
    }

    /// Fails if the encoding cannot hold the new text, or if the splices would break a notebook.
    pub fn spliced(&self, splices: &[Splice]) -> Result<NewContent> {
        let encoding = self.document.encoding();
        let mut remarks = self.check_notebook(|| self.document.spliced_text(splices))?;
        if encoding.legacy().is_some() {
            remarks += &format!(" It is in {}.", encoding.name());
        }
        NewContent::new(self.document.spliced(splices)?, encoding, remarks)
    }

    /// Returns wholly new content, with this file's line endings. Fails like [`Self::spliced`].
    pub fn replaced(&self, content: &str, encoding: Encoding) -> Result<NewContent> {
        let remarks = self.check_notebook(|| content.trim_start_matches('\u{FEFF}').to_owned())?;
        let bytes = match self.keeps_crlf(content) {
            true => self.document.replaced(&content.replace('\n', "\r\n"), encoding)?,
            false => self.document.replaced(content, encoding)?,
        };
        NewContent::new(bytes, encoding, remarks)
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
    fn new(bytes: Vec<u8>, encoding: Encoding, sentences: String) -> Result<Self> {
        let remarks = Remarks { sentences, encoding: Some(Written::new(encoding, &bytes)?) };
        Ok(Self { bytes, remarks })
    }

    pub fn of_new_file(path: &str, content: &str, encoding: Encoding) -> Result<Self> {
        let remarks = match notebook::is_notebook(path) {
            true => notebook::check_change(path, None, content)?,
            false => String::new(),
        };
        Self::new(Document::of_text("").replaced(content, encoding)?, encoding, remarks)
    }

    /// Like [`write`], but also returns the remarks.
    pub fn write(self, path: &str, expected_hash: Option<&str>) -> Result<(String, String)> {
        let hash = write(path, self.bytes, expected_hash)?;
        let remarks = self.remarks.after_commit(path, &hash);
        Ok((hash, remarks))
    }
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
