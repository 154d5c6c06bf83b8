//! Takes the README's pictures: the real tools fix the demo's bug, and the model is scripted.

use std::fmt::Write;

use harness_test_support::{Browser, ModelServer, Response, Scratch, Terminal};
use serde_json::json;
use vt100::{Color, Screen};

use super::page::{Chatting, Ui};
use super::terminal::READY;
use super::with_usage;
use crate::conversations::{against, edit, read, shell};
use crate::fixtures::{checkout, empty_home};

const TASK: &str = "The cart's tests fail. Find the bug and fix it.";
const ANSWER: &str = "`apply_discount` took the percentage for a fraction. Both tests pass now.\n\n\
    | Discount | Before | After |\n|---|--:|--:|\n| none | 1000 | 1000 |\n| 10% | -9000 | **900** |";
const COLOURS: [&str; 8] =
    ["#333", "#f07178", "#8fd88f", "#e8c26c", "#82aaff", "#c792ea", "#5fd4cf", "#ddd"];

fn shop() -> (Scratch, ModelServer) {
    let (scratch, demo) = (
        empty_home(),
        std::fs::read_to_string(checkout().join("host/cli/demo/demo.toml")).unwrap(),
    );
    for (path, text) in demo.parse::<toml::Table>().unwrap()["files"].as_table().unwrap() {
        scratch.write(path, text.as_str().unwrap());
    }
    // So that no note on installing or compiling is in the picture.
    scratch.call("run_command", json!({"command": "true"})).ok();
    scratch.call("glob", json!({"pattern": "*"})).ok();
    scratch.configure("[providers.custom]\nprice = { input = 2, output = 10, cache_read = 0.1 }");
    let steps = [
        shell("sh test.sh"),
        read("shop/pricing.sh"),
        edit("shop/pricing.sh", "cents * percent", "cents * percent / 100"),
        shell("sh test.sh"),
    ];
    let replies = steps.map(|call| Response::calls([call])).into_iter();
    (
        scratch,
        ModelServer::scripted(replies.chain([with_usage(json!({"content": ANSWER}), 3900, 3400)])),
    )
}

/// Each cell, in the style that the emulator has for it.
fn as_page(screen: &Screen) -> String {
    let mut page = "<meta charset=utf-8><style>body { margin: 14px; background: #16181c; color: #ddd; font: 14px/19px 'DejaVu Sans Mono', monospace; white-space: pre } \
        span { display: inline-block; width: 1ch; height: 19px; vertical-align: top }</style><body>".to_owned();
    for row in 0..screen.size().0.get() {
        for cell in (0..screen.size().1.get()).map(|column| screen.cell(row, column).unwrap()) {
            let colour = if let Color::Idx(index) = cell.fgcolor() {
                COLOURS[usize::from(index) % 8]
            } else {
                "inherit"
            };
            let styles = [
                (cell.bold(), "font-weight:bold;"),
                (cell.dim(), "opacity:.6;"),
                (cell.italic(), "font-style:italic;"),
                (cell.underline(), "text-decoration:underline;"),
            ];
            let styles: String = styles.iter().filter(|it| it.0).map(|it| it.1).collect();
            let text: String =
                cell.contents().chars().map(|it| format!("&#{};", u32::from(it))).collect();
            write!(page, "<span style='color:{colour};{styles}'>{text}</span>").unwrap();
        }
        page.push('\n');
    }
    page
}

#[test]
#[ignore = "it writes into docs/"]
fn take() {
    let (scratch, server) = shop();
    let chat = Terminal::start(&mut against(&scratch, &server, &[]), (92, 37));
    chat.shows(READY).send(TASK).shows("-9000").shows("cache").shows(READY);
    let file = scratch.write("../screen.html", as_page(&chat.screen()));
    Browser::open(&format!("file://{}", file.display()))
        .resize(804, 731, 2)
        .screenshot(&checkout().join("docs/terminal.png"));

    let (scratch, server) = shop();
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.resize(1080, 982, 2)
        .send(TASK)
        .says("-9000")
        .shows("#sessions", "cart")
        .hides("#stop", "")
        .screenshot(&checkout().join("docs/page.png"));
}
