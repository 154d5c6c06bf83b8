//! Keeps the installed first-party packages in step with the program. Their archives are embedded in
//! it, so this needs no network. A project's pins are never touched.

use std::collections::BTreeMap;

use harness_base::Result;
use harness_packaging::{Addition, Capabilities, Installed, Release, Source, State, not_installed};

use super::{InUse, Packages, listed, this_host};
use crate::host::newest_release;

/// An installed package, and the release that replaces it.
struct Upgrade<'a> {
    installed: &'a Installed,
    /// The capabilities that the installed version declares.
    declared: &'a Capabilities,
    release: &'static Release,
}

impl Packages {
    /// Moves each installed first-party package to this program's version, and returns whether the
    /// installed packages may have changed. `packages` describes those of `state`, in the same order.
    /// A failure is only a warning, since the old versions still work.
    pub(super) fn follow_program(&self, state: &State, packages: &[InUse]) -> bool {
        let upgrades: Vec<_> = (state.installed.iter().zip(packages))
            .filter_map(|(installed, in_use)| Upgrade::find(installed, in_use, packages))
            .collect();
        if upgrades.is_empty() {
            return false;
        }
        let changes = listed(upgrades.iter().map(|it| it.describe(state)), ", ");
        match self.install_upgrades(&upgrades, state) {
            Ok(()) => self.reporter.note(format_args!("Updated with harness: {changes}.")),
            // Another run that started at the same time got there first.
            Err(_)
                if self
                    .inventory
                    .state()
                    .is_ok_and(|now| upgrades.iter().all(|it| it.is_in(&now))) => {}
            Err(error) => self.reporter.warn(format_args!("Not updated ({changes}): {error}")),
        }
        true
    }

    fn install_upgrades(&self, upgrades: &[Upgrade<'_>], state: &State) -> Result<()> {
        let mut additions = upgrades.iter().map(Upgrade::addition).collect::<Result<Vec<_>>>()?;
        let needed: BTreeMap<_, _> =
            upgrades.iter().flat_map(|it| &it.release.dependencies).collect();
        for (name, range) in needed.into_iter().filter(|(name, _)| state.get(name).is_none()) {
            let release = newest_release(name, &[range]).ok_or_else(|| not_installed(name))?;
            let archive = harness_first_party::archive(&release.locked(Source::FirstParty))?;
            additions.push(Addition::new(archive, Source::FirstParty));
        }
        let replaced =
            upgrades.iter().map(|it| (&it.installed.name, Some(it.installed.entry.sha256)));
        self.inventory.install(&additions, &replaced.collect::<Vec<_>>())
    }
}

impl<'a> Upgrade<'a> {
    /// Finds the newest release within the range that the user installed, and those that the other
    /// packages need. After a downgrade of the program, a newer package stays for as long as it can run.
    fn find(installed: &'a Installed, in_use: &'a InUse, all: &[InUse]) -> Option<Self> {
        let Installed { name, entry, .. } = installed;
        if entry.source != Source::FirstParty {
            return None;
        }
        let needed = all.iter().filter_map(|other| other.package.manifest.dependencies.get(name));
        let ranges: Vec<_> = entry.range.iter().chain(needed).collect();
        let release = newest_release(name, &ranges)?;
        let is_due = release.version > entry.version
            || this_host().package_incompatibility(&in_use.package).is_some();
        is_due.then_some(Self {
            installed,
            declared: &in_use.package.manifest.capabilities,
            release,
        })
    }

    fn addition(&self) -> Result<Addition> {
        let archive = harness_first_party::archive(&self.release.locked(Source::FirstParty))?;
        let mut addition = Addition::new(archive, Source::FirstParty);
        addition.entry.range.clone_from(&self.installed.entry.range);
        addition.entry.is_dependency = self.installed.entry.is_dependency;
        addition.granted = self.granted();
        Ok(addition)
    }

    /// A first-party package gets what it declares, as at its install. But if the old version had less
    /// than it declared, the new one gets no more than that.
    fn granted(&self) -> Capabilities {
        match self.declared.beyond(&self.installed.granted).is_empty() {
            true => self.release.capabilities.clone(),
            false => self.release.capabilities.within(&self.installed.granted),
        }
    }

    fn describe(&self, state: &State) -> String {
        let Installed { name, entry, granted } = self.installed;
        let more = state.narrow(name, self.granted()).beyond(&state.narrow(name, granted.clone()));
        let more = (!more.is_empty()).then(|| format!(" (now also with {})", more.in_short()));
        format!("{name} {} to {}{}", entry.version, self.release.version, more.unwrap_or_default())
    }

    fn is_in(&self, state: &State) -> bool {
        state.get(&self.installed.name).is_some_and(|it| it.entry.sha256 == self.release.sha256)
    }
}
