//! A linked package follows its rebuilds: it is packed again when a start finds its files changed.

use std::io::{self, Write};
use std::path::Path;

use harness_packaging::{
    Addition, Capabilities, Digest, EXTRAS, Hasher, Installed, MANIFEST_FILE, Manifest, Source,
    State,
};

use super::{Packages, fetch};
use crate::{Author, Error, Result};

pub(super) async fn pack(author: &Author, path: &Path, grant: &Capabilities) -> Result<Addition> {
    // Taken first, so that a change during the packing is seen at the next start.
    let stamp = stamp(path);
    let mut addition = Addition::new(author.pack(path, grant).await?, Source::Link(path.into()));
    addition.entry.stamp = Some(stamp);
    Ok(addition)
}

impl Packages {
    /// Whether any took up a new build.
    pub(super) async fn follow_links(&self, state: &State) -> bool {
        let mut has_changed = false;
        for installed in &state.installed {
            has_changed |= self.follow(installed).await;
        }
        has_changed
    }

    /// Whether it took up a new build. One that does not work leaves the last in use. The grant stays
    /// as it is, whatever the new manifest asks for.
    async fn follow(&self, installed: &Installed) -> bool {
        let Installed { name, entry, granted } = installed;
        let Source::Link(path) = &entry.source else { return false };
        if entry.stamp == Some(stamp(path)) {
            return false;
        }
        let take_up = async {
            let addition = pack(&self.author, path, granted).await?;
            fetch::check_fit(&addition.archive, &entry.source)?;
            let new_name = &addition.archive.package().manifest.package.name;
            if new_name != name {
                return Err(Error::failed(format_args!(
                    "it is now named {new_name}\nUninstall {name}, and install the path again."
                )));
            }
            Ok(self.inventory.install(&[Addition { granted: granted.clone(), ..addition }], &[])?)
        };
        let warn = |error: &Error| {
            self.reporter.warn(format_args!("{name} stays at its last build that worked: {error}"));
        };
        take_up.await.inspect_err(warn).is_ok()
    }
}

/// Of the size and time of each file that goes into the package, so that a start reads none of them.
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
