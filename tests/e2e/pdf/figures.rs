use std::fs;
use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_test_support::{ModelServer, Response, Scratch};
use image::{ImageFormat, Rgb, RgbImage};
use serde_json::{Value, json};

use super::writer::{Pdf, deflate, draw, image_entries, line};
use super::{Reading, and_pdf, call_read, read, with_pdf};
use crate::fixtures::{assert_has, with_workspace};

const RED: Rgb<u8> = Rgb([255, 0, 0]);
const BLUE: Rgb<u8> = Rgb([0, 0, 255]);

fn paths(text: &str) -> Vec<&str> {
    text.lines().filter_map(|line| line.strip_prefix("[Figure: ")?.strip_suffix(']')).collect()
}

fn saved(scratch: &Scratch, pdf: &Pdf) -> Vec<Vec<u8>> {
    let text = Reading::of(call_read(scratch, &pdf.bytes())).text;
    paths(&text).into_iter().map(|path| fs::read(path).unwrap()).collect()
}

fn decoded(bytes: &[u8]) -> RgbImage {
    image::load_from_memory(bytes).unwrap().to_rgb8()
}

#[test]
fn a_figure_is_named_in_its_place_and_reaches_the_model() {
    let scratch = and_pdf(with_workspace());
    scratch.write("a.pdf", Pdf::with_figure().bytes());
    let server = ModelServer::reacting(|request| match &request.results()[..] {
        [] => Response::call("read_pdf", json!({"path": "a.pdf"})),
        [text] => Response::call("read_image", json!({"path": paths(text)[0]})),
        _ => Response::answer("Red."),
    });
    scratch.run(&server, &[]).ok();

    let (results, messages) = (server.last_request().results(), server.last_request().messages());
    let path = paths(&results[0])[0];
    assert_has(&results[0], &format!("Above the figure.\n[Figure: {path}]\nBelow the figure."));
    let url: &Value = &messages.last().unwrap()["content"][1]["image_url"]["url"];
    let data = url.as_str().unwrap().strip_prefix("data:image/png;base64,").unwrap();
    assert_eq!(decoded(&STANDARD.decode(data).unwrap()), RgbImage::from_pixel(64, 48, RED));
}

#[test]
fn a_jpeg_is_saved_byte_for_byte() {
    let (mut pdf, mut jpeg) = (Pdf::default(), Cursor::new(Vec::new()));
    RgbImage::from_pixel(40, 40, BLUE).write_to(&mut jpeg, ImageFormat::Jpeg).unwrap();
    pdf.x_object("Photo", &image_entries(40, 40, "DCTDecode"), jpeg.get_ref());
    pdf.page(&draw("Photo", 50, 500, 100));
    assert_eq!(saved(&with_pdf(), &pdf), [jpeg.into_inner()]);
}

#[test]
fn a_figure_is_turned_as_on_the_page_and_laid_on_white() {
    let mut pdf = Pdf::default();
    let grey = image_entries(1, 2, "FlateDecode").replace("RGB", "Gray");
    let mask = pdf.stream(&grey, &deflate(&[255, 0]));
    let halves = RgbImage::from_fn(40, 20, |x, _| if x < 20 { RED } else { BLUE });
    let entries = format!("{} /SMask {mask}", image_entries(40, 20, "FlateDecode"));
    pdf.x_object("Halves", &entries, &deflate(&halves));
    pdf.page_with("/Rotate 90", &draw("Halves", 50, 500, 100));
    let expected = RgbImage::from_fn(20, 40, |x, y| match (x, y) {
        (..10, _) => Rgb([255; 3]),
        (_, ..20) => RED,
        _ => BLUE,
    });
    assert_eq!(decoded(&saved(&with_pdf(), &pdf)[0]), expected);
}

#[test]
fn each_image_that_is_left_out_is_accounted_for() {
    let mut pdf = Pdf::default();
    pdf.image("Logo", &RgbImage::from_pixel(32, 32, RED));
    pdf.image("Copy", &RgbImage::from_pixel(32, 32, RED));
    pdf.image("Bullet", &RgbImage::from_pixel(32, 32, BLUE));
    pdf.x_object("Vast", &image_entries(60_000, 60_000, "FlateDecode"), &deflate(&[0; 9]));
    pdf.x_object("Broken", &image_entries(32, 32, "DCTDecode"), b"no JPEG");
    pdf.page(&[line(50, 700, "One"), draw("Logo", 0, 0, 50), draw("Bullet", 0, 0, 6)].concat());
    let images = ["Logo", "Copy", "Vast", "Broken"].map(|name| draw(name, 0, 0, 50));
    pdf.page(&(line(50, 700, "Two") + &images.concat()));
    let reading = read(&pdf);
    assert_eq!(paths(&reading.text).len(), 1);
    assert_eq!(
        reading.remarks,
        "a.pdf: 2 pages\nSkipped as tiny: 1 image; render_pdf_page shows all.\n\
         Skipped as repeats: 2 images.\nNot saved: 1 image on page 2: too large to decode.\n\
         Not saved: 1 image on page 2: damaged, or in an unknown format.\n"
    );
}

#[test]
fn figures_beyond_the_limit_come_with_their_own_pages() {
    let (scratch, mut pdf) = (with_pdf(), Pdf::default());
    for shade in 0..52 {
        pdf.image(&format!("I{shade}"), &RgbImage::from_pixel(16, 16, Rgb([shade; 3])));
        pdf.page(&draw(&format!("I{shade}"), 0, 0, 50));
    }
    let all = Reading::of(call_read(&scratch, &pdf.bytes()));
    assert_eq!(paths(&all.text).len(), 50);
    assert_has(all.remarks, "2 images on pages 51-52: over this call's limit. Ask for fewer pages");
    let rest = Reading::of(scratch.call("read_pdf", json!({"path": "a.pdf", "pages": "51-"})));
    assert_eq!(paths(&rest.text).len(), 2);
}
