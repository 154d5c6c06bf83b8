//! `harness test`, which runs a package's cases.

use harness_authoring::{CaseReport, Status, Suite};
use harness_base::Result;

use crate::arguments::Test;
use crate::exit::Exit;
use crate::terminal::{self, BAD, DIM, GOOD, WARNING};
use crate::{interrupt, reports};

pub async fn execute(Test { dir, update, case, verbose, format }: Test) -> Result<Exit> {
    let suite = Suite::prepare(&dir, case.as_deref(), reports::listener()).await?;
    let cancel = interrupt::on_signal()?;
    let reports = suite.run(update, &cancel, |report| show(report, verbose)).await?;
    let count = |status| reports.iter().filter(|report| report.status == status).count();
    let failed = count(Status::Failed);
    if format.json {
        terminal::json(&reports)?;
    } else {
        let updated =
            if update { format!(", {} updated", count(Status::Updated)) } else { String::new() };
        terminal::data(&format!("{} passed, {failed} failed{updated}.", count(Status::Passed)))?;
    }
    Ok(match failed {
        _ if cancel.is_cancelled() => Exit::Cancelled,
        0 => Exit::Done,
        _ => Exit::Failed,
    })
}

fn show(CaseReport { name, file, line, status, problems, trace }: &CaseReport, verbose: bool) {
    let label = match status {
        Status::Passed => (GOOD, "ok      "),
        Status::Failed => (BAD, "FAILED  "),
        Status::Updated => (WARNING, "updated "),
    };
    let place = format!(" ({}, line {line})", file.display());
    let place = if *status == Status::Passed { "" } else { &place };
    terminal::say(&[label, (Default::default(), name), (DIM, place)]);
    let details = problems.iter().chain((*status == Status::Failed || verbose).then_some(trace));
    details.flat_map(|text| text.lines()).for_each(|line| terminal::note(&format!("    {line}")));
}
