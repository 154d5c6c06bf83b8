//! Makes images of text, and files of such images with no text layer.

use harness_test_support::Scratch;
use image::{Rgb, RgbImage, imageops};
use serde_json::json;

use crate::pdf::render::rendered_by;
use crate::pdf::writer::{Pdf, column};

pub const SENTENCES: [&str; 3] = [
    "The harbour office measures the tide twice a day, and",
    "writes each reading into the ledger that is kept there.",
    "Every month the figures are sent to the coast guard.",
];

/// The top left corner of a page with this content, at 300 dpi.
pub fn scan(scratch: &Scratch, content: &str) -> RgbImage {
    let mut pdf = Pdf::default();
    pdf.page(content);
    let (page, _) = rendered_by(scratch, &pdf, json!({"page": 1, "dpi": 300}));
    assert_eq!(page.dimensions(), (2500, 3333));
    imageops::crop_imm(&page, 0, 0, 1400, 600).to_image()
}

pub fn letter(scratch: &Scratch) -> RgbImage {
    scan(scratch, &column(20, 780, &SENTENCES).concat())
}

pub fn blank() -> RgbImage {
    RgbImage::from_pixel(200, 200, Rgb([255; 3]))
}

pub fn scanned_pdf(pages: &[&RgbImage]) -> Vec<u8> {
    let mut pdf = Pdf::default();
    for (index, image) in pages.iter().enumerate() {
        let [width, height] = [image.width(), image.height()].map(|pixels| pixels * 72 / 300);
        pdf.image(&format!("Scan{index}"), image);
        pdf.page(&format!("{width} 0 0 {height} 50 400 cm /Scan{index} Do"));
    }
    pdf.bytes()
}

/// Each page is a directory, and then its grey pixels with no compression.
pub fn tiff(pages: &[&RgbImage]) -> Vec<u8> {
    const DIRECTORY_BYTES: u32 = 2 + 6 * 12 + 4;
    const LONG: u16 = 4;
    let mut bytes = b"II*\0\x08\0\0\0".to_vec();
    for (index, page) in pages.iter().enumerate() {
        let (width, height) = page.dimensions();
        let start = bytes.len() as u32 + DIRECTORY_BYTES;
        // The tags are the width, the height, the bits of a pixel, "0 is black", and the pixels' place and size.
        let entries = [
            (256_u16, width),
            (257, height),
            (258, 8),
            (262, 1),
            (273, start),
            (279, width * height),
        ];
        bytes.extend((entries.len() as u16).to_le_bytes());
        for (tag, value) in entries {
            bytes.extend([tag, LONG].map(u16::to_le_bytes).concat());
            bytes.extend([1, value].map(u32::to_le_bytes).concat());
        }
        let next = if index + 1 < pages.len() { start + width * height } else { 0 };
        bytes.extend(next.to_le_bytes());
        bytes.extend(page.pixels().map(|pixel| pixel[0]));
    }
    bytes
}
