//! What a package runs: one WebAssembly file, or a tree of source files.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use harness_fs::{Digest, Hasher};

use crate::package::COMPONENT_FILE;

const SOURCE_PREFIX: &str = "source/";

/// Contents by path. Each path is relative and has no `..`.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

#[derive(Debug, Clone)]
pub enum Code {
    /// A component, or a command's core module.
    Wasm(Vec<u8>),
    Source(SourceTree),
}

/// The files that an interpreter sees of a package.
#[derive(Debug, Clone, Default)]
pub struct SourceTree(pub(crate) Files);

impl Code {
    /// Returns the code as an archive's files.
    pub(crate) fn into_files(self) -> Files {
        match self {
            Self::Wasm(bytes) => Files::from([(COMPONENT_FILE.to_owned(), bytes)]),
            Self::Source(SourceTree(files)) => {
                files.into_iter().map(|(path, it)| (format!("{SOURCE_PREFIX}{path}"), it)).collect()
            }
        }
    }

    pub fn digest(&self) -> Digest {
        match self {
            Self::Wasm(bytes) => Digest::of(bytes),
            Self::Source(tree) => tree.digest(),
        }
    }
}

impl SourceTree {
    /// Takes the source from an archive's files.
    pub(crate) fn among(files: &Files) -> Self {
        let source = files.iter().filter_map(|(path, content)| {
            Some((path.strip_prefix(SOURCE_PREFIX)?.to_owned(), content.clone()))
        });
        Self(source.collect())
    }

    /// Hashes the lines that `sha256sum` prints for the files, sorted by path.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::default();
        for (path, content) in &self.0 {
            hasher.update(format!("{}  {path}\n", Digest::of(content)));
        }
        hasher.finish()
    }

    /// Writes each file beneath `folder`, unless it is there already.
    pub fn unpack(&self, folder: &Path) -> io::Result<()> {
        for (path, content) in &self.0 {
            let path = folder.join(path);
            if std::fs::read(&path).ok().as_ref() != Some(content) {
                // Another process may be reading it. A file that a crash tore is found above.
                let parent = path.parent().unwrap_or(folder);
                fs_err::create_dir_all(parent)?;
                let mut file = tempfile::NamedTempFile::new_in(parent)?;
                io::Write::write_all(&mut file, content)?;
                file.persist(path)?;
            }
        }
        Ok(())
    }
}
