//! The format of a file of test cases.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use harness_base::{Error, ErrorKind, Result};
use harness_fs::Digest;
use harness_packaging::document::{self, Format};
use harness_packaging::{invalid_file, read_bytes};
use serde::Deserialize;
use serde_json::{Map, Value};
use toml::Spanned;

const FIX: &str = "Correct it; docs/testing.md describes each key.";
const EXAMPLE: &str = "[[case]]\ntool = \"greet\"\narguments = { name = \"Ada\" }";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseFile {
    #[serde(default, rename = "format")]
    _format: Format,
    #[serde(default)]
    case: Vec<Case>,
}

/// One call, with all that it gets and what should come of it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Case {
    pub(crate) name: Option<String>,
    pub(crate) tool: Spanned<String>,
    #[serde(default)]
    pub(crate) arguments: Map<String, Value>,
    /// The project's files before the call.
    #[serde(default)]
    pub(crate) files: BTreeMap<String, Bytes>,
    #[serde(default)]
    pub(crate) settings: Map<String, Value>,
    #[serde(default)]
    pub(crate) secrets: BTreeMap<String, String>,
    #[serde(default)]
    pub(crate) http: Vec<Exchange>,
    #[serde(default)]
    pub(crate) expect: Expectation,
    #[serde(skip)]
    pub(crate) place: Place,
}

/// Where a case is written.
#[derive(Debug, Default)]
pub(crate) struct Place {
    pub(crate) file: PathBuf,
    pub(crate) line: usize,
    /// Its position among the file's cases.
    pub(crate) index: usize,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected text, or { path = \"FILE\" }")]
pub(crate) enum Bytes {
    Text(String),
    /// The content of a file, relative to the file of cases.
    File {
        path: PathBuf,
    },
}

/// A request that the tool should make, and the response that it gets.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Exchange {
    pub(crate) method: Option<String>,
    pub(crate) url: String,
    #[serde(default)]
    pub(crate) request_headers: BTreeMap<String, String>,
    pub(crate) request_body: Option<String>,
    pub(crate) request_json: Option<Value>,
    pub(crate) status: Option<u16>,
    #[serde(default)]
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) body: Option<Bytes>,
    pub(crate) json: Option<Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Expectation {
    /// The whole text or, if this is no string, the JSON value.
    pub(crate) result: Option<Value>,
    /// A part of the result's text.
    pub(crate) contains: Option<String>,
    /// A part of the error's text.
    pub(crate) error: Option<String>,
    pub(crate) files: BTreeMap<String, ExpectedFile>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "expected text, true, false, { path = \"FILE\" } or { sha256 = \"HASH\" }")]
pub(crate) enum ExpectedFile {
    Exists(bool),
    Content(Bytes),
    Hash { sha256: Digest },
}

/// Reads the cases of a package folder or a Python file. Fails if it has none.
pub(crate) fn read_all(package: &Path) -> Result<Vec<Case>> {
    let (files, first) = if package.is_dir() {
        let folder = package.join("tests");
        let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let is_visible = |path: &Path| {
            !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".")
        };
        let mut files: Vec<_> = entries
            .filter(|it| {
                is_visible(it) && it.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"))
            })
            .collect();
        files.sort();
        (files, folder.join("cases.toml"))
    } else {
        let file = package.with_extension("test.toml");
        (vec![file.clone()], file)
    };
    let cases = files.iter().map(|file| read(file).map_err(|it| it.with_kind(ErrorKind::Usage)));
    let cases: Vec<_> = cases.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    if cases.is_empty() {
        return Err(Error::usage(format_args!("{} has no test cases", package.display()))
            .with_hint(format_args!(
                "Write one in {}, and let --update add what it expects:\n{EXAMPLE}",
                first.display()
            )));
    }
    Ok(cases)
}

fn read(file: &Path) -> Result<Vec<Case>> {
    let bytes = document::read_if_exists(file)?.unwrap_or_default();
    let CaseFile { case: mut cases, .. } = document::parse_with_lf(&bytes, file.display(), FIX)?;
    let text = document::without_crlf(&document::decode_lossy(&bytes));
    for (index, case) in cases.iter_mut().enumerate() {
        let line = text.get(..case.tool.span().start).unwrap_or_default().matches('\n').count() + 1;
        case.place = Place { file: file.to_owned(), line, index };
        case.check().map_err(|cause| case.invalid(cause))?;
    }
    Ok(cases)
}

impl Case {
    /// Reports a mistake in the case itself.
    pub(crate) fn invalid(&self, cause: impl std::fmt::Display) -> Error {
        let Place { file, line, .. } = &self.place;
        invalid_file(format_args!("{}, line {line}", file.display()), cause, FIX)
            .with_kind(ErrorKind::Usage)
    }

    pub(crate) fn read(&self, bytes: &Bytes) -> Result<Vec<u8>> {
        match bytes {
            Bytes::Text(text) => Ok(text.clone().into()),
            Bytes::File { path } => read_bytes(&self.place.file.with_file_name("").join(path))
                .map_err(|error| self.invalid(error.message())),
        }
    }

    fn check(&self) -> Result<(), String> {
        let is_plain = |path: &&String| {
            Path::new(path).components().all(|it| matches!(it, Component::Normal(_)))
        };
        let Expectation { result, contains, error, files } = &self.expect;
        if let Some(path) = self.files.keys().chain(files.keys()).find(|path| !is_plain(path)) {
            Err(format!("the file {path:?} must be a plain path inside the project"))
        } else if error.is_some() && (result.is_some() || contains.is_some()) {
            Err("this case expects both a result and an error".to_owned())
        } else if self.http.iter().any(|it| it.body.is_some() && it.json.is_some()) {
            Err("a response has both `body` and `json`".to_owned())
        } else {
            Ok(())
        }
    }
}

impl Expectation {
    pub(crate) fn is_empty(&self) -> bool {
        self.result.is_none()
            && self.contains.is_none()
            && self.error.is_none()
            && self.files.is_empty()
    }
}
