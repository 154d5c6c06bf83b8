//! `harness sessions replay`.

use harness_base::Result;
use harness_config::Settings;
use harness_history::{Difference, Sessions};
use harness_loop::Status;

use crate::arguments::{self, Format, Place, ToolChoice};
use crate::interrupt;
use crate::terminal::{self, excerpt, pluralize};

const LINES_SHOWN: usize = 5;
const LINE_CHARS: usize = 200;

pub async fn replay(id: Option<&str>, live: bool, place: Place, format: Format) -> Result<Status> {
    let sessions =
        Sessions::new(&Settings::load(arguments::options(place, ToolChoice::default()))?);
    let cancel = interrupt::on_signal()?;
    let replay = match sessions.replay(&sessions.find(id)?.id, live, &cancel).await {
        Err(_) if cancel.is_cancelled() => return Ok(Status::Cancelled),
        replay => replay?,
    };
    if format.json {
        terminal::json(&replay)?;
    } else {
        replay.notes.iter().for_each(|note| terminal::note(note));
        terminal::note(&format!(
            "Ran {} again, and took {} from the record.",
            pluralize(replay.calls_run, "call"),
            replay.calls_recorded
        ));
        terminal::data(
            &replay.difference.as_ref().map_or("No result differs.".to_owned(), describe),
        )?;
    }
    Ok(if replay.difference.is_some() { Status::Failed } else { Status::Done })
}

fn describe(
    Difference { turn, step, agent, tool, arguments, recorded, replayed, .. }: &Difference,
) -> String {
    let lines = |text| str::split_inclusive(text, '\n');
    let same = lines(recorded).zip(lines(replayed)).take_while(|(a, b)| a == b).count();
    let from_there = |text| {
        let shown = lines(text).skip(same).take(LINES_SHOWN);
        let shown: String = shown
            .map(|line| {
                format!(
                    "\n  {}",
                    line.trim_end_matches('\n').chars().take(LINE_CHARS).collect::<String>()
                )
            })
            .collect();
        if shown.is_empty() { "\n  (nothing)".to_owned() } else { shown }
    };
    let by = agent.as_ref().map(|id| format!(" of sub-agent {id}")).unwrap_or_default();
    format!(
        "The first result that differs is in turn {turn}, step {step}{by}: {tool} {}\nRecorded, from line {}:{}\nReplayed:{}",
        excerpt(&serde_json::json!(arguments).to_string(), LINE_CHARS),
        same + 1,
        from_there(recorded),
        from_there(replayed)
    )
}
