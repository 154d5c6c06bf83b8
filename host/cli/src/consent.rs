//! Permission requests on the command line.

use harness_base::{Answer, Decision, PermissionRequest, Permissions, Result};
use harness_config::{Options, Settings};
use harness_display::{WITHDRAWN, answer_label, describe_asker};
use harness_manager::Packages;

use crate::questions;
use crate::terminal::{self, BOLD, DIM};

/// Prints each permission request. `--yes` answers it, or else the user does if there is a terminal.
pub struct Consent {
    pub yes: bool,
}

/// Says that a request was withdrawn, if it is dropped while it still waits for its answer.
struct OpenPrompt {
    is_waiting: bool,
}

#[async_trait::async_trait]
impl Permissions for Consent {
    async fn allows(&self, request: &PermissionRequest) -> bool {
        self.decide(request).await.answer.is_yes()
    }

    async fn decide(&self, request: &PermissionRequest) -> Decision {
        terminal::say(&[(BOLD, &request.question)]);
        if let Some(asker) = describe_asker(request) {
            terminal::say(&[(DIM, &format!("  {asker}"))]);
        }
        for detail in &request.details {
            terminal::note(&format!("  - {}", detail.replace('\n', "\n      ")));
        }
        #[cfg(feature = "agent")]
        request.changes.iter().for_each(show_change);
        if self.yes {
            plain_yes(request).into()
        } else if questions::is_terminal() {
            ask(request).await
        } else {
            Answer::No.into()
        }
    }

    fn can_ask(&self) -> bool {
        self.yes || questions::is_terminal()
    }
}

#[cfg(feature = "agent")]
fn show_change(change: &harness_base::ProposedChange) {
    match harness_history::Patch::proposed(change) {
        Ok(patch) => terminal::note(String::from_utf8_lossy(&patch.text).trim_end()),
        Err(error) => terminal::warning(&format!("{} has no diff: {error}", change.path)),
    }
}

/// Reads `y` or the number of an answer. Anything else is a no, and words are the reason for it.
async fn ask(request: &PermissionRequest) -> Decision {
    let is_yes_or_no = request.answers == [Answer::Once, Answer::No];
    let numbered = if is_yes_or_no { &[] } else { request.answers.as_slice() };
    for (number, answer) in (1..).zip(numbered) {
        terminal::note(&format!("  {number}. {}", answer_label(request, *answer)));
    }
    let mut prompt = OpenPrompt { is_waiting: true };
    let typed = questions::typed_line(if is_yes_or_no { "[y/N] " } else { "A number, or [y/N] " });
    let typed = typed.await.ok().flatten();
    prompt.is_waiting = false;
    match typed.as_deref().and_then(|it| numbered.get(it.parse::<usize>().ok()?.checked_sub(1)?)) {
        Some(answer) => (*answer).into(),
        None if questions::is_yes(typed.clone()) => plain_yes(request).into(),
        None => {
            let reason =
                typed.filter(|it| it.contains(char::is_alphabetic) && it.len() > "no".len());
            reason.map_or(Answer::No.into(), Decision::refusal)
        }
    }
}

/// Returns the shortest yes on offer. A plain yes never saves a grant.
fn plain_yes(request: &PermissionRequest) -> Answer {
    let mut unsaved = [Answer::Once, Answer::Conversation].into_iter();
    unsaved.find(|answer| request.answers.contains(answer)).unwrap_or(Answer::No)
}

impl Drop for OpenPrompt {
    fn drop(&mut self) {
        if self.is_waiting {
            terminal::note(WITHDRAWN);
        }
    }
}

/// Loads the settings. In a terminal it first offers to trust the project; if the user declines, the
/// project's untrusted settings are left out.
pub async fn load_after_asking(options: Options) -> Result<Settings> {
    let settings = Settings::load(options.clone())?;
    if !questions::is_terminal() {
        return Ok(settings);
    }
    match Packages::new(&settings, |_| {}).trust(&Consent { yes: false }).await {
        Ok(trusted) if !trusted.is_empty() => Settings::load(options),
        _ => Ok(settings),
    }
}
