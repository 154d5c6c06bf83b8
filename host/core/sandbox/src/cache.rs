//! Caches compiled code on disk, keyed by the sha256 of its WebAssembly and the engine's settings. The
//! unpacked source and the bytecode of interpreted packages are kept beside it.
//!
//! A cache file is native code, which wasmtime maps into memory and trusts. So each file is written
//! atomically, ends in a checksum that is verified before each use, and is stored where no tool can
//! reach it.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use harness_fs::{AtomicFile, Digest};
use wasmtime::component::Component;
use wasmtime::{Engine, Module};

const CHECKSUM_BYTES: usize = size_of::<u32>();

pub(crate) enum Compiled {
    Component(Component),
    Module(Module),
}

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

    /// Loads compiled code. Returns `None` if its file is missing, damaged, or from another engine.
    #[expect(unsafe_code, reason = "mapping native code cannot be checked by the compiler")]
    pub(crate) fn load(&self, wasm: Digest) -> Option<Compiled> {
        let path = self.path(wasm);
        if !is_intact(&File::open(&path).ok()?, wasm).ok()? {
            return None;
        }
        // SAFETY: only `save` writes such a file, in a folder that no tool can reach. The checksum
        // shows that it is exactly what `save` wrote, and a file is never changed in place.
        unsafe {
            (Component::deserialize_file(&self.engine, &path).map(Compiled::Component))
                .or_else(|_| Module::deserialize_file(&self.engine, &path).map(Compiled::Module))
        }
        .ok()
    }

    pub(crate) fn save(&self, wasm: Digest, code: Vec<u8>) {
        write(&self.path(wasm), wasm, code);
    }

    pub(crate) fn load_bytecode(&self, key: Digest) -> Option<Vec<u8>> {
        let path = self.bytecode_path(key);
        is_intact(&File::open(&path).ok()?, key).ok()?.then_some(())?;
        let mut bytes = std::fs::read(path).ok()?;
        bytes.truncate(bytes.len().checked_sub(CHECKSUM_BYTES)?);
        Some(bytes)
    }

    pub(crate) fn save_bytecode(&self, key: Digest, bytecode: Vec<u8>) {
        write(&self.bytecode_path(key), key, bytecode);
    }

    /// Returns where a source tree is unpacked. The store's own copy will not do, since a linked
    /// package's is removed while a session may still run it.
    pub(crate) fn source_folder(&self, tree: Digest) -> PathBuf {
        self.folder.join(format!("{tree}.source"))
    }

    pub(crate) fn path(&self, wasm: Digest) -> PathBuf {
        self.folder.join(format!("{wasm}-{:016x}.cwasm", self.engine_key))
    }

    fn bytecode_path(&self, key: Digest) -> PathBuf {
        self.folder.join(format!("{key}.bytecode"))
    }
}

/// Writes `bytes` and their checksum. A failure only costs time.
fn write(path: &Path, key: Digest, mut bytes: Vec<u8>) {
    let mut checksum = checksum_for(key);
    checksum.update(&bytes);
    bytes.extend(checksum.finalize().to_le_bytes());
    if let Err(error) = AtomicFile::new(path).write(&bytes) {
        tracing::warn!(
            "compiled code could not be cached, so the next start compiles again: {error:#}"
        );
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
pub(crate) fn is_intact(file: &File, component: Digest) -> io::Result<bool> {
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
