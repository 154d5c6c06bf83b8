//! `ReadImage`.

use harness_sdk::{Output, Result, tool};
use serde_json::json;

use crate::call::{Target, tagged, target, text_of};
use crate::report::Report;

const READ_IMAGE: Target = target("workspace", "read_image");

/// Look at a PNG, JPEG, GIF or WebP picture. A large one is scaled down.
#[tool(read_only)]
pub fn ReadImage(path: String) -> Result<Output> {
    let parts = tagged("ReadImage", || READ_IMAGE.parts(json!({"path": path})))?;
    let caption = text_of(&parts);
    let Some(picture) = parts.into_iter().find(|it| it.media_type.starts_with("image/")) else {
        return Ok(Output::text(caption));
    };
    let Some(Sizes { original, converted }) = Sizes::parse(&caption) else {
        return Ok(Output::text(caption).with(&picture.media_type, picture.data));
    };
    let format = picture.media_type.trim_start_matches("image/").to_uppercase();
    let attached = converted.unwrap_or(original);
    // The file's own format and length are known only if it is attached as it is.
    let is_unchanged = converted.is_none();
    let report = Report::default()
        .field("path", &path)
        .field("source_type", "image")
        .optional("format", is_unchanged.then_some(&format))
        .optional("mime_type", is_unchanged.then_some(&picture.media_type))
        .field("width", original.0)
        .field("height", original.1)
        .optional("byte_count", is_unchanged.then_some(picture.data.len()))
        .field("llm_attachment_format", &format)
        .field("llm_attachment_width", attached.0)
        .field("llm_attachment_height", attached.1)
        .field("llm_attachment_byte_count", picture.data.len())
        .field("llm_image_attached", true);
    Ok(Output::text(report.without_body()).with(&picture.media_type, picture.data))
}

/// The widths and heights in a caption of `read_image`.
#[derive(Debug, PartialEq)]
struct Sizes {
    original: (u32, u32),
    converted: Option<(u32, u32)>,
}

impl Sizes {
    fn parse(caption: &str) -> Option<Self> {
        let last_size = |text: &str| {
            let (width, height) = text.rsplit(' ').next()?.split_once('x')?;
            Some((width.parse().ok()?, height.parse().ok()?))
        };
        let (before, after) = caption.rsplit_once(" pixels")?;
        Some(Self { original: last_size(before)?, converted: last_size(after) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_come_from_the_end_of_the_caption() {
        let scaled = Sizes { original: (40, 30), converted: Some((4, 3)) };
        assert_eq!(Sizes::parse("1x1 pixels.png: 40x30 pixels, shown at 4x3"), Some(scaled));
        assert_eq!(Sizes::parse("a.png: 4x3 pixels").unwrap().converted, None);
    }
}
