//! Every heading and paragraph in the main content of Debian's real manuals survives.
//!
//! A sample of each manual is read, or every page if `HARNESS_TEST_ALL_MANUALS` is set.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use harness_test_support::Outcome;
use serde_json::json;

use super::{Site, typed};
use crate::fixtures::checkout;

const SAMPLE_PAGES: usize = 5;

static MANUALS: LazyLock<PathBuf> = LazyLock::new(|| {
    let script = checkout().join("scripts/install-manuals");
    Outcome::of(&mut Command::new(script)).ok().trim().into()
});

struct Manual {
    package: &'static str,
    /// How `manual_text.py` finds its main content.
    marks: &'static str,
    /// Pages that are always read, each with an id in it that sounds like clutter.
    awkward: &'static [(&'static str, &'static str)],
}

#[test]
fn python() {
    check(&Manual {
        package: "python3-doc",
        marks: "role=main",
        awkward: &[
            ("library/multiprocessing.shared_memory.html", "module-multiprocessing.shared_memory"),
            ("library/http.cookies.html", "cookie-objects"),
            ("reference/lexical_analysis.html", "comments"),
        ],
    });
}

#[test]
fn django() {
    check(&Manual {
        package: "python-django-doc",
        marks: "id=yui-main",
        awkward: &[
            ("topics/db/queries.html", "related-objects"),
            ("topics/auth/default.html", "the-login-required-decorator"),
        ],
    });
}

#[test]
fn postgresql() {
    check(&Manual {
        package: "postgresql-doc",
        marks: "!class=navheader,class=navfooter",
        awkward: &[
            ("runtime-config-resource.html", "GUC-SHARED-MEMORY-TYPE"),
            ("sql-comment.html", "SQL-COMMENT"),
        ],
    });
}

#[test]
fn debian_reference() {
    let marks = "!class=navheader,class=navfooter";
    let awkward = &[("ch04.en.html", "_pam_and_nss")];
    check(&Manual { package: "debian-reference-en", marks, awkward });
}

#[test]
fn debian_policy() {
    let awkward = &[("ch-sharedlibs.html", "shared-libraries")];
    check(&Manual { package: "debian-policy", marks: "role=main", awkward });
}

#[test]
fn git() {
    check(&Manual { package: "git-doc", marks: "id=header,id=content", awkward: &[] });
}

#[test]
fn sqlite() {
    check(&Manual { package: "sqlite3-doc", marks: "!class=nosearch", awkward: &[] });
}

#[test]
fn apache() {
    let awkward = &[("en/mod/mod_authz_dbd.html", "login")];
    check(&Manual { package: "apache2-doc", marks: "id=page-content", awkward });
}

fn check(manual: &Manual) {
    let pages = manual.chosen_pages();
    let mut oracle = Command::new("python3");
    oracle.arg(checkout().join("tests/e2e/web/manual_text.py")).arg(manual.marks).args(&pages);
    let wanted: Vec<Vec<String>> = serde_json::from_str(&Outcome::of(&mut oracle).ok()).unwrap();
    let serve = |page| typed("text/html; charset=utf-8", fs::read(page).unwrap());
    let site = Site::numbered(pages.iter().map(serve));
    let mut lost = Vec::new();
    for (number, (page, texts)) in pages.iter().zip(&wanted).enumerate() {
        let result = site.fetch_with(&format!("/{number}"), json!({"max_chars": 100_000_000})).ok();
        let (result, plain) = (letters(&without_targets(&result)), letters(&result));
        // A text may have "](" in it too.
        let is_lost =
            |text: &&String| ![&result, &plain].iter().any(|it| it.contains(&letters(text)));
        lost.extend(texts.iter().filter(is_lost).map(|text| format!("{}: {text}", page.display())));
    }
    let count = wanted.iter().map(Vec::len).sum::<usize>();
    println!("{}: {count} headings and paragraphs on {} pages", manual.package, pages.len());
    assert!(count > pages.len(), "the main content was not found");
    assert!(lost.is_empty(), "{} are lost:\n{}", lost.len(), lost.join("\n"));
}

impl Manual {
    fn chosen_pages(&self) -> Vec<PathBuf> {
        let mut all = pages_under(&MANUALS.join(self.package));
        // Of Apache's translations, some are in legacy encodings, which the oracle does not read.
        all.retain(|page| self.package != "apache2-doc" || page.iter().any(|name| name == "en"));
        all.sort();
        let awkward = self.awkward.iter().map(|(name, id)| {
            let page = all.iter().find(|page| page.ends_with(name)).unwrap();
            assert!(fs::read_to_string(page).unwrap().contains(&format!("id=\"{id}\"")), "{id}");
            page.clone()
        });
        let is_whole = std::env::var_os("HARNESS_TEST_ALL_MANUALS").is_some();
        let step = if is_whole { 1 } else { all.len().div_ceil(SAMPLE_PAGES) };
        let mut chosen: Vec<_> = all.iter().step_by(step).cloned().chain(awkward).collect();
        chosen.sort();
        chosen.dedup();
        chosen
    }
}

/// Symlinks are left out, as they repeat other pages.
fn pages_under(folder: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, kind) = (entry.path(), entry.file_type().unwrap());
        if kind.is_dir() {
            pages.extend(pages_under(&path));
        } else if kind.is_file() && path.extension().is_some_and(|it| it == "html") {
            pages.push(path);
        }
    }
    pages
}

/// Drops what Markdown adds to a text in words: images, and the targets of links.
fn without_targets(markdown: &str) -> String {
    let mut pieces = markdown.split("](");
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let is_url = |target: &str| target.contains(':') && !target.contains(' ');
        let rest = piece.split_once(')').filter(|(target, _)| is_url(target));
        if let Some(start) =
            text.rfind('[').filter(|&at| rest.is_some() && text[..at].ends_with('!'))
        {
            text.truncate(start);
        }
        text += " ";
        text += rest.map_or(piece, |(_, rest)| rest);
    }
    text
}

fn letters(text: &str) -> String {
    text.chars().filter(|character| character.is_alphanumeric()).collect()
}
