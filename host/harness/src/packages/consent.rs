//! Asks the user before a third-party package gets anything that it did not have.

use std::fmt::Write;

use harness_packaging::{Exact, PackageName, Source};

use super::listed;
use crate::{Error, PermissionRequest, Permissions, Result};

/// `before` has what the user already allowed. A package needs no new yes if it comes from the same
/// place as one of those, and wants no more; nor does a first-party one, unless it is in `removed`.
pub(super) async fn ask(
    verb: &str,
    wanted: &[&Exact],
    before: &[Exact],
    removed: &[&PackageName],
    permissions: &dyn Permissions,
) -> Result<()> {
    let is_covered = |new: &Exact| {
        let covers = |old: &Exact| {
            (&old.name, &old.source) == (&new.name, &new.source)
                && new.capabilities.beyond(&old.capabilities).is_empty()
        };
        (new.source == Source::FirstParty && !removed.contains(&&new.name))
            || before.iter().any(covers)
    };
    let packages: Vec<_> = wanted.iter().filter(|package| !is_covered(package)).collect();
    let details = packages.iter().map(|package| describe(package, before)).collect();
    let packages = listed(packages, ", ");
    let request = PermissionRequest {
        question: format!("{verb} {packages}?"),
        details,
        kind: None,
        call: None,
    };
    if request.details.is_empty() || permissions.allows(&request).await {
        return Ok(());
    }
    Err(Error::failed(format_args!(
        "nothing was changed, as {packages} needs your consent\nAnswer yes in a terminal, or pass --yes."
    )))
}

/// What a package may do, line by line; and if a version of it is in `before`, how that differs.
pub(super) fn describe(package: &Exact, before: &[Exact]) -> String {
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
            let gone = old.capabilities.beyond(wanted);
            if !gone.is_empty() {
                lines.push(format!("no longer: {}", gone.in_short()));
            }
        }
    }
    if wanted.is_empty() {
        lines.push("no capabilities: it can only compute".to_owned());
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
