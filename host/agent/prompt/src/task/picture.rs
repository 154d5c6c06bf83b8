//! Validates the user's images, and scales and re-encodes them to fit a model's limits.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_base::Result;
use harness_config::{KEYS, Settings};
use harness_tool::Content;
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{
    DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Rgb, RgbImage, imageops,
};

const MAX_MEGAPIXELS: u64 = 64;
pub(super) const MAX_FILE_BYTES: u64 = 25 << 20;
const DEFAULT_EDGE: u32 = 1568;
const DEFAULT_BYTES: u32 = 512 << 10;
const JPEG_QUALITY: u8 = 85;
const MIN_EDGE: u32 = 16;

#[derive(Debug, Clone, Copy)]
pub(super) struct Limits {
    edge: u32,
    bytes: usize,
}

impl Limits {
    pub(super) fn of(settings: &Settings) -> Result<Self> {
        let edge = settings.layers.get(&KEYS.image_max_edge)?;
        let bytes = settings.layers.get(&KEYS.image_max_bytes)?;
        Ok(Self {
            edge: edge.map_or(DEFAULT_EDGE, |it| it.value),
            bytes: bytes.map_or(DEFAULT_BYTES, |it| it.value) as usize,
        })
    }
}

/// Whether the first bytes are those of a supported image format.
pub(super) fn is_image(bytes: &[u8]) -> bool {
    image::guess_format(bytes).is_ok_and(|format| format.reading_enabled())
}

/// Converts an image to content for a model. The error is a phrase that follows the file's name,
/// such as "cannot be decoded".
pub(super) fn for_model(bytes: &[u8], limits: Limits) -> Result<Content, String> {
    if !is_image(bytes) {
        return Err("is not a picture of a known kind".to_owned());
    } else if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(format!(
            "is larger than the {} MiB that a picture may be",
            MAX_FILE_BYTES >> 20
        ));
    }
    let size = ImageReader::new(Cursor::new(bytes))
        .with_guessed_format()
        .ok()
        .and_then(|it| it.into_dimensions().ok());
    if size.is_some_and(|(width, height)| {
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

fn fitted(bytes: &[u8], limits: Limits) -> ImageResult<(ImageFormat, Vec<u8>)> {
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
