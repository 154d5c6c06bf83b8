//! How well `read_pdf` finds the cells of tables, and at what cost beside pymupdf4llm.
//!
//! `HARNESS_BENCH_SAMPLES` names a folder with `tables/NAME.pdf`, and each one's cells under its
//! name in `tables/expected.json`. Every third document is held out: nobody who changes the rules
//! looks at it, so its score shows how they do on documents that they were not made for.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use harness_test_support::Scratch;
use serde_json::json;
use unicode_normalization::UnicodeNormalization;

use crate::measure::{Figure, cost_of};

/// One process converts all documents, so that the peer loads its models once. Where it finds
/// Tesseract it would run that too, and be slower and less exact.
const PEER: &str = "import json, sys, pymupdf4llm
print(json.dumps([pymupdf4llm.to_markdown(path, use_ocr=False) for path in sys.argv[1:]]))";

/// The first and last row, the first and last column, and the text.
type Cell = (i32, i32, i32, i32, String);
/// How often each text has another as its nearest neighbour, to the right or else below.
type Neighbours = HashMap<(bool, String, String), usize>;

pub fn figures(scratch: &Scratch) -> Vec<Figure> {
    let Some(samples) = std::env::var_os("HARNESS_BENCH_SAMPLES") else {
        println!("tables: not run, since HARNESS_BENCH_SAMPLES is not set");
        return Vec::new();
    };
    let folder = PathBuf::from(samples).join("tables");
    let expected: BTreeMap<String, Vec<Vec<Cell>>> =
        serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let files: Vec<_> = expected.keys().map(|name| format!("{name}.pdf")).collect();
    let read = |file: &String| {
        let arguments = json!({"path": file}).to_string();
        cost_of(scratch.command(&["call", "read_pdf", &arguments]).current_dir(&folder))
    };
    // This compiles the component.
    read(&files[0]);
    let ours: Vec<_> = files.iter().map(read).collect();
    let python = std::env::var_os("HARNESS_BENCH_PYMUPDF").expect("scripts/bench to run this");
    let theirs = cost_of(Command::new(python).args(["-c", PEER]).args(&files).current_dir(&folder));

    let our_texts: Vec<_> =
        ours.iter().map(|it| String::from_utf8_lossy(&it.stdout).into()).collect();
    let last_line = theirs.stdout.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().unwrap();
    let their_texts: Vec<String> = serde_json::from_slice(last_line).unwrap();
    let figure = |what: &str, texts: &[String], is_chosen: fn(usize) -> bool| {
        let documents = texts.iter().zip(expected.values()).enumerate();
        let f1 = f1(documents.filter(|(index, _)| is_chosen(*index)).map(|(_, it)| it));
        Figure::new(format!("tables: 1 - F1 ({f1:.3}), {what}"), 1.0 - f1, "")
    };
    let our_cpu: f64 = ours.iter().map(|cost| cost.cpu_ms).sum();
    let cpu = format!("tables: CPU beside pymupdf4llm, {our_cpu:.0} / {:.0} ms", theirs.cpu_ms);
    vec![
        figure("working set", &our_texts, |index| index % 3 != 2),
        figure("held out", &our_texts, |index| index % 3 == 2).at_most(0.08),
        figure(&format!("all {} documents", files.len()), &our_texts, |_| true).at_most(0.08),
        figure("pymupdf4llm, held out", &their_texts, |index| index % 3 == 2),
        figure("pymupdf4llm, all", &their_texts, |_| true),
        Figure::new(cpu, our_cpu / theirs.cpu_ms, "x").at_most(0.05),
    ]
}

/// Precision and recall are averaged over the documents, as in the ICDAR 2013 table competition.
fn f1<'d>(documents: impl Iterator<Item = (&'d String, &'d Vec<Vec<Cell>>)>) -> f64 {
    let (mut precision, mut recall, mut count) = (0.0, 0.0, 0.0);
    for (markdown, tables) in documents {
        let (found, wanted) = (neighbours(&tables_in(markdown)), neighbours(tables));
        let shared =
            found.iter().map(|(pair, times)| wanted.get(pair).map_or(0, |it| *it.min(times)));
        let shared = shared.sum::<usize>() as f64;
        precision += shared / found.values().sum::<usize>().max(1) as f64;
        recall += shared / wanted.values().sum::<usize>() as f64;
        count += 1.0;
    }
    2.0 * precision * recall / (precision + recall) / count
}

fn tables_in(markdown: &str) -> Vec<Vec<Cell>> {
    let markdown = markdown.replace("\\|", "");
    let lines: Vec<_> = markdown.lines().collect();
    let tables = lines.split(|line| !line.starts_with('|')).map(|lines| {
        let rows = lines.iter().zip(0..);
        let cells = rows.flat_map(|(line, row)| {
            line.split('|')
                .zip(0..)
                .map(move |(text, column)| (row, row, column, column, text.into()))
        });
        cells.collect()
    });
    tables.collect()
}

fn neighbours(tables: &[Vec<Cell>]) -> Neighbours {
    let mut all = Neighbours::new();
    for cells in tables {
        let texts: Vec<_> = cells.iter().map(|cell| letters_and_digits(&cell.4)).collect();
        for is_across in [true, false] {
            let mut places = BTreeMap::new();
            for (index, &(top, bottom, left, right, _)) in cells.iter().enumerate() {
                let slots = (top..=bottom).flat_map(|row| (left..=right).map(move |it| (row, it)));
                for (row, column) in slots.filter(|_| !texts[index].is_empty()) {
                    places.insert(if is_across { (row, column) } else { (column, row) }, index);
                }
            }
            let pairs = places.iter().zip(places.iter().skip(1));
            let pairs = pairs.filter(|((one, a), (next, b))| one.0 == next.0 && a != b);
            for (a, b) in pairs.map(|((_, a), (_, b))| (*a, *b)).collect::<BTreeSet<_>>() {
                *all.entry((is_across, texts[a].clone(), texts[b].clone())).or_default() += 1;
            }
        }
    }
    all
}

fn letters_and_digits(text: &str) -> String {
    let text = text.replace("<br>", "");
    text.nfkc().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
