//! Shares Cargo's caches and settings. Cargo only adds to most of its caches, so symlinks to the
//! user's entries do, and all of a project's jails see the same downloads.

use std::io;
use std::path::Path;

use harness_fs::Access;

use super::Sharer;
use crate::access::Permission;
use crate::files::make_folder;
use crate::home::{CacheLink, Content, GivenFile, LinkStrategy};
use crate::package_managers::{FilteredFile, Format};
use crate::plan::Mount;

/// Caches relative to `CARGO_HOME`. Cargo rewrites the files of its index.
const IN_CARGO: [(&str, LinkStrategy); 5] = [
    ("registry/index", LinkStrategy::Copy),
    ("registry/cache", LinkStrategy::Entries(2)),
    ("registry/src", LinkStrategy::Entries(2)),
    ("git/db", LinkStrategy::Entries(1)),
    ("git/checkouts", LinkStrategy::Entries(2)),
];
/// Where the user's Cargo caches are mounted when the jail's own take over their usual paths.
const CARGO_ALIAS: &str = "/run/user-cargo";

impl Sharer<'_> {
    /// Cargo rebuilds a dependency when its path changes. So with mounts, the jail's caches get the
    /// paths of the user's, and both can share a `target` folder.
    pub(super) fn share_cargo(&mut self, is_used: bool) -> io::Result<()> {
        let Some(theirs) = self.host.folder("CARGO_HOME", ".cargo") else { return Ok(()) };
        let theirs = fs_err::canonicalize(theirs)?;
        let (kind, settings) = (self.plan.kind, self.settings);
        let files = settings.files.iter().filter(|file| file.is_cargos());
        let permission = self.plan.view.permission(&theirs);
        let is_withheld = |file: &&FilteredFile| match permission {
            Permission::None => false,
            Permission::Read => file.has_credential,
            Permission::Write => file.format == Format::Credentials && kind.guards_files(),
        };
        for file in files.clone().filter(is_withheld).filter(|file| !file.is_revealed) {
            self.plan.view.limit(&file.source.canonicalize()?, Permission::None);
        }
        if permission == Permission::Write {
            self.plan.set("CARGO_HOME", theirs);
            return Ok(());
        }

        let in_place = kind.has_mounts() && permission == Permission::None;
        let name = format!("cargo-{kind}-{in_place}");
        let own = make_folder(&self.plan.folders.persistent.join(name))?;
        self.plan.set("CARGO_HOME", if in_place { &theirs } else { &own });
        let caches =
            IN_CARGO.map(|(name, way)| (name, if is_used { way } else { LinkStrategy::Whole }));
        if in_place {
            self.mount_cargo_home(&theirs, &own, caches)?;
            files.into_iter().try_for_each(|file| self.mount_cargo_config(file, &theirs))
        } else {
            self.plan.view.grant(&own, Access::Write);
            for (name, way) in caches {
                self.link(&theirs.join(name), own.join(name), way);
            }
            self.give_cargo_config(&theirs, &own);
            Ok(())
        }
    }

    fn mount_cargo_home(
        &mut self,
        theirs: &Path,
        own: &Path,
        caches: [(&str, LinkStrategy); 5],
    ) -> io::Result<()> {
        let source = self.plan.folders.new_empty()?;
        self.plan.view.mount(theirs, Mount::Bind { source, writable: true });
        for part in ["registry", "git"] {
            let source = make_folder(&own.join(part))?;
            self.plan.view.mount(&theirs.join(part), Mount::Bind { source, writable: true });
            if let Ok(source) = theirs.join(part).canonicalize() {
                let alias = Path::new(CARGO_ALIAS).join(part);
                self.plan.view.mount(&alias, Mount::Bind { source, writable: false });
            }
        }
        for (name, way) in caches.into_iter().filter(|(name, _)| theirs.join(name).exists()) {
            self.plan.home.links.push(CacheLink {
                theirs: Path::new(CARGO_ALIAS).join(name).into(),
                ours: theirs.join(name).into(),
                way,
                network: !self.is_offline(),
            });
        }
        Ok(())
    }

    fn mount_cargo_config(&mut self, file: &FilteredFile, theirs: &Path) -> io::Result<()> {
        let name = file.source.file_name().unwrap_or_default();
        if file.is_complete || file.is_revealed {
            self.plan.view.show(&file.source);
        } else if let Some(copy) = file.copy.as_ref().filter(|copy| !copy.is_empty()) {
            let source = make_folder(&self.plan.folders.generated.join("cargo"))?.join(name);
            fs_err::write(&source, copy)?;
            self.plan.view.mount(&theirs.join(name), Mount::Bind { source, writable: false });
        }
        Ok(())
    }

    /// Puts the settings in the jail's own `CARGO_HOME`.
    fn give_cargo_config(&mut self, theirs: &Path, own: &Path) {
        // If the project is below the parent of `CARGO_HOME`, Cargo finds the user's file by itself.
        let is_found = theirs.parent().is_some_and(|above| self.spec.project.starts_with(above));
        for name in ["config", "config.toml", "credentials", "credentials.toml"] {
            let mut files = self.settings.files.iter().filter(|file| file.is_cargos());
            let content = match files.find(|file| file.source.ends_with(name)) {
                Some(file) if file.is_complete || file.is_revealed => {
                    self.plan.view.show(&file.source);
                    let is_needed = !is_found || file.format == Format::Credentials;
                    is_needed.then(|| Content::Symlink(file.source.clone().into()))
                }
                file => file.and_then(|file| file.copy.clone()).map(Content::Text),
            };
            let path = own.join(name);
            let content = content.unwrap_or(Content::Absent);
            self.plan.home.files.push(GivenFile { path: path.into(), content });
        }
    }
}
