//! Parses and edits the text of a git config with git itself, so that the harness and git cannot
//! read it in different ways. Git works on a scratch file, and follows no include.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::change::{Entries, GitConfigChange};
use crate::{Host, Spec};

/// Each change costs a run of git.
const MAX_CHANGES: usize = 2000;

pub(super) struct Editor {
    host: Host,
    scratch: PathBuf,
}

impl Editor {
    /// No command may be able to reach `scratch`, and the caller must be its only user.
    pub(super) fn new(spec: &Spec, scratch: PathBuf) -> Self {
        Self { host: Host::new(spec), scratch }
    }

    pub(super) fn parse(&self, text: &[u8]) -> io::Result<Entries> {
        fs_err::write(&self.scratch, text)?;
        self.list()
    }

    /// Returns `text` with the changes made. Its comments and its order are kept.
    pub(super) fn edit(&self, text: &[u8], changes: &[GitConfigChange]) -> io::Result<Vec<u8>> {
        if changes.iter().map(|change| change.values.len().max(1)).sum::<usize>() > MAX_CHANGES {
            return Err(io::Error::other(format!("over {MAX_CHANGES} settings changed at once")));
        }
        let mut expected = self.parse(text)?;
        for change @ GitConfigChange { key, values, .. } in changes {
            change.apply_to(&mut expected);
            match values.first() {
                Some(first) => self.git(&["--replace-all", "--", key, first]),
                None => self.git(&["--unset-all", "--", key]),
            };
            for value in values.iter().skip(1) {
                self.git(&["--add", "--", key, value]);
            }
        }
        if self.list()? != expected {
            return Err(io::Error::other("git could not write the settings"));
        }
        fs_err::read(&self.scratch)
    }

    fn list(&self) -> io::Result<Entries> {
        let listed = self.git(&["--no-includes", "--null", "--list"]);
        let listed = listed.ok_or_else(|| io::Error::other("git cannot parse it"))?;
        let mut entries = Entries::new();
        for entry in String::from_utf8_lossy(&listed).split_terminator('\0') {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            entries.entry(key.to_owned()).or_default().push(value.to_owned());
        }
        Ok(entries)
    }

    fn git(&self, arguments: &[&str]) -> Option<Vec<u8>> {
        let mut all = vec![OsStr::new("config"), "--file".as_ref(), self.scratch.as_ref()];
        all.extend(arguments.iter().map(OsStr::new));
        self.host.git(Path::new("/"), &all)
    }
}
