//! `render_pdf_page`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use harness_sdk::{IntoOutput, Json, Output, Result, bail, context, tool};
use hayro::hayro_interpret::InterpreterSettings;
use hayro::hayro_syntax::page::Page;
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use image::codecs::png::CompressionType;
use serde::{Deserialize, Serialize};

use crate::file;
use crate::guard::{Fault, Guard};
use crate::picture::Picture;

const LEAST_BYTES: usize = 4096;
const GREATEST_EDGE: u32 = 8192;
/// Some scanners claim a page of one point for each pixel, which would be huge at any usual `dpi`.
const GREATEST_SCAN_EDGE: f32 = 5200.0;
const POINTS_PER_INCH: f32 = 72.0;

#[derive(Deserialize)]
struct Settings {
    image_max_edge: u32,
    image_max_bytes: usize,
}

#[derive(Serialize)]
struct Overview<'a> {
    pages: usize,
    damage: Option<&'a str>,
}

/// Look at a PDF page as a picture, for scans and drawn figures.
#[tool(read_only)]
pub fn render_pdf_page(
    path: String,
    page: usize,
    password: Option<String>,
    /// Draw a grey PNG of this resolution, whatever its size
    dpi: Option<u16>,
    /// Draw nothing, and give the number of pages and any damage as JSON
    count_pages: Option<bool>,
) -> Result<Output> {
    let Settings { image_max_edge: mut edge, image_max_bytes: max_bytes } = context::settings()?;
    if !(1..=GREATEST_EDGE).contains(&edge) || max_bytes < LEAST_BYTES {
        bail!(
            "The user must set image_max_edge to between 1 and {GREATEST_EDGE}, and image_max_bytes to {LEAST_BYTES} or more."
        );
    }
    let document = file::open(&path, password.as_deref())?;
    let (number, all) = (page, document.pdf.pages());
    if count_pages == Some(true) {
        return Json(Overview { pages: all.len(), damage: document.damage.as_deref() })
            .into_output();
    }
    let page = number.checked_sub(1).and_then(|index| all.get(index));
    let page = page.ok_or_else(|| page_ranges::no_such_page(&number.to_string(), all.len()))?;
    let checked = Guard::for_rendering(document.pdf.xref()).check(page);
    let is_blank = checked.content.trim_ascii().is_empty();
    if let Some(fault) = checked.fault.filter(|fault| *fault != Fault::Damaged || is_blank) {
        bail!("Page {number} of {path} cannot be drawn: {}.", fault.reason());
    }

    let is_partial = Arc::new(AtomicBool::new(checked.fault.is_some()));
    let warned = is_partial.clone();
    let settings = InterpreterSettings {
        warning_sink: Arc::new(move |_| warned.store(true, Ordering::Relaxed)),
        ..InterpreterSettings::default()
    };
    let cache = RenderCache::new();
    if let Some(dpi) = dpi {
        let (width, height) = page.render_dimensions();
        let pixels = width.max(height) * f32::from(dpi) / POINTS_PER_INCH;
        edge = pixels.clamp(1.0, GREATEST_SCAN_EDGE) as u32;
    }
    loop {
        let mut picture = draw(page, edge, &cache, &settings);
        if !picture.is_complete() {
            bail!("The page's size is not valid.");
        }
        let encoded = if dpi.is_some() {
            picture.turn_grey();
            Some(("image/png", picture.png(CompressionType::Fast)?))
        } else {
            encode(&picture, max_bytes)?
        };
        if let Some((media_type, bytes)) = encoded {
            let Picture { width, height, .. } = picture;
            let mut caption =
                format!("{path}: page {number} of {}, {width}x{height} pixels", all.len());
            let is_partial = is_partial.load(Ordering::Relaxed);
            if is_partial {
                caption += "\nPart of the page is damaged, and could not be drawn.";
            }
            caption.extend(document.damage.iter().flat_map(|damage| ["\n", damage]));
            let mut output = Output::text(caption).with(media_type, bytes);
            if dpi.is_some() {
                // This is for other packages, so that they need not read the caption.
                output =
                    output.with("application/json", format!(r#"{{"is_partial":{is_partial}}}"#));
            }
            return Ok(output);
        }
        edge = edge * 3 / 4;
    }
}

/// So that the long side is `edge`.
fn draw<'a>(
    page: &'a Page<'a>,
    edge: u32,
    cache: &RenderCache<'a>,
    settings: &InterpreterSettings,
) -> Picture {
    let (width, height) = page.render_dimensions();
    // The renderer rounds down.
    let scale =
        |side: f32| ((side / width.max(height) * edge as f32).round().max(1.0) + 0.01) / side;
    let canvas = PixmapSettings { x_scale: scale(width), y_scale: scale(height), bg_color: WHITE };
    let pixmap = hayro::render(page, cache, settings, &RenderSettings::default(), &canvas);
    let pixels = pixmap.data();
    let is_grey = pixels.iter().all(|pixel| pixel.r == pixel.g && pixel.g == pixel.b);
    let samples = if is_grey {
        pixels.iter().map(|pixel| pixel.r).collect()
    } else {
        pixels.iter().flat_map(|pixel| [pixel.r, pixel.g, pixel.b]).collect()
    };
    Picture { samples, width: pixmap.width().into(), height: pixmap.height().into(), is_grey }
}

/// PNG keeps text sharp, so it is tried first.
fn encode(picture: &Picture, max_bytes: usize) -> Result<Option<(&'static str, Vec<u8>)>> {
    let png = picture.png(CompressionType::Default)?;
    if png.len() <= max_bytes {
        return Ok(Some(("image/png", png)));
    }
    let jpeg = picture.jpeg()?;
    Ok((jpeg.len() <= max_bytes).then_some(("image/jpeg", jpeg)))
}
