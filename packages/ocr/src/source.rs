//! The file to read, as a series of images.

use std::borrow::Cow;
use std::io::Read;

use harness_sdk::{Result, bail, files, tools};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::image::{self, Format};

const MAX_IMAGE_MIB: u64 = 256;
/// Tesseract is at its best with this many pixels to the inch.
const DPI: u16 = 300;
/// A PDF's header may follow this much junk.
const HEAD_BYTES: u64 = 1024;

pub struct Source {
    content: Content,
    pub page_count: usize,
    /// A remark on what is lost of the file.
    pub damage: Option<String>,
}

enum Content {
    /// The arguments that name it to `render_pdf_page`.
    Pdf(Value),
    Image(Vec<u8>),
}

/// What `render_pdf_page` says of a page that it drew.
#[derive(Deserialize)]
struct Drawing {
    is_partial: bool,
}

/// An image of one page.
pub struct Scan<'a> {
    pub bytes: Cow<'a, [u8]>,
    /// Which of a TIFF's images it is, from 0.
    pub index: usize,
    pub is_partial: bool,
}

impl Source {
    /// Fails if the file is neither a PDF nor an image.
    pub fn open(path: &str, password: Option<String>) -> Result<Self> {
        let mut head = Vec::new();
        files::Reader::new(path, 0).take(HEAD_BYTES).read_to_end(&mut head)?;
        if Format::of(&head).is_none() && head.windows(5).any(|it| it == b"%PDF-") {
            return Self::of_pdf(path, password);
        } else if files::stat(path)?.size > MAX_IMAGE_MIB << 20 {
            bail!("{path} is larger than the {MAX_IMAGE_MIB} MiB that an image may be.");
        }
        // The bytes that Tesseract gets are the ones that are checked, as the file may change.
        let bytes = files::read(path)?;
        let Some(format) = Format::of(&bytes) else {
            bail!(
                "{path} is neither a PDF nor a PNG, JPEG, TIFF, BMP, GIF, WebP, JPEG 2000 or PNM image. \
                 Convert an image of another kind to one of these."
            );
        };
        let (page_count, is_whole) =
            if format == Format::Tiff { image::count_tiff_pages(&bytes) } else { (1, true) };
        if page_count == 0 {
            bail!("{path} is a TIFF that is damaged or cut short. Ask for a new copy.");
        }
        let loss = if !is_whole {
            Some("Partial: the file is damaged, and any later pages are lost.")
        } else if image::is_animated(&bytes) {
            Some(
                "Partial: the image has several frames, and only the first can be read. \
                 Convert it to a TIFF to read all.",
            )
        } else {
            None
        };
        Ok(Self { content: Content::Image(bytes), page_count, damage: loss.map(String::from) })
    }

    fn of_pdf(path: &str, password: Option<String>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Overview {
            pages: usize,
            damage: Option<String>,
        }

        let file = json!({"path": path, "password": password.unwrap_or_default()});
        let parts = render(&file, 1, ("count_pages", true.into()))?;
        let Overview { pages, damage } = serde_json::from_slice(part(&parts, "application/json")?)?;
        Ok(Self { content: Content::Pdf(file), page_count: pages, damage })
    }

    pub fn page(&self, number: usize) -> Result<Scan<'_>> {
        match &self.content {
            Content::Image(bytes) => {
                Ok(Scan { bytes: bytes.into(), index: number - 1, is_partial: false })
            }
            Content::Pdf(file) => {
                let parts = render(file, number, ("dpi", DPI.into()))?;
                let bytes = part(&parts, "image/png")?.to_vec();
                if Format::of(&bytes).is_none() {
                    bail!("render_pdf_page gave no image.");
                }
                let Drawing { is_partial } =
                    serde_json::from_slice(part(&parts, "application/json")?)?;
                Ok(Scan { bytes: bytes.into(), index: 0, is_partial })
            }
        }
    }
}

fn render(file: &Value, page: usize, (option, value): (&str, Value)) -> Result<Vec<tools::Part>> {
    let mut arguments = file.clone();
    arguments["page"] = page.into();
    arguments[option] = value;
    Ok(tools::call("render_pdf_page", &arguments.to_string())?)
}

fn part<'a>(parts: &'a [tools::Part], media_type: &str) -> Result<&'a [u8]> {
    let part = parts.iter().find(|part| part.media_type.starts_with(media_type));
    Ok(&part.ok_or_else(|| format!("render_pdf_page gave no {media_type}."))?.data)
}
