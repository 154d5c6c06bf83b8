//! `harness call read_pdf` on a 117-page book beside `pdftotext`, each from start to exit, turn
//! about. The book and its true text are under `pdf/` in the folder in `HARNESS_BENCH_SAMPLES`.

use std::fs;
use std::path::Path;
use std::process::Command;

use harness_test_support::Scratch;
use rapidfuzz::distance::indel;
use serde_json::json;
use unicode_normalization::UnicodeNormalization;

use crate::measure::{Figure, RUNS, cost_of, median};

const BOOK: &str = "GeoTopo-komprimiert.pdf";

pub fn book(scratch: &Scratch) -> Vec<Figure> {
    let Some(samples) = std::env::var_os("HARNESS_BENCH_SAMPLES") else {
        println!("pdf: not run, since HARNESS_BENCH_SAMPLES is not set");
        return Vec::new();
    };
    let (folder, arguments) = (Path::new(&samples).join("pdf"), json!({"path": BOOK}).to_string());
    let pair = |_| {
        let theirs = cost_of(Command::new("pdftotext").args([BOOK, "-"]).current_dir(&folder));
        (cost_of(scratch.command(&["call", "read_pdf", &arguments]).current_dir(&folder)), theirs)
    };
    // The first pair compiles the component and warms the page cache.
    let pairs: Vec<_> = (0..=RUNS).map(pair).collect();
    let ours_ms = median(pairs[1..].iter().map(|(ours, _)| ours.wall_ms));
    let theirs_ms = median(pairs[1..].iter().map(|(_, theirs)| theirs.wall_ms));

    let truth = folded(&fs::read_to_string(folder.join(BOOK).with_extension("txt")).unwrap());
    let distance = |what: &str, text: &str, target| {
        let value = indel::normalized_distance(folded(text), truth.iter().copied());
        let name = format!("pdf: 1 - similarity ({:.4}) of {what}", 1.0 - value);
        Figure { name, value, unit: "", target }
    };
    let [ours, theirs] = [&pairs[0].0, &pairs[0].1].map(|run| String::from_utf8_lossy(&run.stdout));
    vec![
        distance("the pages' text", &without_marks(&ours), Some(0.011)),
        distance("the whole result", &ours, None),
        distance("pdftotext", &theirs, None),
        Figure::new(
            format!("pdf: read_pdf beside pdftotext, {ours_ms:.0} / {theirs_ms:.0} ms"),
            ours_ms / theirs_ms,
            "x",
        )
        .at_most(0.6),
    ]
}

/// Leaves out the remarks, the frame, the title and outline, the marks of pages and figures, and
/// those of Markdown.
fn without_marks(result: &str) -> String {
    let marks = ["[Page ", "[Figure: ", "</untrusted_", "|---", "```"];
    let pages = result.lines().skip_while(|line| *line != "[Page 1]");
    let lines = pages.filter(|line| !marks.iter().any(|it| line.starts_with(it))).map(|line| {
        if line.starts_with('|') {
            return line.replace('|', " ").replace("<br>", " ");
        }
        let line = line.trim_start_matches(['#', ' ']);
        line.strip_prefix("- ").unwrap_or(line).to_owned()
    });
    without_links(&lines.collect::<Vec<_>>().join("\n"))
}

fn without_links(mut markdown: &str) -> String {
    let mut text = String::new();
    while let Some((before, after)) = markdown.split_once("](") {
        match (before.rsplit_once('['), after.split_once(')')) {
            (Some((outside, label)), Some((target, rest))) if is_link_target(target) => {
                text.extend([outside, label]);
                markdown = rest;
            }
            _ => {
                text.extend([before, "]("]);
                markdown = after;
            }
        }
    }
    text + markdown
}

fn is_link_target(target: &str) -> bool {
    ["#page=", "http", "mailto:"].iter().any(|start| target.starts_with(start))
}

fn folded(text: &str) -> Vec<char> {
    let normal: String = text.nfkc().collect();
    normal.split_whitespace().collect::<Vec<_>>().join(" ").chars().collect()
}
