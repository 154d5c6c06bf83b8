//! Measures, scales and re-encodes one image.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_tool::Content;
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{
    DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Rgb, RgbImage, imageops,
};

const MAX_MEGAPIXELS: u64 = 64;
const JPEG_QUALITY: u8 = 85;
const MIN_EDGE: u32 = 16;

/// The largest that one image may be.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ImageLimits {
    /// The length of its longer side, in pixels.
    pub edge: u32,
    pub bytes: usize,
}

/// Whether the first bytes are those of a supported image format.
pub fn is_image(bytes: &[u8]) -> bool {
    image::guess_format(bytes).is_ok_and(|format| format.reading_enabled())
}

/// Returns the width and the height, for which it reads only the header.
pub(super) fn dimensions(bytes: &[u8]) -> Option<(u32, u32)> {
    ImageReader::new(Cursor::new(bytes)).with_guessed_format().ok()?.into_dimensions().ok()
}

/// Whether the whole image can be decoded.
pub(super) fn is_intact(bytes: &[u8]) -> bool {
    image::load_from_memory(bytes).is_ok()
}

/// Converts an image to a PNG or a JPEG within the limits. The error is a phrase that follows the
/// image's name, such as "cannot be decoded".
pub fn fit_image(bytes: &[u8], limits: ImageLimits) -> Result<Content, String> {
    if dimensions(bytes).is_some_and(|(width, height)| {
        u64::from(width) * u64::from(height) > MAX_MEGAPIXELS * 1_000_000
    }) {
        return Err(format!("has more than {MAX_MEGAPIXELS} megapixels"));
    }
    let (format, bytes) =
        fitted(bytes, limits).map_err(|error| format!("cannot be decoded: {error}"))?;
    Ok(Content::Image {
        media_type: format.to_mime_type().to_owned(),
        data: STANDARD.encode(bytes),
    })
}

fn fitted(bytes: &[u8], limits: ImageLimits) -> ImageResult<(ImageFormat, Vec<u8>)> {
    let format = image::guess_format(bytes)?;
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut picture = DynamicImage::from_decoder(decoder)?;
    let long_side = picture.width().max(picture.height());
    // Providers differ in their support for GIF and WebP, and in whether they apply the
    // orientation.
    let is_plain = matches!(format, ImageFormat::Png | ImageFormat::Jpeg)
        && orientation == Orientation::NoTransforms;
    if is_plain && long_side <= limits.edge && bytes.len() <= limits.bytes {
        return Ok((format, bytes.to_vec()));
    }

    picture.apply_orientation(orientation);
    let picture = on_white(picture);
    let mut edge = long_side.min(limits.edge);
    loop {
        let side = |length: u32| {
            (u64::from(length) * u64::from(edge) / u64::from(long_side.max(1))).max(1) as u32
        };
        let scaled = imageops::thumbnail(&picture, side(picture.width()), side(picture.height()));
        let mut bytes = Vec::new();
        JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(&scaled)?;
        if bytes.len() <= limits.bytes || edge <= MIN_EDGE {
            return Ok((ImageFormat::Jpeg, bytes));
        }
        edge = edge * 3 / 4;
    }
}

fn on_white(picture: DynamicImage) -> RgbImage {
    let picture = picture.into_rgba8();
    RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
        let [red, green, blue, alpha] = picture.get_pixel(x, y).0.map(u32::from);
        Rgb([red, green, blue].map(|sample| (sample * alpha / 255 + 255 - alpha) as u8))
    })
}
