//! Compares and merges reflogs. The list of stashes is one too.

use std::collections::HashSet;
use std::io;

use harness_fs::Digest;

use crate::Store;

/// The lines of a reflog, oldest first. Each is `OLD_ID NEW_ID WHO WHEN\tMESSAGE`.
#[derive(Debug, Default, Clone)]
pub(super) struct Reflog(Vec<Vec<u8>>);

impl Reflog {
    pub(super) fn load(store: &Store, content: Option<Digest>) -> io::Result<Self> {
        let bytes = content.map(|it| store.get(it)).transpose()?.unwrap_or_default();
        let lines = bytes.split(|byte| *byte == b'\n').filter(|line| line.contains(&b' '));
        Ok(Self(lines.map(<[u8]>::to_vec).collect()))
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|line| line.iter().chain(b"\n")).copied().collect()
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the lines that `other` lacks.
    pub(super) fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.remove(other);
        rest
    }

    pub(super) fn remove(&mut self, other: &Self) {
        let unwanted = other.keys();
        self.0.retain(|line| !unwanted.contains(key_of(line)));
    }

    pub(super) fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Returns the lines that name an object for which `is_wanted` holds.
    pub(super) fn naming(&self, is_wanted: impl Fn(&str) -> bool) -> Self {
        let names = |line: &&Vec<u8>| {
            let ids = [0, 1].map(|at| field(line, at)).into_iter();
            ids.filter(|id| id.bytes().any(|digit| digit != b'0')).any(&is_wanted)
        };
        Self(self.0.iter().filter(names).cloned().collect())
    }

    /// Puts back those lines of `earlier` that are in `lost`, each after the line that it followed.
    pub(super) fn merge(&mut self, earlier: &Self, lost: &Self) {
        let lost = lost.keys();
        let present: HashSet<_> = self.keys().into_iter().map(<[u8]>::to_vec).collect();
        let mut at = 0;
        for line in &earlier.0 {
            if present.contains(key_of(line)) {
                let next = self.0[at..].iter().position(|it| key_of(it) == key_of(line));
                at += next.map_or(0, |distance| distance + 1);
            } else if lost.contains(key_of(line)) {
                self.0.insert(at, line.clone());
                at += 1;
            }
        }
    }

    /// Makes each line start from the object of the line before, as `git stash drop` does.
    pub(super) fn relink(&mut self) {
        let mut previous = None;
        for line in &mut self.0 {
            let id = field(line, 1).to_owned();
            let old = previous.unwrap_or_else(|| "0".repeat(id.len()));
            *line = [old.as_bytes(), b" ", key_of(line)].concat();
            previous = Some(id);
        }
    }

    /// Returns the object that each line moved the ref to.
    pub(super) fn objects(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|line| field(line, 1))
    }

    /// Returns the lines that lead to the same object as one of `other`'s.
    pub(super) fn with_objects_of(&self, other: &Self) -> Self {
        let is_shared =
            |line: &&Vec<u8>| other.objects().any(|id| id.eq_ignore_ascii_case(field(line, 1)));
        Self(self.0.iter().filter(is_shared).cloned().collect())
    }

    pub(super) fn record_move(&mut self, from: &str, to: &str, message: &str) {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        self.0.push(format!("{from} {to} harness <> {now} +0000\t{message}").into_bytes());
    }

    fn keys(&self) -> HashSet<&[u8]> {
        self.0.iter().map(|line| key_of(line)).collect()
    }
}

/// Returns what identifies a line. Git rewrites the first field when it drops the line before.
fn key_of(line: &[u8]) -> &[u8] {
    line.splitn(2, |byte| *byte == b' ').nth(1).unwrap_or_default()
}

fn field(line: &[u8], at: usize) -> &str {
    line.split(|byte| *byte == b' ').nth(at).and_then(|it| str::from_utf8(it).ok()).unwrap_or("")
}
