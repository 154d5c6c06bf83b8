//! Caches compiled components on disk, keyed by the component's sha256 and the engine's settings.
//!
//! A cache file is native code, which wasmtime maps into memory and trusts. So each file is written
//! atomically, ends in a checksum that is verified before each use, and is stored where no tool can
//! reach it.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use harness_fs::{AtomicFile, Digest};
use wasmtime::Engine;
use wasmtime::component::Component;

const CHECKSUM_BYTES: usize = size_of::<u32>();

pub(crate) struct Cache {
    folder: PathBuf,
    engine: Engine,
    engine_key: u64,
}

impl Cache {
    pub(crate) fn new(folder: PathBuf, engine: &Engine) -> Self {
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Self { folder, engine: engine.clone(), engine_key: hasher.finish() }
    }

    /// Loads a component. Returns `None` if its file is missing, damaged, or from another engine.
    #[expect(unsafe_code, reason = "mapping native code cannot be checked by the compiler")]
    pub(crate) fn load(&self, component: Digest) -> Option<Component> {
        let path = self.path(component);
        if !is_intact(&File::open(&path).ok()?, component).ok()? {
            return None;
        }
        // SAFETY: only `save` writes to this folder, which no tool can reach. The checksum shows
        // that the file is exactly what `save` wrote, and a file is never changed in place.
        unsafe { Component::deserialize_file(&self.engine, path) }.ok()
    }

    pub(crate) fn save(&self, component: Digest, mut bytes: Vec<u8>) -> io::Result<()> {
        let mut checksum = checksum_for(component);
        checksum.update(&bytes);
        bytes.extend(checksum.finalize().to_le_bytes());
        AtomicFile::new(&self.path(component)).write(&bytes)
    }

    fn path(&self, component: Digest) -> PathBuf {
        self.folder.join(format!("{component}-{:016x}.cwasm", self.engine_key))
    }
}

/// Seeds a checksum with the component's digest, so that an intact file under the wrong name fails
/// the check too.
fn checksum_for(component: Digest) -> crc32fast::Hasher {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(component.to_string().as_bytes());
    checksum
}

/// Verifies the file's checksum. It reads through a small buffer, because checking the memory
/// mapping would make every page resident.
fn is_intact(file: &File, component: Digest) -> io::Result<bool> {
    let length = file.metadata()?.len().saturating_sub(CHECKSUM_BYTES as u64);
    let mut stored = [0; CHECKSUM_BYTES];
    file.read_exact_at(&mut stored, length)?;

    let mut checksum = checksum_for(component);
    let mut reader = BufReader::with_capacity(64 << 10, file.take(length));
    while let chunk @ [_, ..] = reader.fill_buf()? {
        checksum.update(chunk);
        let read = chunk.len();
        reader.consume(read);
    }
    Ok(checksum.finalize() == u32::from_le_bytes(stored))
}
