//! Adds first-party packages to one run, without installing or pinning them.
//!
//! Such a package is unpacked into the store once. No record names it, so other runs do not see it.

use harness_base::{Error, Result};
use harness_first_party::INDEX;
use harness_packaging::{Release, Source, State};

use super::{InUse, Packages, listed};

impl Packages {
    /// Adds each named package to `packages` with what it depends on, unless one of its name is there.
    /// Fails if a name is not that of a first-party package.
    pub(super) fn add_for_run(
        &self,
        names: &[String],
        state: &State,
        packages: &mut Vec<InUse>,
    ) -> Result<()> {
        let mut wanted: Vec<_> = names.iter().rev().map(String::as_str).collect();
        while let Some(name) = wanted.pop() {
            let release = newest_release(name)?;
            if packages.iter().any(|it| *it.name() == release.name) {
                continue;
            }
            self.inventory.leases().add([release.sha256]);
            if !self.inventory.store().has(release.sha256) {
                self.unpack(release)?;
            }
            // No install repairs this package, so a damaged copy is replaced here.
            let read = || self.inventory.store().package(release.sha256);
            let package = read().or_else(|_| self.unpack(release).and_then(|()| read()))?;
            packages.push(InUse::declared(self.stored(package), Source::FirstParty, state));
            // A default package is missing only because the user uninstalled it or did not pin it.
            let needed = release.dependencies.keys().filter(|it| !INDEX.default.contains(it));
            wanted.extend(needed.map(|it| it.as_str()));
        }
        Ok(())
    }

    fn unpack(&self, release: &Release) -> Result<()> {
        self.inventory.keep([&harness_first_party::archive(&release.locked(Source::FirstParty))?])
    }
}

fn newest_release(name: &str) -> Result<&'static Release> {
    let releases = INDEX.releases.iter().filter(|it| it.name.as_str() == name && !it.yanked);
    releases.max_by_key(|it| &it.version).ok_or_else(|| {
        let known = INDEX.releases.iter().map(|it| &it.name);
        let known = listed(std::collections::BTreeSet::from_iter(known), ", ");
        Error::usage(format_args!("there is no first-party package named {name:?}"))
            .with_hint(format_args!("Choose from: {known}."))
    })
}
