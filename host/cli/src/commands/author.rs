//! The commands that make packages and publish them.

use harness_base::Result;
use harness_config::Home;
use harness_manager::{Author, Built, PublishOptions};
use serde_json::json;

use super::login;
use crate::arguments::{AuthorCommand, Format};
use crate::{reports, terminal};

pub async fn execute(command: AuthorCommand) -> Result<()> {
    let author = Author::new(Home::locate()?.into(), reports::listener());
    match command {
        AuthorCommand::New { name, lang } => {
            harness_templates::create_package(&name, lang.into())?;
            let folder = harness_base::shell_word(&name.to_string_lossy());
            terminal::note(&format!(
                "Made {folder}, with the tool greet. Next:\n  harness test {folder}\n  \
                 harness install {folder} --link\n  harness call greet '{{\"name\": \"Ada\"}}'"
            ));
        }
        AuthorCommand::Build { dir, format } => {
            report("Built", &author.build(&dir).await?, format)?
        }
        AuthorCommand::Publish { dir, registry, sign, no_pages, format } => {
            let built =
                author.publish(&dir, &registry, &PublishOptions { key: sign, no_pages }).await?;
            report(if built.changed { "Published" } else { "Already published:" }, &built, format)?;
        }
        AuthorCommand::Yank { release, registry, reason, undo, format } => {
            let reason = (!undo).then(|| reason.unwrap_or_default());
            author.yank(&release, &registry, reason.as_deref()).await?;
            if format.json {
                terminal::json(&json!({"release": release, "yanked": !undo}))?;
            } else {
                terminal::note(&format!("{} {release}.", if undo { "Restored" } else { "Yanked" }));
            }
        }
        AuthorCommand::Login { registry, username, format, .. } => {
            login::login(&registry, username.as_deref(), format).await?
        }
        AuthorCommand::Logout { registry, format } => login::logout(&registry, format).await?,
    }
    Ok(())
}

/// Reports a built package. Only the archive's path goes to stdout, so that a script can capture it.
fn report(verb: &str, built: &Built, format: Format) -> Result<()> {
    if format.json {
        return Ok(terminal::json(built)?);
    }
    let Built { name, version, size, sha256, archive, left_out, signer, .. } = built;
    left_out.iter().for_each(|export| terminal::warning(&format!("no tool is made of {export}")));
    terminal::note(&format!("{verb} {name} {version}, {size} bytes, sha256 {sha256}"));
    signer.iter().for_each(|signer| terminal::note(&format!("Signed by {signer}")));
    Ok(terminal::data(&archive.display().to_string())?)
}
