use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_test_support::Scratch;
use image::{Rgb, RgbImage};
use serde_json::{Value, json};

use super::with_pdf;
use super::writer::{Pdf, deflate, draw, image_entries};

/// The picture, and its size in bytes.
fn rendered(scratch: &Scratch, pdf: &Pdf, page: usize) -> (RgbImage, usize) {
    rendered_by(scratch, pdf, json!({"page": page}))
}

pub fn rendered_by(scratch: &Scratch, pdf: &Pdf, mut arguments: Value) -> (RgbImage, usize) {
    scratch.write("a.pdf", pdf.bytes());
    arguments["path"] = "a.pdf".into();
    let arguments = arguments.to_string();
    let result =
        scratch.harness(&["call", "render_pdf_page", &arguments, "--json"]).exits(0).json();
    let bytes = STANDARD.decode(result["content"][1]["data"].as_str().unwrap()).unwrap();
    (image::load_from_memory(&bytes).unwrap().to_rgb8(), bytes.len())
}

#[test]
fn a_page_is_drawn_on_white_as_it_is_turned() {
    let (scratch, mut pdf) = (with_pdf(), Pdf::default());
    pdf.page("0 0 1 rg 0 0 300 400 re f");
    pdf.page_with("/Rotate 90", "0 0 1 rg 0 0 300 400 re f");
    let (upright, turned) = (rendered(&scratch, &pdf, 1).0, rendered(&scratch, &pdf, 2).0);
    assert_eq!([upright.dimensions(), turned.dimensions()], [(1176, 1568), (1568, 1176)]);
    assert_eq!([upright[(9, 1500)], turned[(9, 9)]], [Rgb([0, 0, 255]); 2]);
    assert_eq!([upright[(9, 9)], turned[(9, 1100)]], [Rgb([255; 3]); 2]);
}

#[test]
fn standard_fonts_are_drawn_though_not_embedded() {
    let scratch = with_pdf();
    for font in ["Helvetica", "Times-BoldItalic", "Courier", "Symbol", "ZapfDingbats"] {
        let mut pdf = Pdf::default();
        pdf.fonts = format!("/S << /Type /Font /Subtype /Type1 /BaseFont /{font} >>");
        pdf.page("BT /S 100 Tf 50 400 Td (abc) Tj ET");
        let ink = rendered(&scratch, &pdf, 1).0.pixels().filter(|pixel| pixel[0] < 64).count();
        assert!(ink > 2000, "{font} has {ink} dark pixels");
    }
}

#[test]
fn the_picture_keeps_to_the_limits_on_edge_and_size() {
    let (scratch, mut pdf, mut random) = (with_pdf(), Pdf::default(), fastrand::Rng::with_seed(3));
    pdf.image("Noise", &RgbImage::from_fn(600, 600, |_, _| Rgb([(); 3].map(|()| random.u8(..)))));
    pdf.page(&draw("Noise", 0, 0, 600));
    assert!(rendered(&scratch, &pdf, 1).1 <= 512 << 10);

    scratch.configure("[packages.pdf]\nimage_max_edge = 400\nimage_max_bytes = 8000");
    assert_eq!(rendered(&scratch, &Pdf::of_pages(&[""]), 1).0.dimensions(), (300, 400));
    assert!(rendered(&scratch, &pdf, 1).1 <= 8000);
}

#[test]
fn a_page_that_is_absent_or_has_a_vast_image_is_refused() {
    let (scratch, mut pdf) = (with_pdf(), Pdf::default());
    pdf.x_object("Vast", &image_entries(60_000, 60_000, "FlateDecode"), &deflate(&[0; 9]));
    pdf.page(&draw("Vast", 0, 0, 600));
    pdf.page("BI /W 60000 /H 60000 /BPC 8 /CS /G ID xx EI");
    scratch.write("a.pdf", pdf.bytes());
    for (page, words) in
        [(0, "no page 0"), (3, "the document has 2 pages."), (1, "too large"), (2, "too large")]
    {
        scratch.call("render_pdf_page", json!({"path": "a.pdf", "page": page})).fails(words);
    }
}
