//! Opens a PDF, or what is left of one.

use std::sync::Arc;

use hayro::hayro_syntax::object::Dict;
use hayro::hayro_syntax::{DecryptionError, LoadPdfError, Pdf};
use memchr::memmem;

use crate::{kind, salvage};

/// Readers accept this much before the header.
const HEAD_BYTES: usize = 1024;

pub struct Document {
    pub pdf: Pdf,
    /// What the reader must know if the file as a whole is damaged.
    pub damage: Option<String>,
}

impl Document {
    /// The error goes after the file's name.
    pub fn open(bytes: Vec<u8>, password: Option<&str>) -> Result<Self, String> {
        let head = &bytes[..bytes.len().min(HEAD_BYTES)];
        if memmem::find(head, b"%PDF-").is_none() {
            return Err(format!("is not a PDF: it seems to be {}.", kind::guess(head)));
        }
        let is_cut = is_cut(&bytes);
        let state = if is_cut { "cut short" } else { "damaged" };
        let remark = |loss: &str| format!("Partial: the file is {state}; {loss}.");
        let password = password.unwrap_or_default();
        let bytes = Arc::new(bytes);
        let loaded = match load(&bytes, password) {
            Err(LoadPdfError::Invalid) => load(&salvage::with_catalog(&bytes), password),
            loaded => loaded,
        };
        let pdf = match loaded {
            Ok(pdf) if !pdf.pages().is_empty() => pdf,
            Ok(pdf) if stated_pages(&pdf) == Some(0) => return Err("has no pages.".into()),
            Err(LoadPdfError::Decryption(error)) => return Err(locked(error, password).into()),
            _ => {
                let pdf = salvage::from_contents(&bytes).ok_or_else(|| {
                    format!("is {state}, and no page can be recovered. Get it again.")
                })?;
                let loss = "only loose text was found, so pages may be missing and letters wrong";
                return Ok(Self { pdf, damage: Some(remark(loss)) });
            }
        };
        let found = pdf.pages().len();
        let loss = match stated_pages(&pdf) {
            Some(stated) if stated > found => Some(format!(
                "only {found} of its {stated} pages were found, and are numbered anew"
            )),
            None if page_tree(&pdf).is_none() => {
                Some("its list of pages is lost, so pages may be missing or out of order".into())
            }
            _ => is_cut.then(|| "parts may be missing".into()),
        };
        Ok(Self { pdf, damage: loss.as_deref().map(remark) })
    }
}

pub fn catalog(pdf: &Pdf) -> Option<Dict<'_>> {
    pdf.xref().get(pdf.xref().root_id())
}

fn page_tree(pdf: &Pdf) -> Option<Dict<'_>> {
    catalog(pdf)?.get::<Dict>("Pages").filter(|tree| tree.contains_key("Kids"))
}

fn stated_pages(pdf: &Pdf) -> Option<usize> {
    page_tree(pdf)?.get("Count")
}

/// A password that the file does not need is no error.
fn load(bytes: &Arc<Vec<u8>>, password: &str) -> Result<Pdf, LoadPdfError> {
    match Pdf::new_with_password(bytes.clone(), password) {
        Err(LoadPdfError::Decryption(_)) if !password.is_empty() => Pdf::new(bytes.clone()),
        loaded => loaded,
    }
}

/// Padding may follow the last end mark, but no object.
fn is_cut(bytes: &[u8]) -> bool {
    memmem::rfind(bytes, b"%%EOF").is_none_or(|end| memmem::find(&bytes[end..], b" obj").is_some())
}

fn locked(error: DecryptionError, password: &str) -> &'static str {
    match error {
        DecryptionError::PasswordProtected if password.is_empty() => {
            "is encrypted, and a password is needed. Give it as `password`."
        }
        DecryptionError::PasswordProtected => "is encrypted, and that password is wrong.",
        DecryptionError::UnsupportedAlgorithm => "is encrypted in a way that is not supported.",
        _ => "is encrypted, and its encryption data is damaged.",
    }
}
