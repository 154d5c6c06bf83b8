//! How well `web_fetch` finds the article, on pages whose text people have marked.
//!
//! `HARNESS_BENCH_SAMPLES` names a folder with `articles/NAME.html.gz`, and each one's text under
//! its name in `articles/expected.json`. Every third page is held out: nobody who changes the rules
//! looks at it, so its score shows how they do on pages that they were not made for.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;

use flate2::read::GzDecoder;
use harness_test_support::{ModelServer, Response, Scratch};
use serde_json::json;

use crate::measure::{Figure, cost_of, median};

const SHINGLE_WORDS: usize = 4;

pub fn figures(scratch: &Scratch) -> Vec<Figure> {
    let Some(samples) = std::env::var_os("HARNESS_BENCH_SAMPLES") else {
        println!("articles: not run, as HARNESS_BENCH_SAMPLES is not set");
        return Vec::new();
    };
    let folder = PathBuf::from(samples).join("articles");
    let expected: BTreeMap<String, String> =
        serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let server = ModelServer::unchecked(move |request| {
        let name = request.path[1..].split('?').next().unwrap();
        let mut page = Vec::new();
        let file = File::open(folder.join(format!("{name}.html.gz"))).unwrap();
        GzDecoder::new(file).read_to_end(&mut page).unwrap();
        Response::raw(200, page).header("content-type", "text/html; charset=utf-8")
    });
    let fetch = |name: &str| {
        let url = format!("http://{}/{name}", server.address());
        let arguments = json!({"url": url, "max_chars": 10_000_000}).to_string();
        let call = ["call", "web_fetch", &arguments, "--allow-host", server.address()];
        cost_of(&mut scratch.command(&call))
    };
    // This compiles the component, under a URL that leaves the cache cold.
    fetch(&format!("{}?warm", expected.keys().next().unwrap()));

    let costs: Vec<_> = expected.keys().map(|name| fetch(name)).collect();
    let results: Vec<_> = costs.iter().map(|cost| str::from_utf8(&cost.stdout).unwrap()).collect();
    let pages = results.iter().zip(expected.values());
    let scores: Vec<_> = pages.map(|(found, expected)| Score::of(found, expected)).collect();
    let mean_of = |is_chosen: fn(usize) -> bool| {
        let chosen = scores.iter().enumerate().filter(|(index, _)| is_chosen(*index));
        Score::mean(&chosen.map(|(_, score)| *score).collect::<Vec<_>>())
    };
    let all = mean_of(|_| true);
    let figure = |set: &str, score: Score| {
        let (f1, recall) = (score.f1(), score.recall);
        Figure::new(
            format!("articles: 1 - F1, {set}: F1 {f1:.4}, recall {recall:.4}"),
            1.0 - f1,
            "",
        )
    };
    let times = || costs.iter().map(|cost| cost.wall_ms);
    let time = |what: &str, value| {
        Figure::new(format!("articles: `harness call web_fetch`, {what}"), value, "ms")
    };
    vec![
        figure("working set", mean_of(|index| index % 3 != 2)),
        figure("held out", mean_of(|index| index % 3 == 2)),
        figure(&format!("all {} pages", scores.len()), all).at_most(0.04),
        Figure::new("articles: text that is missed, all pages", 100.0 * (1.0 - all.recall), "%")
            .at_most(0.5),
        time("median", median(times())),
        time("slowest page", times().fold(0.0, f64::max)),
    ]
}

#[derive(Clone, Copy)]
struct Score {
    precision: f64,
    recall: f64,
}

impl Score {
    /// `found` is the tool's whole result, with its frame and its remarks.
    fn of(found: &str, expected: &str) -> Self {
        let (found, expected) = (shingles(&without_link_targets(found)), shingles(expected));
        let common = |(shingle, &times): (_, &u32)| times.min(*expected.get(shingle).unwrap_or(&0));
        let shared = f64::from(found.iter().map(common).sum::<u32>());
        Self {
            precision: shared / f64::from(found.values().sum::<u32>().max(1)),
            recall: shared / f64::from(expected.values().sum::<u32>().max(1)),
        }
    }

    fn mean(scores: &[Self]) -> Self {
        let mean = |of: fn(&Self) -> f64| scores.iter().map(of).sum::<f64>() / scores.len() as f64;
        Self { precision: mean(|it| it.precision), recall: mean(|it| it.recall) }
    }

    fn f1(self) -> f64 {
        2.0 * self.precision * self.recall / (self.precision + self.recall)
    }
}

fn without_link_targets(markdown: &str) -> String {
    let mut pieces = markdown.split("](");
    let start = pieces.next().unwrap().to_owned();
    pieces.fold(start, |text, piece| {
        text + "]" + piece.split_once(')').map_or(piece, |(_, rest)| rest)
    })
}

fn shingles(text: &str) -> HashMap<String, u32> {
    let words = text.split(|character: char| !character.is_alphanumeric() && character != '_');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let mut counts = HashMap::new();
    for shingle in words.windows(SHINGLE_WORDS) {
        *counts.entry(shingle.join(" ")).or_default() += 1;
    }
    counts
}
