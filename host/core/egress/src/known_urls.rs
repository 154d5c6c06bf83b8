//! A set of URLs that lasts as long as its session. Only their hashes are kept.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

use harness_fs::Digest;
use url::Url;

/// This is about 35 MB, in memory and on disk.
const MAX_URLS: usize = 1_000_000;

#[derive(Debug)]
pub(crate) struct KnownUrls {
    hashes: HashSet<u128>,
    /// The file has one hash on each line.
    path: PathBuf,
}

impl KnownUrls {
    /// Reads the set. What cannot be read stays unknown, which at worst costs a question.
    pub(crate) fn open(path: PathBuf) -> Self {
        let text = fs_err::read_to_string(&path).unwrap_or_default();
        Self { hashes: text.lines().filter_map(parse).collect(), path }
    }

    pub(crate) fn contains(&self, url: &Url) -> bool {
        self.hashes.contains(&hash(url))
    }

    pub(crate) fn is_full(&self) -> bool {
        self.hashes.len() >= MAX_URLS
    }

    /// Adds each URL as it is, and as a request has it, which is without its fragment.
    pub(crate) fn extend(&mut self, urls: impl IntoIterator<Item = Url>) {
        let mut lines = String::new();
        for mut url in urls {
            let whole = url.fragment().map(|_| hash(&url));
            url.set_fragment(None);
            for hash in whole.into_iter().chain([hash(&url)]) {
                if self.hashes.insert(hash) {
                    lines += &format!("\n{hash:032x}");
                }
            }
        }
        if !lines.is_empty() {
            let file = fs_err::OpenOptions::new().create(true).append(true).open(&self.path);
            let _ = file.and_then(|mut file| file.write_all(lines.as_bytes()));
        }
    }
}

fn hash(url: &Url) -> u128 {
    parse(&format!("{:.32}", Digest::of(url.as_str().as_bytes()))).unwrap_or_default()
}

fn parse(hex: &str) -> Option<u128> {
    u128::from_str_radix(hex, 16).ok()
}
