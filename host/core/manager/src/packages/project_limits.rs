//! Applies what the project's pins take from packages, and writes that for `grants --project`.

use std::path::Path;

use harness_base::{Error, Result};
use harness_fs::{PROJECT_FILE, lock_folder};
use harness_packaging::{Capabilities, PinLimits, Right};

use super::narrower::Narrower;
use super::{InUse, Packages};
use crate::input::{parse, parse_all};

impl Packages {
    /// Like [`Self::narrow`], but writes the restriction into the package's pin, for the whole team.
    pub async fn narrow_in_project(&mut self, name: &str, rights: &[String]) -> Result<()> {
        let rights: Vec<Right> = parse_all(rights)?;
        // What the user took for themselves does not limit what the team may keep.
        let mut package = self.find_package(&parse(name)?).await?;
        package.capabilities = package.granted.clone();
        self.apply_pin_limits(&mut package);
        let subfolder = self.subfolder_of(&self.project.pins_folder).to_owned();
        if subfolder != Path::new("") && rights.iter().any(Right::is_path) {
            return Err(Error::usage("a pin's paths start at its own folder, and not at this one")
                .with_hint(format_args!("Run this in {}.", self.project.pins_folder.display())));
        }
        let now = &package.capabilities;
        self.edit_pin_limits(name, |limits| {
            harness_packaging::Narrowing::default().keep_only(&rights, now).map_err(|cause| {
                format!(
                    "{cause}\nIt has: {}. `harness grants reset {name} --project` gives back what the pin takes.",
                    now.in_short()
                )
            })?;
            limits.narrow(&rights)
        })?;
        self.warn_of_useless_paths(&rights);
        Ok(())
    }

    /// Like [`Self::revoke`], but in the package's pin, and only for whole capabilities.
    pub fn revoke_in_project(&mut self, name: &str, rights: &[String]) -> Result<()> {
        let rights = if rights.is_empty() { Right::all() } else { parse_all(rights)? };
        self.edit_pin_limits(name, |limits| limits.revoke(&rights))
    }

    /// Removes all that the package's pin takes from it.
    pub fn reset_in_project(&mut self, name: &str) -> Result<()> {
        self.edit_pin_limits(name, |limits| {
            *limits = PinLimits::default();
            Ok(())
        })
    }

    /// Takes from a package what any pin of its name says, whether or not that pin is trusted.
    pub(super) fn apply_pin_limits(&self, package: &mut InUse) {
        for (folder, limits) in &self.project.pin_limits {
            let Some(limits) = limits.get(package.name()) else { continue };
            let narrowing = limits.narrowing(&package.capabilities, self.subfolder_of(folder));
            let Capabilities { mount, process, .. } = narrowing.apply(&package.capabilities);
            if limits.names_files()
                && package.granted.files.is_none()
                && (mount.is_some() || process)
            {
                self.reporter.warn(format_args!(
                    "the pin of {} limits `files`, which it does not use: it reaches them through `mount` or `process`\nNarrow or revoke those, or narrow its `paths`.",
                    package.name()
                ));
            }
            let is_nearest = *folder == self.project.pins_folder;
            package
                .narrow(&narrowing, Narrower::Pin { file: folder.join(PROJECT_FILE), is_nearest });
        }
    }

    fn subfolder_of(&self, above: &Path) -> &Path {
        self.project.folder.strip_prefix(above).unwrap_or(Path::new(""))
    }

    fn edit_pin_limits(
        &mut self,
        name: &str,
        change: impl FnOnce(&mut PinLimits) -> Result<(), String>,
    ) -> Result<()> {
        let name = parse(name)?;
        let folder = self.project.pins_folder.clone();
        let _lock = lock_folder(&folder)?;
        self.project.reopen(&self.home)?;
        if !self.project.file.pins.contains_key(&name) {
            return Err(Error::usage(format_args!("{name} has no pin in {PROJECT_FILE}"))
                .with_hint(format_args!(
                    "Run `harness pin {name}` first, or leave out --project."
                )));
        }
        let in_file = self.project.pin_limits.get(&folder).and_then(|all| all.get(&name));
        let mut limits = in_file.cloned().unwrap_or_default();
        let before = limits.clone();
        change(&mut limits).map_err(|cause| {
            Error::usage(format_args!("the pin of {name} was not changed: {cause}"))
        })?;
        if limits != before {
            limits.write(&folder, &name)?;
            self.reporter.note(format_args!("Changed {PROJECT_FILE}. Commit it for your team."));
        }
        self.project.reopen(&self.home)
    }
}
