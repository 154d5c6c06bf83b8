//! What the user demands of a release before it is used: who signed it, and how long it has been out.
//!
//! Only recorded signers are compared here. `fetch` checks the signature itself, once.

use harness_base::{Error, Result, pluralize};
use harness_config::Settings;
use harness_packaging::{
    LockedPackage, PackageName, Release, Signer, SignerRule, Source, State, signed_by,
};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::{InUse, Packages};
use crate::input::parse;

/// What `--accept-signer` takes for a version with no signature.
const NO_SIGNER: &str = "none";

pub(super) struct Policy {
    signer_rules: Vec<SignerRule>,
    min_release_age_days: u16,
    /// The signers that a package may change to in this command.
    accepted: Vec<Option<Signer>>,
}

impl Policy {
    pub(super) fn of(settings: &Settings) -> Self {
        Self {
            signer_rules: settings.packages.signer_rules.clone(),
            min_release_age_days: settings.packages.min_release_age_days,
            accepted: Vec::new(),
        }
    }

    /// Fails unless every line of `[signers]` allows the package.
    fn check_rules(
        &self,
        name: &PackageName,
        source: &Source,
        signer: Option<Signer>,
    ) -> Result<()> {
        self.signer_rules.iter().try_for_each(|rule| rule.check(name, source, signer))
    }

    /// Fails unless `new` may take the place of `old`. A signer never changes unasked, even to another
    /// key that `[signers]` allows.
    pub(super) fn check_change(
        &self,
        old: Option<&LockedPackage>,
        new: &LockedPackage,
    ) -> Result<()> {
        self.check_rules(&new.name, &new.source, new.signer).map_err(|it| it.context(new))?;
        let has_changed = |old: &&LockedPackage| old.signer.is_some() && old.signer != new.signer;
        let is_published = matches!(new.source, Source::Registry(_));
        match old.filter(has_changed) {
            Some(old) if is_published && !self.accepted.contains(&new.signer) => {
                Err(Error::failed(format_args!(
                    "{new} is {}, but {old} was {}",
                    signed_by(new.signer),
                    signed_by(old.signer)
                ))
                .with_hint(format_args!(
                    "If its publisher confirms the change, add --accept-signer {}.",
                    new.signer.map_or(NO_SIGNER.to_owned(), |signer| signer.to_string())
                )))
            }
            _ => Ok(()),
        }
    }

    /// Says why a release is too new to be chosen, in words that follow its name.
    pub(super) fn too_new(&self, release: &Release) -> Option<String> {
        let days = self.min_release_age_days;
        if days == 0 {
            return None;
        }
        let setting = format!("min_release_age_days asks for {}", pluralize(days, "day"));
        let Ok(published) = release.date.parse::<Date>() else {
            return Some(format!("has no date, and {setting}"));
        };
        // An index has no time of day, so the age counts from the end of that day.
        let usable = published.saturating_add((i64::from(days) + 1).days());
        let today = TimeZone::UTC.to_datetime(Timestamp::now()).date();
        (today < usable).then(|| format!("is too new until {usable}, as {setting}"))
    }
}

impl Packages {
    /// Lets packages change their signer to this key or fingerprint, or with `none` lose it.
    pub fn accept_signer(&mut self, signer: &str) -> Result<()> {
        let signer = if signer == NO_SIGNER { None } else { Some(parse(signer)?) };
        self.policy.accepted.push(signer);
        Ok(())
    }

    /// Leaves out, with a warning, each package that was there before `[signers]` ruled it out.
    pub(super) fn leave_out_unsigned(&self, state: &State, packages: &mut Vec<InUse>) {
        packages.retain(|package| {
            let name = package.name();
            let signer = match package.is_pinned {
                true => self.project.lock.get(name).and_then(|it| it.signer),
                false => state.get(name).and_then(|it| it.entry.signer),
            };
            let checked = self.policy.check_rules(name, &package.source, signer);
            checked
                .map_err(|error| self.reporter.warn(format_args!("{name} is left out: {error}")))
                .is_ok()
        });
    }
}
