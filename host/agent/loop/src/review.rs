//! A review turn: a sub-agent with only the read-only tools reads a diff, and its report is the answer.
//!
//! The sub-agent starts afresh, so it is not swayed by the reasoning that led to the changes.

use harness_base::Error;
use harness_models::Reply;
use harness_session::truncate;
use harness_tool::Content;

use crate::sub_agents::MainToolbox;
use crate::template::fill;
use crate::turn::{Stop, Turn};
use crate::worker::Worker;
use crate::{Event, StopCause};

const REVIEW: &str = include_str!("../prompts/review.md");

pub(crate) async fn answer(
    main: &mut Worker,
    turn: &Turn<'_>,
    main_toolbox: &MainToolbox<'_>,
    message: &[Content],
    diff: String,
) -> Result<(), Stop> {
    let failed = |message| Stop::Failed(Error::failed(message));
    let request = message.iter().find_map(Content::as_text).unwrap_or_default();
    // Half of the context stays free for the files that the reviewer reads.
    let (diff, _) = truncate::to_chars(diff, main.aside_limit(turn) / 2, main.recorder.session());
    let task = [fill(REVIEW, &[("request", request)]), diff].map(Content::text);
    let task = task.into_iter().chain(message.iter().skip(1).cloned()).collect();
    let id = main_toolbox.delegate(task, main_toolbox.tools_to_give(true)).map_err(failed)?;
    let report = main_toolbox.reports_of(&id).await.map_err(failed)?.pop();
    let report = report.ok_or_else(|| failed("the reviewer gave no report".to_owned()))?;

    if !report.answer.trim().is_empty() {
        main.work.answer.clone_from(&report.answer);
        main.record(Event::Reply(Reply::new(&report.answer, Vec::new()).by(turn.model.name())))?;
    }
    match report.error() {
        None if main.work.answer.is_empty() => Err(failed("the reviewer's report is empty".into())),
        None => Ok(()),
        Some(_) if turn.stop.is_cancelled() => Err(Stop::Cancelled),
        Some(_) if report.limit == Some(StopCause::Steps) => {
            Err(Stop::Steps(turn.budget.max_steps))
        }
        Some(error) => Err(Stop::Failed(error)),
    }
}
