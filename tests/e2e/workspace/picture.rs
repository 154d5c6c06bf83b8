use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_test_support::{ModelServer, Response, Scratch};
use image::{ImageFormat, Rgb, RgbImage};
use serde_json::json;

use crate::fixtures::with_workspace;

fn encoded(picture: &RgbImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn shown(scratch: &Scratch, bytes: &[u8]) -> Vec<u8> {
    scratch.write("picture", bytes);
    let result = scratch
        .harness(&["call", "read_image", r#"{"path": "picture"}"#, "--json"])
        .exits(0)
        .json();
    STANDARD.decode(result["content"][1]["data"].as_str().unwrap()).unwrap()
}

fn size_of(bytes: &[u8]) -> (u32, u32) {
    image::load_from_memory(bytes).unwrap().to_rgb8().dimensions()
}

#[test]
fn pictures_follow_the_text_results_in_one_user_message() {
    let (scratch, png) = (with_workspace(), encoded(&RgbImage::new(4, 3), ImageFormat::Png));
    scratch.write("a.png", &png);
    let look = || ("read_image", json!({"path": "a.png"}));
    let server = ModelServer::scripted([
        Response::calls([look(), ("glob", json!({"pattern": "*"})), look()]),
        Response::answer("Black."),
    ]);
    scratch.run(&server, &[]).ok();

    let (request, messages) = (server.last_request(), server.last_request().messages());
    assert_eq!(request.results(), ["a.png: 4x3 pixels", "a.png\n", "a.png: 4x3 pixels"]);
    assert_eq!((messages.len(), &messages[6]["role"]), (7, &json!("user")));
    let url = format!("data:image/png;base64,{}", STANDARD.encode(png));
    assert_eq!(
        [1, 3].map(|part| messages[6]["content"][part]["image_url"]["url"].clone()),
        [url.as_str(); 2]
    );
}

#[test]
fn a_picture_is_scaled_to_the_limits_on_edge_and_size() {
    let scratch = with_workspace();
    assert_eq!(
        size_of(&shown(&scratch, &encoded(&RgbImage::new(3136, 100), ImageFormat::Png))),
        (1568, 50)
    );
    assert_eq!(
        size_of(&shown(&scratch, &encoded(&RgbImage::new(1, 4000), ImageFormat::Png))),
        (1, 1568)
    );

    scratch.configure("[packages.workspace]\nimage_max_edge = 200\nimage_max_bytes = 8000");
    let mut random = fastrand::Rng::with_seed(3);
    let noise =
        RgbImage::from_fn(300, 300, |_, _| Rgb([random.u8(..), random.u8(..), random.u8(..)]));
    let small = shown(&scratch, &encoded(&noise, ImageFormat::Png));
    assert!(small.len() <= 8000 && (50..=200).contains(&size_of(&small).0));
}

#[test]
fn each_format_keeps_its_colours() {
    let (scratch, red) = (with_workspace(), RgbImage::from_pixel(8, 8, Rgb([255, 0, 0])));
    for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP] {
        let picture =
            image::load_from_memory(&shown(&scratch, &encoded(&red, format))).unwrap().to_rgb8();
        assert!(matches!(picture[(4, 4)].0, [250..=255, 0..5, 0..5]), "{format:?}");
    }
}

#[test]
fn what_is_no_whole_picture_is_refused() {
    let (scratch, png) = (with_workspace(), encoded(&RgbImage::new(64, 64), ImageFormat::Png));
    let mut vast = encoded(&RgbImage::new(1, 1), ImageFormat::Gif);
    vast[6..10].fill(0xFF);
    for (bytes, words) in [
        (&b"<svg/>"[..], "is not a PNG, JPEG, GIF or WebP"),
        (&png[..png.len() / 2], "cannot be decoded"),
        (&vast, "megapixels"),
    ] {
        scratch.write("a.png", bytes);
        scratch.call("read_image", json!({"path": "a.png"})).fails(words);
    }
}
