//! `harness secret`.

use std::io::IsTerminal;

use harness_base::{Error, Result};
use harness_config::{Options, Settings};
use harness_package_secrets::{ListedSecret, SecretStore};

use crate::arguments::{Project, SecretCommand};
use crate::{questions, terminal};

pub async fn execute(command: SecretCommand) -> Result<()> {
    match command {
        SecretCommand::Set { name, value, .. } if value.is_some() || name.contains('=') => {
            return Err(Error::usage(
                "a secret's value is not taken from the command line, where others can read it",
            )
            .with_hint(
                "Give only its name. Then type the value at the prompt, or send it on stdin.",
            ));
        }
        SecretCommand::Set { name, host, force, project, .. } => {
            let store = open(&project).await?;
            let target = store.target(&name, host.as_deref(), force)?;
            // With stderr redirected there can be no hidden prompt, so that counts as no value.
            let value = match std::io::stdin().is_terminal() {
                true if questions::is_terminal() => questions::ask_secret(&target.label)?,
                true => None,
                false => Some(super::read_stdin()?),
            };
            let (report, warning) = store.set(&target, &value.unwrap_or_default())?;
            terminal::note(&report);
            warning.inspect(|warning| terminal::warning(warning));
        }
        SecretCommand::List(scope) => match open(&scope.project).await?.list()? {
            rows if scope.format.json => terminal::json(&rows)?,
            rows if rows.is_empty() => terminal::note("No package in use has a secret."),
            rows => terminal::table(rows.into_iter().map(ListedSecret::cells))?,
        },
        SecretCommand::Remove { name, host, project } => {
            let removed = open(&project).await?.remove(&name, host.as_deref())?;
            terminal::note(&format!("Removed {}.", removed.join(", ")));
        }
    }
    Ok(())
}

async fn open(project: &Project) -> Result<SecretStore> {
    SecretStore::open(Settings::load(project.add_to(Options::default()))?, terminal::warning).await
}
