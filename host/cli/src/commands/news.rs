//! Prints what newer versions would bring, for `outdated` and `update --dry-run`.

use std::io;

use harness_base::Result;
use harness_manager::{News, Outdated, PackageChange, PlannedChange};

use crate::arguments::Format;
use crate::terminal;

const CHANGELOG_LINES: usize = 40;

pub fn outdated(packages: &[Outdated], format: Format) -> Result<()> {
    if format.json {
        return Ok(terminal::json(&packages)?);
    } else if packages.is_empty() {
        terminal::note("Every package is at its newest version.");
        return Ok(());
    }
    let header = ["PACKAGE", "CURRENT", "WANTED", "LATEST"].map(str::to_owned);
    let row = |it: &Outdated| [&it.name, &it.current, &it.wanted, &it.latest].map(String::clone);
    terminal::table([header].into_iter().chain(packages.iter().map(row)))?;
    for Outdated { name, current, latest, yanked, news, .. } in packages {
        if let Some(reason) = yanked {
            print(&format!("\n{name} {current} was yanked."), reason.lines().map(str::to_owned))?;
        }
        if let lines @ [_, ..] = lines_of(news).as_slice() {
            print(&format!("\n{name} {latest}"), lines.iter().cloned())?;
        }
    }
    Ok(())
}

pub fn planned(changes: &[PlannedChange], format: Format) -> Result<()> {
    if format.json {
        return Ok(terminal::json(&changes)?);
    } else if changes.is_empty() {
        terminal::note("There is nothing to update.");
    }
    for PlannedChange { change: PackageChange { name, previous, version, .. }, news } in changes {
        let heading = match (previous, version) {
            (Some(old), Some(new)) if old == new => format!("Would replace {name} {new}."),
            (Some(old), Some(new)) => format!("Would move {name} from {old} to {new}."),
            (None, Some(new)) => format!("Would add {name} {new}."),
            (_, None) => format!("Would remove {name}."),
        };
        print(&heading, lines_of(news))?;
    }
    Ok(())
}

fn lines_of(News { new_capabilities, changelog, refusal }: &News) -> Vec<String> {
    let mut lines: Vec<_> =
        new_capabilities.in_words().iter().map(|it| format!("NEW {it}")).collect();
    lines.extend(refusal.iter().map(|it| format!("REFUSED {}", it.replace('\n', ". "))));
    // The bar sets the publisher's words apart from ours.
    let changelog: Vec<_> = changelog.iter().flat_map(|it| it.lines()).collect();
    lines.extend(changelog.iter().take(CHANGELOG_LINES).map(|line| format!("| {line}")));
    if let Some(more) = changelog.len().checked_sub(CHANGELOG_LINES).filter(|more| *more > 0) {
        lines.push(format!("{} more, which --json has", terminal::pluralize(more, "line")));
    }
    lines
}

fn print(heading: &str, details: impl IntoIterator<Item = String>) -> io::Result<()> {
    terminal::data(heading)?;
    let indented = |line: String| format!("  {}", terminal::escape_controls(line.trim_end()));
    details.into_iter().try_for_each(|line| terminal::data(&indented(line)))
}
