use std::fs;
use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_test_support::{ModelServer, Response, Scratch, sha256};
use image::{ImageFormat, RgbImage};
use serde_json::{Value, json};

use super::{NOTEBOOK, code_cell, notebook_of, with_notebook};
use crate::fixtures::assert_has;

fn read(scratch: &Scratch) -> String {
    scratch.call("read_file", json!({"path": "a.ipynb"})).ok()
}

/// A picture of noise, which does not compress.
fn plot(seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut bytes = Cursor::new(Vec::new());
    let picture = RgbImage::from_fn(100, 80, |_, _| [random.u8(..); 3].into());
    picture.write_to(&mut bytes, ImageFormat::Png).unwrap();
    bytes.into_inner()
}

fn display(data: Value) -> Value {
    json!({"output_type": "display_data", "metadata": {}, "data": data})
}

fn stdout(text: &str) -> Value {
    json!({"output_type": "stream", "name": "stdout", "text": text})
}

fn saved_paths(result: &str) -> Vec<&str> {
    result.split([' ', ']']).filter(|word| word.starts_with('/')).collect()
}

fn saved(result: &str) -> Vec<Vec<u8>> {
    saved_paths(result).into_iter().map(|path| fs::read(path).unwrap()).collect()
}

#[test]
fn a_notebook_is_shown_as_cells_by_range_or_as_json() {
    let scratch = with_notebook(NOTEBOOK);
    let lines = [
        "1\t[cell 1: markdown]",
        "2\t# Sales",
        "3\t[cell 2: code, execution count 3]",
        "4\t# café",
        "5\tpath = \"C:\\\\data\"",
        "6\tprint(\"total\", 7)",
        "7\t[stdout]",
        "8\ttotal 7",
        "[A notebook of 2 cells, in python. Change a source with edit_file, and whole cells with edit_notebook. For the JSON, pass raw: true.]\n",
    ];
    let heading = format!("a.ipynb: lines 1-8 of 8, sha256 {}", sha256(NOTEBOOK));
    assert_eq!(read(&scratch), format!("{heading}\n{}", lines.join("\n")));
    let part =
        scratch.call("read_file", json!({"path": "a.ipynb", "start_line": 4, "end_line": 4}));
    assert_has(part.ok(), "\n4\t# café\n[A notebook");
    let raw = scratch.call("read_file", json!({"path": "a.ipynb", "raw": true})).ok();
    assert_has(raw, "\n1\t{\n2\t \"cells\": [\n");
}

#[test]
fn the_model_sees_all_cells_of_eight_plots_and_can_open_one() {
    let cell = |seed| {
        let data =
            json!({"image/png": STANDARD.encode(plot(seed)) + "\n", "text/plain": ["<Figure>"]});
        code_cell(&format!("plot({seed})"), &[display(data)])
    };
    let scratch = with_notebook(&notebook_of(&Vec::from_iter((1..=8).map(cell))));
    let server = ModelServer::reacting(|request| match &request.results()[..] {
        [] => Response::call("read_file", json!({"path": "a.ipynb"})),
        [cells] => Response::call("read_image", json!({"path": saved_paths(cells)[7]})),
        _ => Response::answer("Noise."),
    });
    scratch.run(&server, &[]).ok();

    let results = server.last_request().results();
    (1..=8).for_each(|cell| assert_has(&results[0], &format!("\tplot({cell})\n")));
    assert_eq!(saved(&results[0]), Vec::from_iter((1..=8).map(plot)));
    assert_has(&results[1], "cell8.png: 100x80 pixels");
}

#[test]
fn outputs_are_shown_as_plain_text() {
    let outputs = [
        stdout("10%\r"),
        stdout("100%\n"),
        display(json!({"text/plain": "   a\n0  1", "text/html": "<table/>"})),
        display(
            json!({"text/plain": "<IPython.core.display.HTML object>", "text/html": ["<b>", "7</b>"]}),
        ),
        display(json!({"application/x-widget": {}})),
        json!({"output_type": "error", "ename": "KeyError", "evalue": "'a'", "traceback": ["\u{1B}[31mline 1\u{1B}[0m"]}),
        stdout("lone SURROGATE"),
    ];
    let scratch =
        with_notebook(&notebook_of(&[code_cell("", &outputs)]).replace("SURROGATE", r"\ud83d"));
    let result = read(&scratch);
    let lines = result.lines().filter_map(|line| Some(line.split_once('\t')?.1));
    assert_has(
        lines.collect::<Vec<_>>().join("\n"),
        "[cell 1: code]\n[stdout]\n100%\n[output, without its text/html]\n   a\n0  1\n\
         [output, as text/html]\n<b>7</b>\n[output, without its application/x-widget]\n\
         [error]\nline 1\nKeyError: 'a'\n[stdout]\nlone \u{FFFD}",
    );
}

#[test]
fn what_is_trimmed_is_counted_and_saved() {
    let log = Vec::from_iter((1..=500).map(|step| format!("step {step}"))).join("\n");
    let many =
        Vec::from_iter((1..=40).map(|row| display(json!({"text/plain": format!("row {row}")}))));
    let scratch = with_notebook(&notebook_of(&[
        code_cell("", &[stdout(&log)]),
        code_cell("", &[stdout(&"é".repeat(2500))]),
        code_cell("", &many),
    ]));
    let result = read(&scratch);
    for words in [
        "step 10\n13\t…\n14\tstep 491\n",
        "[Trimmed by 480 lines.",
        "[Trimmed by 500 characters.",
        "[30 outputs are left out.",
        "row 40",
    ] {
        assert_has(&result, words);
    }
    let saved = saved(&result);
    assert_eq!((&saved[0][..], saved[1].len()), (log.as_bytes(), 5000));
    assert_has(str::from_utf8(&saved[2]).unwrap(), "row 20\n");
}

#[test]
fn svg_attachments_and_embedded_images_are_saved() {
    let source = format!("See ![](data:image/png;base64,{}) here.", STANDARD.encode(plot(1)));
    let attachments = json!({"logo.png": {"image/png": STANDARD.encode(plot(2))}});
    let scratch = with_notebook(&notebook_of(&[
        json!({"cell_type": "markdown", "metadata": {}, "source": source, "attachments": attachments}),
        code_cell(
            "",
            &[
                display(json!({"image/svg+xml": ["<svg>\n", "</svg>"]})),
                display(json!({"image/png": "?"})),
            ],
        ),
    ]));
    let result = read(&scratch);
    assert_eq!(saved(&result), [plot(1), plot(2), b"<svg>\n</svg>".to_vec()]);
    for words in
        ["]) here.\n", "[attachment logo.png: image", "SVG, for read_file", "base64 is damaged"]
    {
        assert_has(&result, words);
    }
    let shown = result.lines().nth(2).unwrap().split_once('\t').unwrap().1;
    let copy = json!({"path": "a.ipynb", "action": "replace", "cell": 1, "source": shown});
    scratch.call("edit_notebook", copy).fails("only stands for an embedded image");
}

#[test]
fn what_cannot_be_shown_as_cells_is_shown_as_text_with_the_reason() {
    let scratch = with_notebook("");
    for (text, reason) in [
        (&NOTEBOOK[..200], "it is not valid JSON: EOF"),
        (r#"{"nbformat": 3, "worksheets": []}"#, "it is in nbformat 3"),
        (r#"{"nbformat": 4, "cells": [{}]}"#, "cell 1 lacks"),
        (&format!("{{\n{}", "[0]\n".repeat(16 << 20)), "it has over 60 MiB"),
    ] {
        scratch.write("a.ipynb", text);
        let result = scratch.call("read_file", json!({"path": "a.ipynb", "end_line": 1})).ok();
        assert_has(&result, "\n1\t{");
        assert_has(&result, &format!("not as cells, since {reason}"));
    }
}

#[test]
fn grep_gives_the_lines_that_read_file_shows_or_else_those_of_the_json() {
    let scratch = with_notebook(NOTEBOOK);
    let grep = |arguments| scratch.call("grep", arguments).ok();
    for (pattern, found) in [
        ("^path", "a.ipynb:5:path = "),
        (r#"\("total""#, "a.ipynb:6:print(\"total\", 7)\n[Searched as cells"),
        ("café", "a.ipynb:4:# café\n"),
        ("scale", "a.ipynb:32:  \"scale\": 1.50e0\n[Searched as JSON"),
    ] {
        assert_has(grep(json!({"pattern": pattern})), found);
    }
    let raw = grep(json!({"pattern": "Sales", "raw": true}));
    assert_eq!(raw, "a.ipynb:7:   \"source\": \"# Sales\"\n");
}

#[test]
fn a_name_that_tells_something_is_shown_or_said_to_be_left_out() {
    let outputs = [
        display(json!({"text/plain": "<Response [200]>", "text/html": "<b>z</b>"})),
        display(json!({"text/plain": "<Graph of 3 nodes>", "image/svg+xml": "<svg/>"})),
    ];
    let result = read(&with_notebook(&notebook_of(&[code_cell("", &outputs)])));
    assert_has(&result, "[output, as text/html, without its text/plain]");
    assert_has(&result, "\t<Graph of 3 nodes>\n");
}
