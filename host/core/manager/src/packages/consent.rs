//! Asks the user before a third-party package gets anything that it did not have.

use std::fmt::Write;

use harness_base::{Error, PermissionRequest, Permissions, Result};
use harness_packaging::python::Script;
use harness_packaging::{Capabilities, LockedPackage, PackageName, Source, signed_by};

use super::listed;

const NO_CAPABILITIES: &str = "no capabilities: it can only compute";

/// Asks for consent to the `wanted` packages, and fails if the user declines.
///
/// `before` has what the user already allowed. A package needs no new consent if it has the same
/// name and source as one of those, and wants no more capabilities. Neither does a first-party
/// package, unless it is in `removed`.
pub(super) async fn ask(
    verb: &str,
    wanted: &[&LockedPackage],
    before: &[LockedPackage],
    removed: &[&PackageName],
    permissions: &dyn Permissions,
) -> Result<()> {
    let is_covered = |new: &LockedPackage| {
        let covers = |old: &LockedPackage| {
            (&old.name, &old.source) == (&new.name, &new.source)
                && new.capabilities.beyond(&old.capabilities).is_empty()
        };
        (new.source == Source::FirstParty && !removed.contains(&&new.name))
            || before.iter().any(covers)
    };
    let packages: Vec<_> = wanted.iter().filter(|package| !is_covered(package)).collect();
    let details = packages.iter().map(|package| describe(package, before)).collect();
    let packages = listed(packages, ", ");
    let request = PermissionRequest::new(format!("{verb} {packages}?"), details);
    if request.details.is_empty() || permissions.allows(&request).await {
        return Ok(());
    }
    Err(Error::failed(format_args!("nothing was changed, as {packages} needs your consent"))
        .with_hint("Answer yes in a terminal, or pass --yes."))
}

/// Describes line by line what a package may do, and how that differs from its version in `before`.
pub(super) fn describe(package: &LockedPackage, before: &[LockedPackage]) -> String {
    let wanted = &package.capabilities;
    let mut lines = vec![format!("{package}, from {}", package.source)];
    match before.iter().find(|old| old.name == package.name) {
        None => lines.extend(wanted.in_words()),
        Some(old) => {
            let _ = write!(lines[0], ", in place of {}", old.version);
            if old.source != package.source {
                let _ = write!(lines[0], " from {}", old.source);
            }
            let new = wanted.beyond(&old.capabilities);
            lines.extend(new.in_words().iter().map(|words| format!("NEW {words}")));
            let same = wanted.beyond(&new).in_words();
            lines.extend(same.iter().map(|words| format!("as before, {words}")));
            let gone = old.capabilities.surplus_in_short(wanted);
            lines.extend(gone.map(|gone| format!("no longer: {gone}")));
        }
    }
    match before.iter().find(|old| old.name == package.name).and_then(|old| old.signer) {
        Some(old) if package.signer != Some(old) => {
            lines.push(format!(
                "NEW {}, where before it was signed by {old}",
                signed_by(package.signer)
            ));
        }
        _ => lines.extend(package.signer.map(|signer| format!("signed by {signer}"))),
    }
    if wanted.is_empty() {
        lines.push(NO_CAPABILITIES.to_owned());
    }
    if !package.skills.is_empty() {
        let names = listed(package.skills.iter().map(|name| name.escape_debug()), ", ");
        lines.push(format!("skills: instructions that the model may follow: {names}"));
    }
    if matches!(package.source, Source::Link(_)) {
        lines
            .push("link: whatever is built there later runs with these rights, unasked".to_owned());
    }
    lines.join("\n")
}

/// Describes line by line what a Python file may do. None of it is run.
pub(super) fn describe_script(script: &Script) -> String {
    match script.manifest(&Capabilities::default()).map(|manifest| manifest.capabilities) {
        Ok(wanted) if wanted.is_empty() => NO_CAPABILITIES.to_owned(),
        Ok(wanted) => wanted.in_words().join("\n"),
        Err(_) => "its comment block cannot be read, so it will not be used".to_owned(),
    }
}
