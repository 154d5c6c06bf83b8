//! The `pdf` package, on small documents that the tests write.

mod annotations;
mod damage;
mod figures;
mod markdown;
mod order;
pub mod render;
mod samples;
mod search;
mod tables;
mod tags;
mod text;
pub mod writer;

use std::path::PathBuf;
use std::sync::LazyLock;

use harness_test_support::{Outcome, Scratch};
use serde_json::json;

use crate::fixtures::{bare_home, build, install};

static PDF: LazyLock<PathBuf> = LazyLock::new(|| {
    let archive = build("packages/pdf");
    // Compiles the large component here, once, and not in every test that starts meanwhile.
    let scratch = bare_home();
    install(&scratch, archive.to_str().unwrap()).ok();
    call_read(&scratch, &writer::Pdf::of_pages(&[""]).bytes()).ok();
    archive
});

pub fn and_pdf(scratch: Scratch) -> Scratch {
    install(&scratch, PDF.to_str().unwrap()).ok();
    scratch
}

pub fn with_pdf() -> Scratch {
    and_pdf(bare_home())
}

fn call_read(scratch: &Scratch, bytes: &[u8]) -> Outcome {
    scratch.write("a.pdf", bytes);
    scratch.call("read_pdf", json!({"path": "a.pdf"}))
}

/// A result of `read_pdf` or a tool like it, taken apart.
pub struct Reading {
    pub remarks: String,
    /// What stands in the frame.
    pub text: String,
}

impl Reading {
    pub fn of(outcome: Outcome) -> Self {
        let result = outcome.ok();
        let (remarks, framed) = result.split_once("<untrusted_").unwrap();
        let (text, end) = framed.split_once('\n').unwrap().1.rsplit_once("\n</untrusted_").unwrap();
        assert_eq!(end.trim_end(), &framed[..9], "nothing follows the frame");
        Self { remarks: remarks.into(), text: text.into() }
    }

    /// The text on one line.
    pub fn flowing(&self) -> String {
        self.text.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

/// Adds one page, and returns its Markdown.
fn text_of(mut pdf: writer::Pdf, content: &str) -> String {
    pdf.page(content);
    only_page(&pdf)
}

fn only_page(pdf: &writer::Pdf) -> String {
    read(pdf).text.strip_prefix("[Page 1]\n").unwrap().into()
}

fn read(pdf: &writer::Pdf) -> Reading {
    let scratch = with_pdf();
    Reading::of(call_read(&scratch, &pdf.bytes()))
}
