//! Gets a document from the host.

use harness_sdk::{Result, bail, files};

use crate::document::Document;

const MAX_FILE_MIB: u64 = 256;

pub fn open(path: &str, password: Option<&str>) -> Result<Document> {
    if files::stat(path)?.size > MAX_FILE_MIB << 20 {
        bail!("{path} is larger than the {MAX_FILE_MIB} MiB that a PDF may be.");
    }
    Ok(Document::open(files::read(path)?, password).map_err(|reason| format!("{path} {reason}"))?)
}
