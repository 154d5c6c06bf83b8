//! Keeps linked packages up to date: each is packed again at startup if its files have changed.

use std::io::{self, Write};
use std::path::Path;

use harness_base::{Error, Result};
use harness_fs::{Digest, Hasher};
use harness_packaging::{
    Addition, Capabilities, EXTRAS, Installed, MANIFEST_FILE, Manifest, Source, State,
};

use super::{Packages, fetch};
use crate::Author;

pub(super) async fn pack(author: &Author, path: &Path, grant: &Capabilities) -> Result<Addition> {
    // Take the stamp first, so that a change during packing is detected at the next startup.
    let stamp = stamp(path);
    let mut addition = Addition::new(author.pack(path, grant).await?, Source::Link(path.into()));
    addition.entry.stamp = Some(stamp);
    Ok(addition)
}

impl Packages {
    /// Repacks each linked package whose files changed, and returns whether any was updated.
    pub(super) async fn follow_links(&self, state: &State) -> bool {
        let mut has_changed = false;
        for installed in &state.installed {
            has_changed |= self.follow(installed).await;
        }
        has_changed
    }

    /// Repacks a linked package if its files changed, and returns whether it was updated. If the
    /// new build is broken, the last one stays in use. The grant does not change, whatever the new
    /// manifest asks for.
    async fn follow(&self, installed: &Installed) -> bool {
        let Installed { name, entry, granted } = installed;
        let Source::Link(path) = &entry.source else { return false };
        if entry.stamp == Some(stamp(path)) {
            return false;
        }
        let update = async {
            let addition = pack(&self.author, path, granted).await?;
            fetch::check_fit(&addition.archive, &entry.source)?;
            let new_name = &addition.archive.package().manifest.package.name;
            if new_name != name {
                return Err(Error::failed(format_args!("it is now named {new_name}"))
                    .with_hint(format_args!("Uninstall {name}, and install the path again.")));
            }
            self.inventory.install(&[Addition { granted: granted.clone(), ..addition }], &[])
        };
        let warn = |error: &Error| {
            self.reporter.warn(format_args!("{name} stays at its last build that worked: {error}"));
        };
        update.await.inspect_err(warn).is_ok()
    }
}

/// Hashes the size and modification time of each file that goes into the package, so that startup
/// can detect a change without reading their contents.
fn stamp(path: &Path) -> Digest {
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        let component = Manifest::read(path).map(|it| it.package.component).unwrap_or_default();
        files = [MANIFEST_FILE, &component].iter().chain(&EXTRAS).map(|it| path.join(it)).collect();
    }
    let mut hasher = Hasher::default();
    for file in files {
        // A file that cannot be read adds nothing, which is a change like any other.
        let _ = add_stamp(&file, &mut hasher, file != path);
    }
    hasher.finish()
}

fn add_stamp(path: &Path, hasher: &mut Hasher, may_enter: bool) -> io::Result<()> {
    let metadata = path.metadata()?;
    writeln!(hasher, "{path:?} {} {:?}", metadata.len(), metadata.modified()?)?;
    if may_enter && path.symlink_metadata()?.is_dir() {
        let mut entries =
            path.read_dir()?.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        entries.iter().try_for_each(|entry| add_stamp(entry, hasher, true))?;
    }
    Ok(())
}
