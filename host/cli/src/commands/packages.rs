//! The commands that manage and author packages.

use std::path::Path;

use harness::{Available, Built, Home, Packages, Result, Status, Summary, Verdict};

use crate::arguments::{Format, Registry};
use crate::consent::Consent;
use crate::terminal;

fn packages() -> Result<Packages> {
    Ok(Packages::new(Home::locate()?))
}

fn packages_with(registry: &Registry) -> Result<Packages> {
    registry.folder.as_deref().map_or_else(packages, |folder| packages()?.with_registry(folder))
}

pub async fn install(package: &str, yes: bool, registry: &Registry, format: Format) -> Result<()> {
    let installation = packages_with(registry)?.install(package, &Consent { yes }).await?;
    let Summary { name, version, tools, .. } = &installation.package;
    if format.json {
        terminal::json(&installation)?;
    } else if installation.changed {
        terminal::note(&format!(
            "Installed {name} {version}, with the tools {}.",
            tools.join(", ")
        ));
    } else {
        terminal::note(&format!("{name} {version} is already installed."));
    }
    installation.warnings.iter().for_each(|warning| terminal::problem("warning", warning));
    Ok(())
}

pub fn uninstall(name: &str) -> Result<()> {
    terminal::note(&format!("Uninstalled {name} {}.", packages()?.uninstall(name)?));
    Ok(())
}

pub fn list(format: Format) -> Result<()> {
    let installed = packages()?.list()?;
    if format.json {
        return Ok(terminal::json(&installed)?);
    } else if installed.is_empty() {
        terminal::note("No package is installed. Add one with `harness install NAME`.");
    }
    Ok(terminal::table(
        installed
            .into_iter()
            .map(|package| [package.name, package.version, package.source, package.description]),
    )?)
}

pub fn info(name: &str, registry: &Registry, format: Format) -> Result<()> {
    let info = packages_with(registry)?.info(name)?;
    if format.json {
        return Ok(terminal::json(&info)?);
    }
    let mut rows = Vec::new();
    let mut add = |label: &str, value: String| rows.push([label.to_owned(), value]);
    add("name", info.name.clone());
    let newest = info
        .versions
        .first()
        .map(|newest| (&newest.release.description, &newest.release.capabilities));
    if let Some((description, capabilities)) = info
        .installed
        .as_ref()
        .map(|package| (&package.description, &package.capabilities))
        .or(newest)
    {
        add("description", description.clone());
        capabilities.in_words().into_iter().for_each(|sentence| add("may use", sentence));
    }
    match &info.installed {
        Some(Summary { version, source, sha256, tools, .. }) => {
            add("tools", tools.join(", "));
            add("installed", format!("{version}, {source}"));
            add("", format!("sha256 {sha256}"));
        }
        None => add("installed", "no".to_owned()),
    }
    for Available { release, unfit, .. } in &info.versions {
        let fit = unfit.clone().unwrap_or_else(|| format!("for harness {}", release.harness));
        add(
            "available",
            format!("{}, {}, {} bytes, {fit}", release.version, release.date, release.size),
        );
        add("", format!("sha256 {}", release.sha256));
    }
    Ok(terminal::table(rows)?)
}

pub fn verify(name: Option<&str>, format: Format) -> Result<Status> {
    let verdicts = packages()?.verify(name)?;
    if format.json {
        terminal::json(&verdicts)?;
    } else if verdicts.is_empty() {
        terminal::note("No package is installed.");
    }
    for Verdict { name, version, sha256, problem, .. } in verdicts.iter().filter(|_| !format.json) {
        match problem {
            Some(problem) => terminal::problem("error", &format!("{name} {version}: {problem}")),
            None => terminal::data(&format!("{name} {version} ok, sha256 {sha256}"))?,
        }
    }
    Ok(if verdicts.iter().any(|verdict| verdict.problem.is_some()) {
        Status::Failed
    } else {
        Status::Done
    })
}

pub async fn build(folder: &Path, format: Format) -> Result<()> {
    report("Built", &packages()?.build(folder).await?, format)
}

pub async fn publish(folder: &Path, registry: &Path, format: Format) -> Result<()> {
    let published = packages()?.publish(folder, registry).await?;
    report(if published.changed { "Published" } else { "Already published:" }, &published, format)
}

/// The archive's path is the data, so that a script can take it.
fn report(verb: &str, built: &Built, format: Format) -> Result<()> {
    if format.json {
        return Ok(terminal::json(built)?);
    }
    terminal::note(&format!(
        "{verb} {} {}, {} bytes, sha256 {}",
        built.name, built.version, built.size, built.sha256
    ));
    Ok(terminal::data(&built.archive.display().to_string())?)
}
