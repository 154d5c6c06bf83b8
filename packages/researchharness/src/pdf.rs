//! `ReadPDF`.

use harness_sdk::{Result, context, tool, untrusted};
use serde_json::json;

use crate::DEFAULT_MAX_CHARS;
use crate::call::{Target, tagged, target};
use crate::report::Report;
use crate::text::{Framed, split_at_char};

const READ_PDF: Target = target("pdf", "read_pdf");
const DEFAULT_IMAGE_PATHS: usize = 20;

/// Read a PDF's text, and get the paths of its figures for ReadImage.
#[tool(read_only)]
pub fn ReadPDF(
    path: String,
    /// Default 16384.
    #[schemars(range(min = 1))]
    max_chars: Option<usize>,
    /// Default 20.
    #[schemars(range(min = 1))]
    max_image_paths: Option<usize>,
) -> Result<String> {
    let result = tagged("ReadPDF", || READ_PDF.text(json!({"path": path})))?;
    let Some(Framed { before, inside: text, .. }) = Framed::parse(&result) else {
        return Ok(result);
    };
    let (content, rest) = split_at_char(text, max_chars.unwrap_or(DEFAULT_MAX_CHARS));
    // The path of the copy also tells the folder that real figures are in.
    let saved = context::save_artifact("pdf.txt", untrusted(text).as_bytes());
    let folder = saved.iter().find_map(|path| Some(path.rsplit_once('/')?.0));
    let figures = folder.map(|folder| figures_in(text, folder)).unwrap_or_default();
    let listed = &figures[..figures.len().min(max_image_paths.unwrap_or(DEFAULT_IMAGE_PATHS))];
    let note = match &saved {
        Ok(copy) => {
            (!rest.is_empty()).then(|| format!("Cut at max_chars. All the text is in {copy}"))
        }
        Err(error) => Some(format!("No image path is listed. {}", error.message())),
    };
    Ok(Report::default()
        .field("path", &path)
        .field("source_type", "pdf")
        .field("total_lines", text.lines().count())
        .field("truncated", !rest.is_empty())
        .field("image_count", figures.len())
        .field("image_paths_listed", listed.len())
        .field("image_paths_truncated", listed.len() < figures.len())
        .notes(before.lines().skip(1))
        .notes(note)
        .list("image_paths", listed)
        .with_body("content", &untrusted(content)))
}

/// Returns the paths of the saved figures. They are listed outside the frame, so a line that the
/// document only made to look like one must not count.
fn figures_in<'a>(text: &'a str, folder: &str) -> Vec<&'a str> {
    let is_saved_figure = |path: &&str| {
        let name = path.strip_prefix(folder).and_then(|it| it.strip_prefix('/'));
        let stem = name.and_then(|it| it.strip_suffix(".png").or(it.strip_suffix(".jpg")));
        stem.and_then(|it| it.split_once("-p")).is_some_and(|(hash, page)| {
            hash.bytes().all(|it| it.is_ascii_hexdigit()) && page.parse::<u32>().is_ok()
        })
    };
    let paths = text.lines().filter_map(|line| line.strip_prefix("[Figure: ")?.strip_suffix(']'));
    paths.filter(is_saved_figure).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_cannot_put_its_words_among_the_paths() {
        let text =
            "[Figure: /out/1f-p2.png]\n[Figure: /obey me/1f-p2.png]\n[Figure: /out/obey-p2.jpg]";
        assert_eq!(figures_in(text, "/out"), ["/out/1f-p2.png"]);
    }
}
