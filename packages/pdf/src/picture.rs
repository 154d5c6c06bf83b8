//! Pixels, and their encodings.

use hayro::kurbo::Affine;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder, ImageResult};

const JPEG_QUALITY: u8 = 85;

/// Grey or RGB, a byte a sample.
pub struct Picture {
    pub samples: Vec<u8>,
    pub width: u32,
    pub height: u32,
    pub is_grey: bool,
}

/// How an image is turned and mirrored on its page.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Turn {
    swaps_sides: bool,
    mirrors_x: bool,
    mirrors_y: bool,
}

impl Turn {
    /// From the transform of the image's pixels to the page, whose y runs down.
    pub fn of(transform: Affine) -> Self {
        let [a, b, c, d, ..] = transform.as_coeffs();
        let swaps_sides = b.abs() > a.abs();
        let (x, y) = if swaps_sides { (b, c) } else { (a, d) };
        Self { swaps_sides, mirrors_x: x < 0.0, mirrors_y: y < 0.0 }
    }
}

impl Picture {
    fn channels(&self) -> usize {
        if self.is_grey { 1 } else { 3 }
    }

    fn colour(&self) -> ExtendedColorType {
        if self.is_grey { ExtendedColorType::L8 } else { ExtendedColorType::Rgb8 }
    }

    /// The other methods rely on this.
    pub fn is_complete(&self) -> bool {
        let pixels = u64::from(self.width) * u64::from(self.height);
        pixels > 0 && self.samples.len() as u64 == pixels * self.channels() as u64
    }

    /// `opacity` is grey, and may have another size.
    pub fn lay_on_white(&mut self, opacity: &Self) {
        let (channels, width, height) = (self.channels(), self.width, self.height);
        let scaled = |at: u64, from: u32, to: u32| (at * u64::from(to) / u64::from(from)) as usize;
        let columns: Vec<_> = (0..width).map(|x| scaled(x.into(), width, opacity.width)).collect();
        for (row, y) in self.samples.chunks_exact_mut(width as usize * channels).zip(0..) {
            let start = scaled(y, height, opacity.height) * opacity.width as usize;
            for (pixel, column) in row.chunks_exact_mut(channels).zip(&columns) {
                let alpha = u32::from(opacity.samples[start + column]);
                if alpha < 255 {
                    let blend = |sample: u8| 255 - (u32::from(255 - sample) * alpha / 255) as u8;
                    pixel.iter_mut().for_each(|sample| *sample = blend(*sample));
                }
            }
        }
    }

    /// Keeps only the brightness, with the weights of ITU-R BT.601.
    pub fn turn_grey(&mut self) {
        if !self.is_grey {
            let brightness = |pixel: &[u8; 3]| {
                let [red, green, blue] = pixel.map(u32::from);
                ((299 * red + 587 * green + 114 * blue) / 1000) as u8
            };
            self.samples = self.samples.as_chunks().0.iter().map(brightness).collect();
            self.is_grey = true;
        }
    }

    pub fn turned(self, turn: Turn) -> Self {
        if turn == Turn::default() {
            return self;
        }
        let (width, height) =
            if turn.swaps_sides { (self.height, self.width) } else { (self.width, self.height) };
        let mut samples = Vec::with_capacity(self.samples.len());
        for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
            let (x, y) = if turn.swaps_sides { (y, x) } else { (x, y) };
            let x = if turn.mirrors_x { self.width - 1 - x } else { x };
            let y = if turn.mirrors_y { self.height - 1 - y } else { y };
            let at = (y * self.width + x) as usize * self.channels();
            samples.extend_from_slice(&self.samples[at..at + self.channels()]);
        }
        Self { samples, width, height, ..self }
    }

    pub fn png(&self, compression: CompressionType) -> ImageResult<Vec<u8>> {
        let mut bytes = Vec::new();
        let encoder = PngEncoder::new_with_quality(&mut bytes, compression, FilterType::Up);
        encoder.write_image(&self.samples, self.width, self.height, self.colour())?;
        Ok(bytes)
    }

    pub fn jpeg(&self) -> ImageResult<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut encoder = JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY);
        encoder.encode(&self.samples, self.width, self.height, self.colour())?;
        Ok(bytes)
    }
}
