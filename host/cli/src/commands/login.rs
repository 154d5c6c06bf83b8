//! `harness login` and `harness logout`, for registries.

use harness_base::{Error, Result};
use harness_config::Home;
use harness_packaging::Location;
use harness_registries::{Credential, Login, Registries, Reporter};

use crate::arguments::Format;
use crate::{questions, reports, terminal};

pub async fn login(registry: &str, user: Option<&str>, format: Format) -> Result<()> {
    let (registries, root) = open(registry)?;
    let host = Registries::host_for_login(&root)?;
    let kind = if user.is_some() { "Password" } else { "Token" };
    let secret = questions::ask_secret(&format!("{kind} for {host}"))?.ok_or_else(|| {
        Error::usage(format_args!("no {} was given, and nothing was stored", kind.to_lowercase()))
            .with_hint("Type it in a terminal, or send it on stdin.")
    })?;
    let login = registries.login(&root, Credential::given(user, &secret)?).await?;
    if format.json {
        return Ok(terminal::json(&login)?);
    }
    let Login { host, stored_in } = login;
    terminal::note(&format!("Logged in to {host}. The credential is in {stored_in}."));
    Ok(())
}

pub async fn logout(registry: &str, format: Format) -> Result<()> {
    let (registries, root) = open(registry)?;
    let host = registries.logout(&root).await?;
    if format.json {
        return Ok(terminal::json(&serde_json::json!({"host": host}))?);
    }
    terminal::note(&format!("Logged out of {host}."));
    Ok(())
}

/// No settings are read, so no project has a say in a login.
fn open(registry: &str) -> Result<(Registries, Location)> {
    let root = Location::from_argument(registry).map_err(Error::usage)?;
    let reporter = Reporter::new(reports::listener());
    Ok((Registries::new(&Home::locate()?.into(), Vec::new(), false, reporter), root))
}
