//! `files`: checks the capability, and hands each operation to the guard in [`Folders`].

use std::sync::Arc;

use harness_packaging::Access;
use wasmtime::component::Resource;
use wasmtime::{Result, Trap};

use crate::bindings::files::{self, Change, Entry, Metadata, WalkOptions};
use crate::folders::{FileError, Folders, Walk};
use crate::instance::Instance;
use crate::limits::{self, Limit};

type Reply<T> = Result<Result<T, files::Error>>;

impl Instance {
    fn with_files<T>(
        &self,
        needed: Access,
        operation: impl FnOnce(&Arc<Folders>) -> Result<T, FileError>,
    ) -> Reply<T> {
        let result = match (&self.call.folders, self.call.capabilities.files) {
            (Some(folders), Some(access)) if access >= needed => operation(folders),
            (_, Some(_)) => Err(FileError::ReadOnlyCall),
            (_, None) => Err(FileError::NotGranted),
        };
        // Otherwise the guest could pass its own stop off as an error of the file's.
        if result.is_err() && self.call.cancel.is_cancelled() {
            return Err(Trap::Interrupt.into());
        }
        Ok(result.map_err(|error| files::Error {
            code: error.code().to_owned(),
            message: error.to_string(),
        }))
    }
}

impl files::Host for Instance {
    fn stat(&mut self, path: String) -> Reply<Metadata> {
        self.with_files(Access::Read, |folders| folders.locate(&path)?.metadata())
    }

    fn hash(&mut self, path: String) -> Reply<String> {
        self.with_files(Access::Read, |folders| {
            Ok(folders.locate(&path)?.hash(&self.call.cancel)?.to_string())
        })
    }

    fn read(&mut self, path: String, offset: u64, length: u64) -> Reply<Vec<u8>> {
        self.with_files(Access::Read, |folders| folders.locate(&path)?.read(offset, length))
    }

    fn commit(&mut self, changes: Vec<Change>) -> Reply<Vec<Option<String>>> {
        self.with_files(Access::Write, |folders| folders.commit(&changes, &self.call.cancel))
    }
}

impl files::HostWalk for Instance {
    fn start(&mut self, path: String, options: WalkOptions) -> Reply<Resource<Walk>> {
        if self.open_walks == limits::WALKS {
            return Err(Limit::Walks.into());
        }
        match self.with_files(Access::Read, |folders| Walk::start(folders, &path, options))? {
            Ok(walk) => {
                self.open_walks += 1;
                Ok(Ok(self.table.push(walk)?))
            }
            Err(error) => Ok(Err(error)),
        }
    }

    async fn next_batch(&mut self, walk: Resource<Walk>) -> Result<Option<Vec<Entry>>> {
        Ok(self.table.get_mut(&walk)?.next_batch().await?)
    }

    fn skipped(&mut self, walk: Resource<Walk>) -> Result<Vec<(String, u64)>> {
        Ok(self.table.get(&walk)?.skipped())
    }

    fn drop(&mut self, walk: Resource<Walk>) -> Result<()> {
        self.table.delete(walk)?;
        self.open_walks -= 1;
        Ok(())
    }
}
