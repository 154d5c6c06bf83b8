//! Finds the changes that a review is about.

use harness_base::{Error, Result, blocking};
use harness_history::Sessions;
use harness_runtime::Router;
use tokio_util::sync::CancellationToken;

const UNCOMMITTED: &str = include_str!("../scripts/uncommitted.sh");

/// A diff, and the words in which the user's message names it.
pub(crate) struct Reviewed {
    pub(crate) name: &'static str,
    pub(crate) diff: String,
}

/// Returns what the conversation has changed or, if that is nothing, what git has not committed.
/// Fails if there is neither.
pub(crate) async fn changes(router: &Router, cancel: &CancellationToken) -> Result<Reviewed> {
    let sessions = Sessions::new(router.settings());
    let id = router.session().id().to_owned();
    let patch = blocking(move || sessions.patch(&id)).await?;
    if !patch.text.is_empty() {
        let diff = [String::from_utf8_lossy(&patch.text).into_owned(), patch.notes.join("\n")];
        return Ok(Reviewed { name: "this conversation's changes", diff: diff.concat() });
    }
    // The repository may be hostile, and `git diff` runs its filters. So git runs in the jail.
    let listed = router.run_query(UNCOMMITTED, cancel).await?;
    let why = match listed.exit_code {
        Some(0) if !listed.output.trim().is_empty() => {
            return Ok(Reviewed { name: "the uncommitted changes", diff: listed.output });
        }
        _ if cancel.is_cancelled() => return Err(Error::failed("cancelled before it began")),
        Some(0) => "git has nothing uncommitted",
        _ => "git shows no repository here",
    };
    Err(Error::failed(format_args!(
        "there is nothing to review, as this conversation has changed no file and {why}"
    ))
    .with_hint("To review something else, such as a commit, ask for that in a message."))
}
