//! The commands that change which packages are in use, and what they may do.

use harness_base::Result;
use harness_config::{Options, Settings};
use harness_manager::{InstallOptions, PackageChange, Packages, Summary};

use super::{grants, inspect, news};
use crate::arguments::{Asking, Format, GrantAction, Install, NewSigners, PackageCommand, Scope};
use crate::consent::Consent;
use crate::exit::Exit;
use crate::{reports, terminal};

pub async fn execute(command: PackageCommand) -> Result<Exit> {
    match command {
        PackageCommand::Verify { name, scope } => {
            return super::upkeep::verify(name.as_deref(), &scope);
        }
        PackageCommand::List(scope) => inspect::list(open(&scope)?.list().await?, scope.format),
        PackageCommand::Search { words, scope } => {
            inspect::search(open(&scope)?.search(&words).await?, scope.format)
        }
        PackageCommand::Info { package, scope } => {
            inspect::info(&open(&scope)?.info(&package).await?, scope.format)
        }
        PackageCommand::Install(arguments) => install(arguments).await,
        PackageCommand::Uninstall { name, scope } => uninstall(&name, &scope),
        PackageCommand::Pin { package, grant, signers, asking: Asking { yes, scope } } => {
            let changes = open_accepting(&scope, &signers)?
                .pin(&package, &grant.rights, &Consent { yes })
                .await?;
            report(&changes, "Pinned", "The locked versions stay as they are.", scope.format)
        }
        PackageCommand::Unpin { name, asking: Asking { yes, scope } } => {
            let changes = open(&scope)?.unpin(&name, &Consent { yes }).await?;
            report(&changes, "Added", "The pin is removed.", scope.format)
        }
        PackageCommand::Outdated(scope) => {
            news::outdated(&open(&scope)?.outdated().await?, scope.format)
        }
        PackageCommand::Update { names, dry_run: true, signers, asking: Asking { scope, .. } } => {
            news::planned(
                &open_accepting(&scope, &signers)?.preview_update(&names).await?,
                scope.format,
            )
        }
        PackageCommand::Update { names, signers, asking: Asking { yes, scope }, .. } => {
            let changes =
                open_accepting(&scope, &signers)?.update(&names, &Consent { yes }).await?;
            report(&changes, "Added", "There is nothing to update.", scope.format)
        }
        PackageCommand::Grants { action, name, saved, scope } => {
            grants::execute(action.unwrap_or(GrantAction::List { name }), saved, &scope).await
        }
        PackageCommand::Trust { revoke, asking } => trust(revoke, &asking).await,
    }
    .map(|()| Exit::Done)
}

fn open(scope: &Scope) -> Result<Packages> {
    let settings = Settings::load(scope.project.add_to(Options::default()))?;
    Ok(Packages::new(&settings, reports::listener()))
}

fn open_accepting(scope: &Scope, signers: &NewSigners) -> Result<Packages> {
    let mut packages = open(scope)?;
    signers.accept_signer.iter().try_for_each(|signer| packages.accept_signer(signer))?;
    Ok(packages)
}

async fn install(arguments: Install) -> Result<()> {
    let Install { package, link, locked, compile, no_compile, signers, grant, asking } = arguments;
    let (mut packages, format) = (open_accepting(&asking.scope, &signers)?, asking.scope.format);
    let consent = Consent { yes: asking.yes };
    let Some(package) = package else {
        let changes = packages.install_locked(locked, &consent).await?;
        report(&changes, "Installed", "All that is locked is installed.", format)?;
        // A job in CI seldom calls every tool, so it gains nothing by compiling them all.
        let compiles = compile || !(locked || no_compile);
        return if compiles { packages.compile().await } else { Ok(()) };
    };
    let mut options = InstallOptions::default();
    (options.link, options.grant) = (link, grant.rights);
    let installation = packages.install(&package, &options, &consent).await?;
    if compile {
        packages.compile().await?;
    }
    if format.json {
        return Ok(terminal::json(&installation)?);
    }
    installation.dependencies.iter().for_each(|change| report_change(change, "Installed"));
    let Summary { name, version, tools, .. } = &installation.package;
    terminal::note(&match (installation.changed, tools.as_slice()) {
        (false, _) => format!("{name} {version} is already installed."),
        (true, []) => format!("Installed {name} {version}."),
        (true, [tool]) => format!("Installed {name} {version}, with the tool {tool}."),
        (true, _) => format!("Installed {name} {version}, with the tools {}.", tools.join(", ")),
    });
    Ok(())
}

fn uninstall(name: &str, scope: &Scope) -> Result<()> {
    let version = open(scope)?.uninstall(name)?;
    if scope.format.json {
        return Ok(terminal::json(&serde_json::json!({"name": name, "version": version}))?);
    }
    terminal::note(&format!("Uninstalled {name} {version}."));
    Ok(())
}

async fn trust(revoke: bool, Asking { yes, scope }: &Asking) -> Result<()> {
    let mut packages = open(scope)?;
    let (trusted, note) = if revoke {
        packages.distrust()?;
        (Vec::new(), "Nothing of this project is trusted now.")
    } else {
        match packages.trust(&Consent { yes: *yes }).await? {
            trusted if trusted.is_empty() => (trusted, "This project has nothing more to trust."),
            trusted => (trusted, "Trusted. You are asked again if any of it changes."),
        }
    };
    if scope.format.json {
        return Ok(terminal::json(&trusted)?);
    }
    terminal::note(note);
    Ok(())
}

fn report(changes: &[PackageChange], added: &str, if_none: &str, format: Format) -> Result<()> {
    if format.json {
        return Ok(terminal::json(&changes)?);
    } else if changes.is_empty() {
        terminal::note(if_none);
    }
    changes.iter().for_each(|change| report_change(change, added));
    Ok(())
}

fn report_change(PackageChange { name, previous, version, .. }: &PackageChange, added: &str) {
    terminal::note(&match (previous, version) {
        (Some(previous), Some(version)) if previous == version => {
            format!("Replaced {name} {version}.")
        }
        (Some(previous), Some(version)) => format!("Moved {name} from {previous} to {version}."),
        (None, Some(version)) => format!("{added} {name} {version}."),
        (_, None) => format!("Removed {name}."),
    });
}
