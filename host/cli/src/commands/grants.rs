//! `harness grants`, for packages and for the grants that the user saved by answering "always".

use std::collections::BTreeSet;
use std::path::Path;

use harness_base::{Error, Privilege, Result};
use harness_config::{Options, SavedGrant, Settings};
use harness_manager::Packages;

use super::inspect;
use crate::arguments::{Format, GrantAction, Scope};
use crate::{reports, terminal};

pub async fn execute(action: GrantAction, only_saved: bool, scope: &Scope) -> Result<()> {
    let settings = Settings::load(scope.project.add_to(Options::default()))?;
    let mut packages = Packages::new(&settings, reports::listener());
    let saved = settings.home.saved_grants().all()?;
    let format = scope.format;
    let name = match action {
        GrantAction::List { name: None } if only_saved => return list_saved(&saved, format),
        GrantAction::List { name: None } => {
            inspect::grants(packages.grants(None).await?, format)?;
            if !format.json && !saved.is_empty() {
                terminal::data("\nAlways allowed:")?;
                list_saved(&saved, format)?;
            }
            return Ok(());
        }
        GrantAction::Revoke { name, rights, all_projects, in_project: false }
            if rights.is_empty() =>
        {
            let is_saved = saved.iter().any(|grant| is_named(&grant.privilege, &name));
            if only_saved
                || all_projects
                || (is_saved && packages.grants(Some(&name)).await.is_err())
            {
                return revoke_saved(&settings, &name, all_projects, format);
            }
            packages.revoke(&name, &rights).await.and(Ok(name))?
        }
        _ if only_saved => {
            return Err(Error::usage("saved grants can only be listed and revoked").with_hint(
                "Use `harness grants --saved`, or `harness grants revoke example.com`.",
            ));
        }
        GrantAction::List { name: Some(name) } => name,
        GrantAction::Narrow { name, rights, in_project: true } => {
            packages.narrow_in_project(&name, &rights).await.and(Ok(name))?
        }
        GrantAction::Revoke { name, rights, in_project: true, .. } => {
            packages.revoke_in_project(&name, &rights).and(Ok(name))?
        }
        GrantAction::Narrow { name, rights, .. } => {
            packages.narrow(&name, &rights).await.and(Ok(name))?
        }
        GrantAction::Revoke { name, rights, .. } => {
            packages.revoke(&name, &rights).await.and(Ok(name))?
        }
        GrantAction::Reset { name, in_project } => {
            if in_project {
                packages.reset_in_project(&name)
            } else {
                packages.reset_grant(&name)
            }?;
            // The package may not be in use, and then there are no grants to show.
            return inspect::grants(packages.grants(Some(&name)).await.unwrap_or_default(), format);
        }
    };
    inspect::grants(packages.grants(Some(&name)).await?, format)
}

fn list_saved(grants: &BTreeSet<SavedGrant>, format: Format) -> Result<()> {
    if format.json {
        return Ok(terminal::json(grants)?);
    } else if grants.is_empty() {
        terminal::note("No grant is saved.");
    }
    Ok(terminal::table(grants.iter().map(|it| [it.privilege.to_string(), scope_of(it)]))?)
}

/// Revokes the grants of `value` that hold in this project, or those of every project.
fn revoke_saved(
    settings: &Settings,
    value: &str,
    all_projects: bool,
    format: Format,
) -> Result<()> {
    let is_revoked = |grant: &SavedGrant| {
        let holds_here = grant.project.as_ref().is_none_or(|it| *it == settings.project.folder);
        (holds_here || all_projects) && is_named(&grant.privilege, value)
    };
    let revoked: Vec<_> =
        settings.home.saved_grants().edit(|all| all.extract_if(.., is_revoked).collect())?;
    if revoked.is_empty() {
        let place = if all_projects { "anywhere" } else { "in this project" };
        return Err(Error::usage(format_args!("no saved grant of {value:?} holds {place}"))
            .with_hint(
                "`harness grants --saved` lists them. For another project's, add --all-projects.",
            ));
    } else if format.json {
        return Ok(terminal::json(&revoked)?);
    }
    for grant in &revoked {
        terminal::note(&format!("Revoked {} {}.", grant.privilege, scope_of(grant)));
    }
    terminal::note("A conversation that is open keeps it until it ends.");
    Ok(())
}

/// Whether `typed` is the privilege's value. A path may be relative, or lead through symlinks.
fn is_named(privilege: &Privilege, typed: &str) -> bool {
    match privilege {
        Privilege::Net(host) => host.eq_ignore_ascii_case(typed),
        Privilege::Expose(port) => typed.parse() == Ok(*port),
        Privilege::Dir(path) | Privilege::Reveal(path) => {
            let typed = Path::new(typed);
            let spellings = [typed.canonicalize(), std::path::absolute(typed)];
            path == typed || spellings.iter().flatten().any(|it| it == path)
        }
        Privilege::GitConfig(setting) => setting == typed,
        _ => false,
    }
}

fn scope_of(grant: &SavedGrant) -> String {
    let in_project = |project: &Path| format!("in {}", harness_display::folder(project));
    grant.project.as_deref().map_or_else(|| "everywhere".to_owned(), in_project)
}
