//! Tells what a file in the cache of compiled code is, for the commands that verify and prune it.

use std::fs::File;
use std::path::Path;

use harness_fs::Digest;

use crate::cache::is_intact;
use crate::engine::Sandbox;

/// One entry of the cache's folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CacheFile {
    /// Native code for the WebAssembly with this digest.
    Code(Digest),
    /// An interpreter's bytecode, by [`Self::bytecode_key`].
    Bytecode(Digest),
    /// The unpacked source tree with this digest.
    Source(Digest),
}

impl CacheFile {
    /// Returns `None` for a name that the cache does not use.
    pub fn at(path: &Path) -> Option<Self> {
        let digest = path.file_stem()?.to_str()?.split('-').next()?.parse().ok()?;
        match path.extension()?.to_str()? {
            "cwasm" => Some(Self::Code(digest)),
            "bytecode" => Some(Self::Bytecode(digest)),
            "source" => Some(Self::Source(digest)),
            _ => None,
        }
    }

    pub fn bytecode_key(interpreter: Digest, tree: Digest, entry: &str) -> Digest {
        Digest::of(format!("{interpreter} {tree} {entry}").as_bytes())
    }

    /// Checks the file's checksum. Source has none, as it is compared with its archive at each load.
    pub fn is_intact(self, path: &Path) -> bool {
        match self {
            Self::Code(key) | Self::Bytecode(key) => {
                File::open(path).and_then(|file| is_intact(&file, key)).unwrap_or(false)
            }
            Self::Source(_) => true,
        }
    }
}

impl Sandbox {
    /// Whether `path` is where this engine caches its code for `wasm`.
    pub fn caches_at(&self, wasm: Digest, path: &Path) -> bool {
        self.cache.path(wasm).file_name() == path.file_name()
    }
}
