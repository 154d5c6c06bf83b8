//! The commands that make packages.

use harness_base::Result;
use harness_config::Home;
use harness_manager::{Author, Built};
use serde_json::json;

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
        AuthorCommand::Publish { dir, registry, format } => {
            let built = author.publish(&dir, &registry).await?;
            report(if built.changed { "Published" } else { "Already published:" }, &built, format)?;
        }
        AuthorCommand::Yank { release, registry, undo, format } => {
            author.set_yanked(&release, &registry, !undo)?;
            if format.json {
                terminal::json(&json!({"release": release, "yanked": !undo}))?;
            } else {
                terminal::note(&format!("{} {release}.", if undo { "Restored" } else { "Yanked" }));
            }
        }
    }
    Ok(())
}

/// Reports a built package. Only the archive's path goes to stdout, so that a script can capture it.
fn report(verb: &str, built: &Built, format: Format) -> Result<()> {
    if format.json {
        return Ok(terminal::json(built)?);
    }
    let Built { name, version, size, sha256, archive, left_out, .. } = built;
    left_out.iter().for_each(|export| terminal::warning(&format!("no tool is made of {export}")));
    terminal::note(&format!("{verb} {name} {version}, {size} bytes, sha256 {sha256}"));
    Ok(terminal::data(&archive.display().to_string())?)
}
