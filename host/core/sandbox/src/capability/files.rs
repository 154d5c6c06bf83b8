//! Implements `files`: checks the capability, and passes each operation to the guard in
//! [`Folders`].

use std::sync::Arc;

use harness_fs::{
    Access, FileChange, FileError, FileKind, Folders, GuardedPath, JailFiles, WriteRequest,
};
use wasmtime::component::Resource;
use wasmtime::{Result, Trap};

use super::Instance;
use crate::bindings::files::{self, Change, Entry, Kind, Metadata, WalkOptions};
use crate::call::FileUse;
use crate::limits::{self, Limit};
use crate::trace::Need;
use crate::walk::{self, Walk};

type Reply<T> = Result<Result<T, files::Error>>;

/// What a read is for. A call may see the structure of the folders above its granted paths too.
#[derive(Clone, Copy)]
enum Wanted {
    Content,
    Structure,
}

impl Instance {
    fn with_files<T>(
        &self,
        needed: Access,
        describe: impl FnOnce() -> String,
        operation: impl FnOnce(&Arc<Folders>) -> Result<T, FileError>,
    ) -> Reply<T> {
        let result = match (&self.call.folders, self.call.capabilities.files) {
            (Some(folders), Some(access)) if access >= needed => operation(folders),
            (_, Some(_)) => Err(FileError::ReadOnlyCall),
            (_, None) => Err(FileError::NotGranted),
        };
        // Trap, or else the guest could report its own cancellation as a file error.
        if result.is_err() && self.call.cancel.is_cancelled() {
            return Err(Trap::Interrupt.into());
        }
        let refusal = result.as_ref().err().filter(|error| error.code() == "denied");
        let refusal = refusal.map(|refusal| format!("{refusal}."));
        refusal.iter().for_each(|refusal| self.call.context.report_refusal(refusal));
        self.call.trace(Need::Files(needed), describe, refusal.as_ref());
        Ok(result.map_err(|error| files::Error {
            code: error.code().to_owned(),
            message: error.for_model(),
        }))
    }

    /// Locates `path` for reading: in the granted folders, or else among the files that commands can
    /// read. In that case `operation` gets those too. A call that is limited to paths gets only those.
    fn reading<T>(
        &self,
        path: &str,
        wanted: Wanted,
        operation: impl FnOnce(
            &Arc<Folders>,
            &GuardedPath<'_>,
            Option<Arc<JailFiles>>,
        ) -> Result<T, FileError>,
    ) -> Reply<T> {
        self.call.context.report_path(path);
        let describe = || format!("read {path}");
        let limit = self.call.paths.as_ref();
        self.with_files(Access::Read, describe, |folders| {
            let located = match wanted {
                Wanted::Content => folders.locate_within(limit, path),
                Wanted::Structure => folders.locate_within_or_above(limit, path),
            };
            match located {
                Err(refusal) if refusal.may_be_open_to_commands() && limit.is_none() => {
                    let jail =
                        self.call.file_grants.as_ref().and_then(|grants| grants.jail_files());
                    let Some(jail) = jail.map(Arc::new) else { return Err(refusal) };
                    let guarded = folders.locate_in_jail(&jail, path).unwrap_or(Err(refusal))?;
                    operation(folders, &guarded, guarded.is_in(&jail).then(|| Arc::clone(&jail)))
                }
                located => operation(folders, &located?, None),
            }
        })
    }

    fn is_outside_paths(&self, path: &str) -> bool {
        let Some((folders, limit)) = self.call.folders.as_ref().zip(self.call.paths.as_ref())
        else {
            return false;
        };
        let located = folders.locate_within_or_above(Some(limit), path);
        self.call.capabilities.files.is_some()
            && matches!(located, Err(FileError::OutsidePaths { .. }))
    }

    /// Has `changes` approved. If they reach into the enclosing repository, also asks the user for
    /// that, and returns what they allowed.
    async fn ask_to_write(&mut self, changes: &[FileChange]) -> Result<WriteRequest, FileError> {
        let can_write = self.call.capabilities.files == Some(Access::Write);
        let folders = self.call.folders.clone().filter(|_| can_write);
        let Some((folders, grants)) = folders.zip(self.call.file_grants.clone()) else {
            return Ok(WriteRequest::default());
        };
        // The user is not asked about a change that the commit would refuse for its path.
        if let Some(limit) = &self.call.paths {
            let mut paths = changes.iter().flat_map(FileChange::paths);
            paths.try_for_each(|path| folders.locate_within(Some(limit), path).map(drop))?;
        }
        self.clock.pause_for(grants.approve_changes(changes)).await?;
        let Some(request) = folders.write_request(changes) else {
            return Ok(WriteRequest::default());
        };
        self.clock.pause_for(grants.allow_write(&request)).await.map_err(FileError::NotAllowed)?;
        Ok(request)
    }
}

impl files::Host for Instance {
    fn stat(&mut self, path: String) -> Reply<Metadata> {
        let reply = self.reading(&path, Wanted::Structure, |_, file, _| {
            let harness_fs::Metadata { path, kind, size, modified_ms, executable } =
                file.metadata()?;
            Ok(Metadata { path, kind: kind.into(), size, modified_ms, executable })
        })?;
        // Tools try names that may not exist, as `glob` does with `**/`, and give up at any other
        // error. So what lies outside the granted paths counts as missing, and the message says why.
        Ok(reply.map_err(|error| match self.is_outside_paths(&path) {
            true => files::Error { code: "not-found".to_owned(), ..error },
            false => error,
        }))
    }

    fn hash(&mut self, path: String) -> Reply<String> {
        self.reading(&path, Wanted::Content, |_, file, _| {
            let hash = file.hash(&self.call.cancel)?;
            self.call.context.report_file(file, FileUse::Read);
            Ok(hash.to_string())
        })
    }

    fn read(&mut self, path: String, offset: u64, length: u64) -> Reply<Vec<u8>> {
        self.reading(&path, Wanted::Content, |_, file, _| {
            let bytes = file.read(offset, length)?;
            self.call.context.report_file(file, FileUse::Read);
            Ok(bytes)
        })
    }

    async fn commit(&mut self, changes: Vec<Change>) -> Reply<Vec<Option<String>>> {
        changes.iter().for_each(|change| self.call.context.report_path(changed_path(change)));
        let changes: Vec<_> = changes.into_iter().map(file_change).collect();
        let allowed = self.ask_to_write(&changes).await;
        let paths = || changes.iter().flat_map(FileChange::paths);
        let describe = || format!("change {}", paths().collect::<Vec<_>>().join(", "));
        self.with_files(Access::Write, describe, |folders| {
            let limit = self.call.paths.as_ref();
            let hashes = folders.commit(&changes, &allowed?, limit, &self.call.cancel)?;
            for file in paths().flat_map(|path| folders.locate(path)) {
                self.call.context.report_file(&file, FileUse::Wrote);
            }
            Ok(hashes)
        })
    }
}

impl files::HostWalk for Instance {
    fn start(&mut self, path: String, options: WalkOptions) -> Reply<Resource<Walk>> {
        if self.open_walks == limits::WALKS {
            return Err(Limit::Walks.into());
        }
        match self.reading(&path, Wanted::Structure, |folders, start, jail| {
            let walk = Walk::start(folders, start, jail, self.call.paths.as_ref(), options.into())?;
            self.call.context.report_file(start, FileUse::Searched);
            Ok(walk)
        })? {
            Ok(walk) => {
                self.open_walks += 1;
                Ok(Ok(self.table.push(walk)?))
            }
            Err(error) => Ok(Err(error)),
        }
    }

    async fn next_batch(&mut self, walk: Resource<Walk>) -> Result<Option<Vec<Entry>>> {
        let batch = self.table.get_mut(&walk)?.next_batch().await?;
        Ok(batch.map(|entries| entries.into_iter().map(Entry::from).collect()))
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

fn changed_path(change: &Change) -> &str {
    match change {
        Change::Write(write) => &write.path,
        Change::Rename(rename) => &rename.destination,
        Change::Remove(removal) => &removal.path,
    }
}

fn file_change(change: Change) -> FileChange {
    match change {
        Change::Write(files::Write { path, content, expected_hash, executable }) => {
            FileChange::Write { path, content, expected_hash, executable }
        }
        Change::Rename(files::Rename { source, destination, expected_hash, content }) => {
            FileChange::Rename { source, destination, expected_hash, content }
        }
        Change::Remove(files::Removal { path, expected_hash }) => {
            FileChange::Remove { path, expected_hash }
        }
    }
}

impl From<WalkOptions> for walk::WalkOptions {
    fn from(options: WalkOptions) -> Self {
        let WalkOptions { globs, max_depth, ignored, folders, contents, containing } = options;
        Self { globs, max_depth, ignored, folders, contents, containing }
    }
}

impl From<walk::Entry> for Entry {
    fn from(entry: walk::Entry) -> Self {
        let walk::Entry { path, kind, content, line_numbers, complete } = entry;
        Self { path, kind: kind.into(), content, line_numbers, complete }
    }
}

impl From<FileKind> for Kind {
    fn from(kind: FileKind) -> Self {
        match kind {
            FileKind::File => Self::File,
            FileKind::Folder => Self::Folder,
            FileKind::Link => Self::Link,
            FileKind::Other => Self::Other,
        }
    }
}
