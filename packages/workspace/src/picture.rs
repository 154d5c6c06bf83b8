//! `read_image`.

use std::io::Cursor;

use harness_sdk::{Output, Result, bail, context, files, tool};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::metadata::Orientation;
use image::{
    ExtendedColorType, ImageDecoder, ImageEncoder, ImageFormat, ImageReader, ImageResult, RgbImage,
    imageops,
};
use serde::Deserialize;

use crate::{format, text};

const MAX_FILE_MIB: u64 = 64;
const MAX_MEGAPIXELS: u64 = 64;
const JPEG_QUALITY: u8 = 85;
const LEAST_BYTES: usize = 4096;

#[derive(Deserialize)]
struct Settings {
    image_max_edge: u32,
    image_max_bytes: usize,
}

/// Look at a PNG, JPEG, GIF or WebP picture. A large one is scaled down.
#[tool(read_only)]
pub fn read_image(path: String) -> Result<Output> {
    let Settings { image_max_edge: max_edge, image_max_bytes: max_bytes } = context::settings()?;
    if max_edge == 0 || max_bytes < LEAST_BYTES {
        bail!(
            "The user must set image_max_edge to 1 or more, and image_max_bytes to {LEAST_BYTES} or more."
        );
    } else if files::stat(&path)?.size > MAX_FILE_MIB << 20 {
        bail!("{path} is larger than the {MAX_FILE_MIB} MiB that a picture may be.");
    }
    let bytes = files::read(&path)?;
    let Some(format) = image::guess_format(&bytes).ok().filter(ImageFormat::reading_enabled) else {
        let advice = match format::advice(&path, &bytes) {
            Some(advice) => advice,
            None if text::is_binary(&bytes) => "A command may convert it to one.".to_owned(),
            None => "It is text, as SVG is, so use read_file.".to_owned(),
        };
        bail!("{path} is not a PNG, JPEG, GIF or WebP picture. {advice}");
    };
    let (picture, orientation) = decode(&bytes, format)
        .map_err(|error| format!("{path} cannot be decoded: {}", error.message()))?;
    let (width, height) = picture.dimensions();

    // Providers differ on the other two formats, and on whether they turn a picture upright.
    let is_plain = matches!(format, ImageFormat::Png | ImageFormat::Jpeg)
        && orientation == Orientation::NoTransforms;
    if is_plain && width.max(height) <= max_edge && bytes.len() <= max_bytes {
        return Ok(Output::text(format!("{path}: {width}x{height} pixels"))
            .with(format.to_mime_type(), bytes));
    }
    let mut edge = max_edge.min(width.max(height));
    loop {
        let scaled = upright(scale(&picture, edge), orientation);
        if let Some((format, bytes)) = encode(&scaled, format, max_bytes)? {
            let caption = format!(
                "{path}: {width}x{height} pixels, shown at {}x{}",
                scaled.width(),
                scaled.height()
            );
            return Ok(Output::text(caption).with(format.to_mime_type(), bytes));
        }
        edge = edge * 3 / 4;
    }
}

/// What is transparent is laid on white.
fn decode(bytes: &[u8], format: ImageFormat) -> Result<(RgbImage, Orientation)> {
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MAX_MEGAPIXELS * 1_000_000 {
        bail!("at {width}x{height} it has more than {MAX_MEGAPIXELS} megapixels.");
    }
    let (orientation, colour) =
        (decoder.orientation().unwrap_or(Orientation::NoTransforms), decoder.color_type());
    let mut samples = vec![0; usize::try_from(decoder.total_bytes())?];
    decoder.read_image(&mut samples)?;
    let flat = RgbImage::from_raw(width, height, flatten(&samples, colour))
        .ok_or("its size and its data disagree.")?;
    Ok((flat, orientation))
}

/// By hand, since the crate's conversions between all its pixel types would double the component.
fn flatten(samples: &[u8], colour: image::ColorType) -> Vec<u8> {
    let (channels, step) =
        (usize::from(colour.channel_count()), usize::from(colour.bytes_per_pixel()));
    let depth = step / channels;
    let on_white = |pixel: &[u8]| {
        // WebAssembly is little-endian, so a sample's last byte is its highest.
        let sample = |channel: usize| u32::from(pixel[channel * depth + depth - 1]);
        let alpha = if colour.has_alpha() { sample(channels - 1) } else { 255 };
        [0, 1, 2].map(|channel| {
            ((sample(if colour.has_color() { channel } else { 0 }) * alpha + 255 * (255 - alpha))
                / 255) as u8
        })
    };
    samples.chunks_exact(step).flat_map(on_white).collect()
}

/// So that the long side is `edge`.
fn scale(picture: &RgbImage, edge: u32) -> RgbImage {
    let long = u64::from(picture.width().max(picture.height()));
    let side =
        |length: u32| ((u64::from(length) * u64::from(edge) + long / 2) / long).max(1) as u32;
    imageops::resize(
        picture,
        side(picture.width()),
        side(picture.height()),
        imageops::FilterType::Triangle,
    )
}

fn upright(picture: RgbImage, orientation: Orientation) -> RgbImage {
    let (width, height) = picture.dimensions();
    // EXIF numbers the eight ways to mirror and turn a picture; the last four swap its sides.
    let (swap, mirror_x, mirror_y) = match orientation.to_exif() {
        2 => (false, true, false),
        3 => (false, true, true),
        4 => (false, false, true),
        5 => (true, false, false),
        6 => (true, false, true),
        7 => (true, true, true),
        8 => (true, true, false),
        _ => return picture,
    };
    let (new_width, new_height) = if swap { (height, width) } else { (width, height) };
    RgbImage::from_fn(new_width, new_height, |x, y| {
        let (x, y) = if swap { (y, x) } else { (x, y) };
        *picture.get_pixel(
            if mirror_x { width - 1 - x } else { x },
            if mirror_y { height - 1 - y } else { y },
        )
    })
}

/// PNG keeps text sharp, so it is tried first, except for what was a photograph to begin with.
fn encode(
    picture: &RgbImage,
    source: ImageFormat,
    max_bytes: usize,
) -> ImageResult<Option<(ImageFormat, Vec<u8>)>> {
    let (width, height, mut bytes) = (picture.width(), picture.height(), Vec::new());
    if source != ImageFormat::Jpeg {
        let encoder = PngEncoder::new_with_quality(
            &mut bytes,
            CompressionType::Default,
            FilterType::Adaptive,
        );
        encoder.write_image(picture, width, height, ExtendedColorType::Rgb8)?;
        if bytes.len() <= max_bytes {
            return Ok(Some((ImageFormat::Png, bytes)));
        }
        bytes.clear();
    }
    JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(picture)?;
    Ok((bytes.len() <= max_bytes).then_some((ImageFormat::Jpeg, bytes)))
}

#[cfg(test)]
mod tests {
    use image::{DynamicImage, Rgb};

    use super::*;

    #[test]
    fn every_orientation_is_turned_as_the_image_crate_does() {
        let picture = RgbImage::from_fn(3, 2, |x, y| Rgb([x as u8, y as u8, 0]));
        for orientation in (1..=8).filter_map(Orientation::from_exif) {
            let mut expected = DynamicImage::from(picture.clone());
            expected.apply_orientation(orientation);
            assert_eq!(
                upright(picture.clone(), orientation),
                expected.into_rgb8(),
                "{orientation:?}"
            );
        }
    }

    #[test]
    fn transparency_and_depth_are_flattened() {
        assert_eq!(
            flatten(&[10, 20, 30, 255, 0, 0, 0, 0], image::ColorType::Rgba8),
            [10, 20, 30, 255, 255, 255]
        );
        assert_eq!(flatten(&[0x01, 0x80], image::ColorType::L16), [0x80; 3]);
    }
}
