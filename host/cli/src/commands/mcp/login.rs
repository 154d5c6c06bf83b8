//! `harness mcp login` and `logout`.

use std::time::Duration;

use harness_base::{Error, Result};
use harness_config::{McpServer, Settings};
use harness_mcp_client::oauth::{self, PendingLogin};
use harness_mcp_client::{Endpoint, Failure};
use harness_mcp_settings::DeclaredServer;
use url::Url;

use crate::{questions, terminal};

const WAIT_MINUTES: u64 = 10;
const PASTE_ADVICE: &str = "If the browser is on another machine, its last page fails to load. Paste that page's address here.";

pub async fn log_in(
    settings: &Settings,
    name: &str,
    scopes: &[String],
    opens_browser: bool,
) -> Result<()> {
    let DeclaredServer { name, server, is_trusted, .. } = in_force(settings, name)?;
    if !is_trusted {
        return Err(Error::usage(format_args!("{name} is the project's, and is not trusted yet"))
            .with_hint("Run `harness trust`."));
    } else if server.url.is_none() {
        return Err(Error::usage(format_args!("{name} is a program, and has no login"))
            .with_hint("Give it a key with `pass_env`."));
    }
    let endpoint = server.expanded().map_err(|variable| Failure::unset(&variable));
    let endpoint = endpoint.and_then(|server| Endpoint::new(&server, &settings.secrets));
    let endpoint = endpoint.map_err(|it| Error::usage(format_args!("{name} {}", it.cause)))?;
    let failed = |error: Error| error.context(format_args!("cannot log in to {name}"));

    let login = PendingLogin::begin(&endpoint, &server.oauth, scopes).await.map_err(failed)?;
    terminal::note(&format!("To log in to {name}, open this address in a browser:"));
    terminal::data(login.page.as_str())?;
    if opens_browser {
        // The address is on the screen, so a machine with no browser needs no error.
        let _ = open::that_detached(login.page.as_str());
    }
    terminal::note(PASTE_ADVICE);
    let redirect = tokio::select! {
        redirect = login.redirect() => redirect?,
        redirect = pasted_redirect(&login) => redirect,
        () = tokio::time::sleep(Duration::from_secs(WAIT_MINUTES * 60)) => {
            let error = Error::failed(format_args!("nothing came back in {WAIT_MINUTES} minutes"));
            return Err(failed(error.with_hint("Run the command again.")));
        }
    };
    let place = login.finish(redirect).await.map_err(failed)?;
    terminal::note(&format!("Logged in to {name}. The tokens are in {place}."));
    Ok(())
}

pub async fn log_out(settings: &Settings, name: &str) -> Result<()> {
    if !forget(settings, &in_force(settings, name)?).await? {
        terminal::note(&format!("There is no login to {name}."));
    }
    Ok(())
}

/// Logs out of a server, and returns whether there was a login.
pub async fn forget(
    settings: &Settings,
    DeclaredServer { name, server, .. }: &DeclaredServer,
) -> Result<bool> {
    let only_url = McpServer {
        url: server.url.clone(),
        expand_variables: server.expand_variables,
        ..McpServer::default()
    };
    let url = only_url
        .expanded()
        .map_err(|variable| {
            Error::usage(format_args!(
                "a login to {name} cannot be found, as its URL needs {variable}"
            ))
            .with_hint("Set that variable, and run the command again.")
        })?
        .url;
    let Some(url) = url.and_then(|url| Url::parse(&url).ok()) else { return Ok(false) };
    let outcome = oauth::log_out(settings.secrets.login_store(&url)).await?;
    match outcome {
        Some(true) => terminal::note(&format!("Logged out of {name}, and its tokens are revoked.")),
        Some(false) => terminal::note(&format!(
            "Logged out of {name}. Its tokens are deleted here, but the service did not revoke them."
        )),
        None => {}
    }
    Ok(outcome.is_some())
}

/// Returns the server that a conversation would use under this name, or else an untrusted one.
fn in_force(settings: &Settings, name: &str) -> Result<DeclaredServer> {
    let found = super::named(settings, name)?.into_iter().max_by_key(|it| it.is_trusted);
    found.ok_or_else(|| Error::usage(format_args!("there is no MCP server {name}")))
}

/// Reads lines until one is the redirect. If stdin ends first, only the browser can finish.
async fn pasted_redirect(login: &PendingLogin) -> Url {
    while let Ok(Some(line)) = questions::typed_line("").await {
        match login.pasted_redirect(&line) {
            Some(redirect) => return redirect,
            None => terminal::note(
                "That is not this login's last page. Its address has /callback? in it.",
            ),
        }
    }
    std::future::pending().await
}
