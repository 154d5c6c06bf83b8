//! `harness sessions`.

use std::time::Duration;

use harness_base::{Error, Result};
use harness_config::{Options, Settings};
use harness_display as display;
use harness_history::{SessionInfo, Sessions};
use harness_loop::Status;

use super::{audit, chat, replay};
use crate::arguments::{Chat, Export, ExportFormat, Project, Prune, Scope, SessionCommand};
use crate::terminal::{self, pluralize};

const LISTED: usize = 20;
const DAY: Duration = Duration::from_secs(86_400);

pub async fn execute(command: SessionCommand) -> Result<Status> {
    match command {
        SessionCommand::List { all, scope } => list(all, scope),
        SessionCommand::Search { words, scope } => search(&words.join(" "), scope),
        SessionCommand::Rename { id, name, scope } => rename(&id, &name, scope),
        SessionCommand::Fork { id, turn, name, scope } => {
            fork(id.as_deref(), turn, &name.unwrap_or_default(), scope)
        }
        SessionCommand::Show { id, scope } => show(id.as_deref(), scope),
        SessionCommand::Audit { id, scope } => show_audit(id.as_deref(), scope),
        SessionCommand::Export(flags) => export(flags),
        SessionCommand::Recover { id, output, scope } => {
            super::undo::recover(id.as_deref(), &output, scope)
        }
        SessionCommand::Prune(flags) => prune(flags),
        SessionCommand::Resume { id, agent } => {
            return chat::in_terminal(Chat { latest: false, resume: Some(id), agent: *agent })
                .await;
        }
        SessionCommand::Replay { id, live, place, format } => {
            return replay::replay(id.as_deref(), live, *place, format).await;
        }
    }
    .map(|()| Status::Done)
}

fn open(project: Project) -> Result<Sessions> {
    Ok(Sessions::new(&Settings::load(project.add_to(Options::default()))?))
}

fn list(all: bool, Scope { project, format }: Scope) -> Result<()> {
    let mut sessions = open(project)?.list()?;
    let shown: Vec<_> =
        sessions.by_ref().take(if all || format.json { usize::MAX } else { LISTED }).collect();
    if format.json {
        return Ok(terminal::json(&shown)?);
    }
    terminal::table(shown.iter().map(row))?;
    if shown.is_empty() {
        terminal::note("There are no conversations yet.");
    } else if sessions.next().is_some() {
        terminal::note("There are more; --all lists them.");
    }
    Ok(())
}

fn search(query: &str, Scope { project, format }: Scope) -> Result<()> {
    let found: Vec<_> = open(project)?.search(query)?.collect();
    if format.json {
        return Ok(terminal::json(&found)?);
    } else if found.is_empty() {
        terminal::note("No conversation has all of those words.");
    }
    Ok(terminal::table(found.iter().map(row))?)
}

fn rename(id: &str, name: &str, Scope { project, format }: Scope) -> Result<()> {
    let session = open(project)?.rename(id, name)?;
    Ok(if format.json { terminal::json(&session) } else { terminal::table([row(&session)]) }?)
}

fn fork(id: Option<&str>, turn: Option<u32>, name: &str, scope: Scope) -> Result<()> {
    let sessions = open(scope.project)?;
    let id = id.map_or_else(|| sessions.find(None).map(|it| it.id), |id| Ok(id.to_owned()))?;
    let fork = sessions.fork_named(&id, turn, name)?;
    if scope.format.json {
        return Ok(terminal::json(&fork)?);
    }
    terminal::data(&fork.id)?;
    let turns = pluralize(fork.turns, "turn");
    terminal::note(&format!("The fork has {turns}. To go on: harness --resume {}", fork.id));
    Ok(())
}

fn row(session: &SessionInfo) -> [String; 5] {
    let status = match session.status {
        _ if session.problem.is_some() => "damaged",
        None => "unfinished",
        Some(Status::Done) => "done",
        Some(Status::Failed) => "failed",
        Some(Status::Limit) => "limit",
        Some(Status::Cancelled) => "cancelled",
    };
    let place = if session.is_here { String::new() } else { format!(" (in {:?})", session.folder) };
    let name = session.name.as_ref().map(|it| format!("[{it}] ")).unwrap_or_default();
    let text = session.excerpt.as_ref().filter(|it| Some(*it) != session.name.as_ref());
    let text = text.unwrap_or(&session.title);
    let fork = if session.forked_from.is_some() { " (a fork)" } else { "" };
    [
        session.id.clone(),
        display::age(session.updated),
        pluralize(session.turns, "turn"),
        status.to_owned(),
        format!("{name}{}{fork}{place}", terminal::excerpt(text, 50)),
    ]
}

fn show(id: Option<&str>, Scope { project, format }: Scope) -> Result<()> {
    let sessions = open(project)?;
    let id = sessions.find(id)?.id;
    if format.json {
        return sessions.records(&id)?.try_for_each(|record| Ok(terminal::json(&record?)?));
    }
    Ok(terminal::data(&sessions.markdown(&id)?)?)
}

fn show_audit(id: Option<&str>, Scope { project, format }: Scope) -> Result<()> {
    let sessions = open(project)?;
    let audit = sessions.audit(&sessions.find(id)?.id)?;
    Ok(if format.json { terminal::json(&audit) } else { terminal::data(&audit::describe(&audit)) }?)
}

fn export(Export { id, format, output, project }: Export) -> Result<()> {
    let sessions = open(project)?;
    let id = sessions.find(id.as_deref())?.id;
    let bytes = match format {
        ExportFormat::Trace => {
            let folder = output.ok_or_else(|| {
                Error::usage("traces need a folder").with_hint("Name one with --output.")
            })?;
            let paths = sessions.write_traces(&id, 1, &folder)?;
            return paths.iter().try_for_each(|path| Ok(terminal::data(&path.to_string_lossy())?));
        }
        ExportFormat::Markdown => sessions.markdown(&id)?.into_bytes(),
        ExportFormat::Atif => format!("{:#}\n", sessions.atif(&id)?).into_bytes(),
        ExportFormat::Patch => {
            let patch = sessions.patch(&id)?;
            if !patch.notes.is_empty() {
                terminal::warning(&format!(
                    "the patch is not just what the session did:\n{}",
                    patch.notes.join("\n")
                ));
            } else if patch.text.is_empty() {
                terminal::note("The session has no changes, so the patch is empty.");
            }
            patch.text
        }
    };
    match output {
        Some(path) => harness_fs::write_private(&path, bytes).map_err(|error| {
            Error::failed(format_args!("{} cannot be written: {}", path.display(), error.kind()))
                .with_hint("Give --output a file in a folder that exists.")
                .with_source(error)
        }),
        None => Ok(terminal::bytes(&bytes)?),
    }
}

fn prune(Prune { ids, older_than, dry_run, scope }: Prune) -> Result<()> {
    let sessions = open(scope.project)?;
    let ids = if ids.is_empty() { sessions.older_than(DAY * older_than)? } else { ids };
    let pruned = sessions.prune(&ids, dry_run)?;
    if scope.format.json {
        return Ok(terminal::json(&pruned)?);
    }
    pruned.removed.iter().try_for_each(|id| terminal::data(id))?;
    pruned.notes.iter().for_each(|note| terminal::note(note));
    let (count, size) =
        (pluralize(pruned.removed.len() as u64, "session"), indicatif::HumanBytes(pruned.bytes));
    terminal::note(&format!(
        "{} {count}, {size}.",
        if dry_run { "Would remove" } else { "Removed" }
    ));
    Ok(())
}
