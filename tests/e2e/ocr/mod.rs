//! The `ocr` package, with the real Tesseract in the real jail.

mod scans;

use std::path::PathBuf;
use std::sync::LazyLock;

use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use image::{Rgb, RgbImage, imageops};
use serde_json::{Value, json};

use self::scans::{SENTENCES, blank, letter, scan, scanned_pdf, tiff};
use crate::fixtures::{assert_has, build, install};
use crate::pdf::writer::{Pdf, column, draw, image_entries, line};
use crate::pdf::{Reading, with_pdf};

static OCR: LazyLock<PathBuf> = LazyLock::new(|| build("packages/ocr"));

fn with_ocr() -> Scratch {
    let scratch = with_pdf();
    install(&scratch, OCR.to_str().unwrap()).ok();
    scratch
}

fn recognise(scratch: &Scratch, name: &str, image: &RgbImage) -> Reading {
    image.save(scratch.project.join(name)).unwrap();
    Reading::of(scratch.call("ocr", json!({"path": name})))
}

fn on_page(number: usize) -> String {
    format!("[Page {number}] {}", SENTENCES.join(" "))
}

#[test]
fn a_scanned_pdf_is_read_page_by_page_and_marked_as_recognised() {
    let scratch = with_ocr();
    let letter = letter(&scratch);
    scratch.write("a.pdf", scanned_pdf(&[&letter, &blank(), &imageops::rotate90(&letter)]));
    assert_has(scratch.call("read_pdf", json!({"path": "a.pdf"})).ok(), "No text on pages 1-3");
    let read = |arguments: Value| Reading::of(scratch.call("ocr", arguments));

    let all = read(json!({"path": "a.pdf"}));
    assert_eq!(all.flowing(), format!("{} [Page 2] {}", on_page(1), on_page(3)));
    assert_has(&all.remarks, "a.pdf: 3 pages\nRecognised by OCR");
    assert!(all.remarks.ends_with("word.\nNo text was found on page 2.\n"), "{}", all.remarks);
    assert_eq!(read(json!({"path": "a.pdf", "pages": 3})).flowing(), on_page(3));
    scratch.call("ocr", json!({"path": "a.pdf", "pages": "7-"})).fails("the document has 3 pages");

    scratch.configure("[packages.ocr]\nseconds_per_call = 0");
    let stopped = read(json!({"path": "a.pdf"}));
    assert_eq!(stopped.flowing(), on_page(1));
    assert_has(stopped.remarks, "Ask again for pages 2-3.");
}

#[test]
fn images_are_read_whichever_way_up_they_are() {
    let scratch = with_ocr();
    let letter = letter(&scratch);
    for (name, image) in
        [("a.jpg", imageops::rotate270(&letter)), ("a.png", imageops::rotate180(&letter))]
    {
        assert_eq!(recognise(&scratch, name, &image).flowing(), on_page(1));
    }
    let one_line = imageops::rotate180(&scan(&scratch, &line(20, 780, SENTENCES[0])));
    assert_eq!(
        recognise(&scratch, "b.png", &one_line).flowing(),
        format!("[Page 1] {}", SENTENCES[0])
    );
    let mirrored = recognise(&scratch, "c.png", &imageops::flip_horizontal(&letter));
    assert_has(mirrored.remarks, "Low confidence on page 1");
    assert_has(mirrored.text, "[?]");
}

#[test]
fn each_amount_of_a_table_stays_in_its_row_and_column() {
    let scratch = with_ocr();
    let rows = [
        ["Item", "Debit", "Credit"],
        ["Rent", "950.00", ""],
        ["Salary", "", "2,400.00"],
        ["Coffee", "12.50", ""],
    ];
    let mut content = column(20, 780, &SENTENCES).concat();
    for (row, y) in rows.iter().zip([720, 704, 688, 672]) {
        content.extend(row.iter().zip([20, 140, 260]).map(|(cell, x)| line(x, y, cell)));
    }
    let plain = scan(&scratch, &content);
    let rules = "15 667 300 64 re 15 683 300 16 re 15 699 300 16 re 135 667 120 64 re S";
    for image in [imageops::rotate270(&plain), plain, scan(&scratch, &(content + rules))] {
        let text = recognise(&scratch, "a.png", &image).text;
        let place = |row: &str, cell| {
            text.lines().find(|line| line.contains(row)).and_then(|line| line.find(cell))
        };
        for (row, amount, heading) in
            [("Rent", "950.00", "Debit"), ("Salary", "2,400.00", "Credit")]
        {
            let distance =
                place(row, amount).zip(place("Item", heading)).map(|(a, b)| a.abs_diff(b));
            assert!(matches!(distance, Some(0 | 1)), "{text}");
        }
    }
}

#[test]
fn a_column_of_single_digits_is_read_row_by_row() {
    let scratch = with_ocr();
    let rows = ["Item Qty Price", "Apples 3 1.20", "Pears 1 0.80", "Plums 7 2.10", "Figs 2 4.00"];
    let mut content = String::new();
    for (row, y) in rows.iter().zip([780, 764, 748, 732, 716]) {
        content.extend(row.split(' ').zip([20, 130, 240]).map(|(cell, x)| line(x, y, cell)));
    }
    let reading = recognise(&scratch, "a.png", &scan(&scratch, &content));
    assert_eq!(reading.flowing(), format!("[Page 1] {}", rows.join(" ")));
}

#[test]
fn a_page_that_is_only_partly_drawn_is_remarked_on() {
    let scratch = with_ocr();
    let mut pdf = Pdf::default();
    pdf.x_object("Broken", &image_entries(9, 9, "DCTDecode"), b"no JPEG");
    pdf.bare_page("/CropBox [0 0 20 20]");
    pdf.page_with("/CropBox [0 0 20 20]", &draw("Broken", 0, 0, 9));
    scratch.write("a.pdf", pdf.bytes());
    let reading = Reading::of(scratch.call("ocr", json!({"path": "a.pdf"})));
    assert_has(reading.remarks, "Partial: not all of page 2 could be drawn.");
}

#[test]
fn an_area_that_is_taken_for_a_picture_is_remarked_on() {
    let scratch = with_ocr();
    let mut page = letter(&scratch);
    let mut random = fastrand::Rng::with_seed(1);
    let photo = RgbImage::from_fn(600, 300, |_, _| Rgb([random.u8(..160); 3]));
    imageops::overlay(&mut page, &photo, 100, 260);
    let reading = recognise(&scratch, "a.png", &page);
    assert_eq!(reading.flowing(), on_page(1));
    assert_has(reading.remarks, "Part of page 1 seems to be a picture");
}

#[test]
fn every_page_of_a_tiff_is_read_and_a_cut_one_is_partial() {
    let scratch = with_ocr();
    let bytes = tiff(&[&blank(), &letter(&scratch), &blank()]);
    scratch.write("a.tif", &bytes);
    let reading = Reading::of(scratch.call("ocr", json!({"path": "a.tif", "pages": "2-"})));
    assert_eq!(reading.flowing(), format!("{} [Page 3]", on_page(2)));
    scratch.write("a.tif", &bytes[..bytes.len() - blank().pixels().len() - 10]);
    let reading = Reading::of(scratch.call("ocr", json!({"path": "a.tif", "pages": 2})));
    assert_has(reading.remarks, "Partial: the file is damaged");
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let scratch = with_ocr();
    letter(&scratch).save(scratch.project.join("a.png")).unwrap();
    scratch.write("cut.png", &scratch.bytes("a.png")[..2000]);
    scratch.call("ocr", json!({"path": "cut.png"})).fails("Tesseract failed");
    // Tesseract would take this for a list of images to read.
    scratch.write("list.png", format!("{}/a.png\n", scratch.project.display()));
    scratch.call("ocr", json!({"path": "list.png"})).fails("is neither a PDF nor");

    let in_language =
        |language| scratch.call("ocr", json!({"path": "a.png", "language": language}));
    in_language("eng+zzz_old")
        .fails("apt install tesseract-ocr-zzz-old")
        .says("Installed: ")
        .says("eng");
    for language in ["../eng", "eng; touch made", "--help", "eng+"] {
        in_language(language).fails("Give its three-letter code");
    }
}

#[test]
fn a_missing_tesseract_is_named_with_its_package() {
    let scratch = with_ocr();
    blank().save(scratch.project.join("a.png")).unwrap();
    let programs = scratch.root.join("programs");
    std::fs::create_dir_all(programs.join("bin")).unwrap();
    for program in ["sh", "bwrap"] {
        std::os::unix::fs::symlink(
            format!("/usr/bin/{program}"),
            programs.join("bin").join(program),
        )
        .unwrap();
    }
    let mut command = scratch.command(&["call", "ocr", r#"{"path": "a.png"}"#, "--sandbox", "off"]);
    Outcome::of(command.env("PATH", programs.join("bin"))).fails("apt install tesseract-ocr");
}

#[test]
fn it_needs_no_approval_in_any_mode_since_its_jail_has_no_folders() {
    let scratch = with_ocr();
    scratch.write("a.pdf", scanned_pdf(&[&letter(&scratch)]));
    let result = |flags: &[&str]| {
        let steps = [Response::call("ocr", json!({"path": "a.pdf"})), Response::answer("Done.")];
        let model = ModelServer::scripted(steps);
        scratch.run(&model, &[&["--tools", "ocr"], flags].concat()).ok();
        model.last_request().results().concat()
    };
    assert_has(result(&["--mode", "ask"]), SENTENCES[0]);
    assert_has(result(&["--mode", "plan", "--sandbox", "landlock"]), SENTENCES[0]);

    scratch.harness(&["grants", "revoke", "ocr", "hosts"]).ok();
    assert_has(result(&["--mode", "ask"]), "needs the user's approval");
    let shared = result(&[]);
    assert_has(&shared, SENTENCES[0]);
    assert_has(&shared, "could not get a jail of its own");
}
