//! `harness gc` and `harness verify`.

use std::time::Duration;

use harness_base::Result;
use harness_config::{Options, Settings};
use harness_manager::{Packages, Verdict};
use indicatif::HumanBytes;

use crate::arguments::Scope;
use crate::exit::Exit;
use crate::{reports, terminal};

pub fn gc(days: u32, dry_run: bool, scope: &Scope) -> Result<Exit> {
    let settings = Settings::load(scope.project.add_to(Options::default()))?;
    let older_than = Duration::from_hours(u64::from(days) * 24);
    let freed = harness_upkeep::collect_garbage(&settings, older_than, dry_run)?;
    if scope.format.json {
        terminal::json(&freed)?;
    } else {
        let row = |label: &str, count: usize, bytes| {
            [
                label.to_owned(),
                format!("{count:>4}"),
                format!("{:>11}", HumanBytes(bytes).to_string()),
            ]
        };
        let total =
            row(if dry_run { "Would free" } else { "Freed" }, freed.items.len(), freed.bytes);
        let kinds = freed.kinds.iter().map(|it| row(it.kind.label(), it.count, it.bytes));
        terminal::table(kinds.chain([total]))?;
        freed.notes.iter().for_each(|note| terminal::note(note));
        freed.failures.iter().for_each(|failure| terminal::error(failure));
    }
    Ok(if freed.failures.is_empty() { Exit::Done } else { Exit::Failed })
}

pub fn verify(name: Option<&str>, scope: &Scope) -> Result<Exit> {
    let settings = Settings::load(scope.project.add_to(Options::default()))?;
    let mut verdicts = Packages::new(&settings, reports::listener()).verify(name)?;
    if name.is_none() {
        verdicts.extend(harness_upkeep::damaged_files(&settings.home)?);
        #[cfg(feature = "agent")]
        verdicts.extend(missing_copies(&settings));
    }
    if scope.format.json {
        terminal::json(&verdicts)?;
    } else if verdicts.is_empty() {
        terminal::note("No package is installed.");
    }
    for Verdict { name, version, sha256, problem, kind, .. } in
        verdicts.iter().filter(|_| !scope.format.json)
    {
        let kind = if *kind == "package" {
            String::new()
        } else {
            format!(" ({})", kind.replace('_', " "))
        };
        let label = format!("{name} {version}").trim_end().to_owned() + &kind;
        match problem {
            Some(problem) => terminal::error(&format!("{label}: {problem}")),
            None => terminal::data(&format!("{label} ok, sha256 {sha256}"))?,
        }
    }
    let is_whole = verdicts.iter().all(|verdict| verdict.problem.is_none());
    Ok(if is_whole { Exit::Done } else { Exit::Failed })
}

/// A log that cannot be read hides which copies it needs, and has a verdict of its own.
#[cfg(feature = "agent")]
fn missing_copies(settings: &Settings) -> impl Iterator<Item = Verdict> {
    let missing = harness_history::Sessions::new(settings).missing_copies().unwrap_or_default();
    missing.into_iter().map(|path| {
        let problem = format!(
            "{}: a session names it, but it is gone\nUndo cannot restore that version of a file. Restore it from a backup, or prune the old sessions.",
            path.display()
        );
        Verdict::of_file("snapshot", &path, None, Some(problem))
    })
}
