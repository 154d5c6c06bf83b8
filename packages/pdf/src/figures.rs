//! Saves a document's embedded images, within bounds on their number and cost.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use hayro::hayro_interpret::{Image, ImageData, LumaData};
use hayro::hayro_syntax::Filter;
use hayro::hayro_syntax::object::{Array, Name, Object, Stream};
use hayro::kurbo::{Affine, Vec2};
use image::codecs::png::CompressionType;

use crate::guard;
use crate::picture::{Picture, Turn};

const MAX_FIGURES: usize = 50;
/// No more is decoded once this many pixels were.
const PIXEL_BUDGET: u64 = 32_000_000;
/// The most that `read_image` opens.
const MAX_PIXELS: u64 = 64_000_000;
/// An image with a shorter side is a decoration, such as a bullet or a rule.
const LEAST_PIXELS: u32 = 16;
const LEAST_POINTS: f64 = 24.0;

/// Stores bytes under a name, and gives their path.
pub type Save<'s> = &'s dyn Fn(&str, &[u8]) -> Result<String, String>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omission {
    Tiny,
    Repeated,
    OverBudget,
    TooLarge,
    Undecodable,
    NotStored,
}

pub struct Figures<'s> {
    save: Save<'s>,
    saved: usize,
    decoded_pixels: u64,
    /// Objects are known by number, so that a logo on every page is hashed once.
    seen_objects: HashSet<u32>,
    seen_contents: HashSet<u64>,
    /// The page of each image that was left out.
    pub omitted: BTreeMap<Omission, Vec<usize>>,
}

impl<'s> Figures<'s> {
    pub fn new(save: Save<'s>) -> Self {
        Self {
            save,
            saved: 0,
            decoded_pixels: 0,
            seen_objects: HashSet::new(),
            seen_contents: HashSet::new(),
            omitted: BTreeMap::new(),
        }
    }

    /// The path of the saved image, unless it is left out.
    pub fn add(&mut self, image: &Image, transform: Affine, page: usize) -> Option<String> {
        let saved = self.try_add(image, transform, page);
        saved.map_err(|omission| self.omitted.entry(omission).or_default().push(page)).ok()
    }

    fn try_add(
        &mut self,
        image: &Image,
        transform: Affine,
        page: usize,
    ) -> Result<String, Omission> {
        let stream = match image {
            Image::Raster(raster) => raster.stream(),
            Image::Stencil(stencil) => stencil.stream(),
        };
        let pixels = u64::from(image.width()) * u64::from(image.height());
        if is_tiny(image, transform) {
            return Err(Omission::Tiny);
        } else if pixels > MAX_PIXELS {
            return Err(Omission::TooLarge);
        } else if self.saved == MAX_FIGURES || self.decoded_pixels >= PIXEL_BUDGET {
            return Err(Omission::OverBudget);
        } else if !self.is_new(stream) {
            return Err(Omission::Repeated);
        }
        let turn = Turn::of(transform);
        let (extension, bytes) = if turn == Turn::default() && is_plain_jpeg(stream) {
            ("jpg", stream.raw_data())
        } else {
            self.decoded_pixels += pixels;
            if !guard::image_fits(stream) {
                return Err(Omission::TooLarge);
            }
            let picture = decode(image).ok_or(Omission::Undecodable)?.turned(turn);
            ("png", picture.png(CompressionType::Fast).map_err(|_| Omission::Undecodable)?.into())
        };
        let path = (self.save)(&format!("p{page}.{extension}"), &bytes);
        self.saved += usize::from(path.is_ok());
        path.map_err(|_| Omission::NotStored)
    }

    fn is_new(&mut self, stream: &Stream) -> bool {
        // An inline image has the number 0.
        let number = stream.obj_id().obj_number;
        if number != 0 && !self.seen_objects.insert(number) {
            return false;
        }
        let mut hasher = DefaultHasher::new();
        let mask = stream.dict().get::<Stream>("SMask").map(|mask| mask.raw_data());
        (stream.raw_data(), mask, stream.dict().get::<u32>("Width")).hash(&mut hasher);
        self.seen_contents.insert(hasher.finish())
    }
}

fn is_tiny(image: &Image, transform: Affine) -> bool {
    let [a, b, c, d, ..] = transform.as_coeffs();
    let width = Vec2::new(a, b).length() * f64::from(image.width());
    let height = Vec2::new(c, d).length() * f64::from(image.height());
    image.width().min(image.height()) < LEAST_PIXELS || width.min(height) < LEAST_POINTS
}

/// Whether the stream is a JPEG file that looks the same outside the PDF.
fn is_plain_jpeg(stream: &Stream) -> bool {
    let dict = stream.dict();
    let profile_channels =
        |space: Array| space.iter::<Object>().nth(1)?.into_stream()?.dict().get::<u8>("N");
    let is_grey_or_rgb = match dict.get::<Object>("ColorSpace") {
        Some(Object::Array(space)) => matches!(profile_channels(space), Some(1 | 3)),
        _ => {
            matches!(dict.get::<Name>("ColorSpace").as_deref(), Some(b"DeviceRGB" | b"DeviceGray"))
        }
    };
    stream.filters()[..] == [Filter::DctDecode]
        && is_grey_or_rgb
        && !["SMask", "Mask", "Decode"].iter().any(|key| dict.contains_key(key))
        && stream.raw_data().starts_with(b"\xFF\xD8\xFF")
}

fn decode(image: &Image) -> Option<Picture> {
    let grey = |LumaData { data, width, height, .. }| Picture {
        samples: data,
        width,
        height,
        is_grey: true,
    };
    let (mut picture, mut opacity) = (None, None);
    match image {
        Image::Raster(raster) => raster.with_rgba(
            |colours, alpha| {
                opacity = alpha.map(grey);
                picture = Some(match colours {
                    ImageData::Luma(luma) => grey(luma),
                    ImageData::Rgb(rgb) => {
                        let (width, height) = (rgb.width, rgb.height);
                        Picture { samples: rgb.data, width, height, is_grey: false }
                    }
                });
            },
            None,
        ),
        Image::Stencil(stencil) => stencil.with_stencil(
            |mut ink, _| {
                ink.data.iter_mut().for_each(|sample| *sample = !*sample);
                picture = Some(grey(ink));
            },
            None,
        ),
    }
    let mut picture = picture.filter(Picture::is_complete)?;
    if let Some(opacity) = opacity.filter(Picture::is_complete) {
        picture.lay_on_white(&opacity);
    }
    Some(picture)
}
