//! `AskUser`.

use harness_sdk::{Result, bail, tool};
use serde_json::json;

use crate::call::{Target, tagged, target};
use crate::text::given;

const ASK_USER: Target = target("harness", "ask_user");
/// How the harness refuses where it has no user, and in a sub-agent or a direct call.
const NOBODY: [&str; 2] = ["There is nobody to ask", "is for a model to call"];

/// Ask the user one short question, if the task depends on something that only they know.
#[tool]
pub fn AskUser(
    question: String,
    /// Why you ask.
    context: Option<String>,
) -> Result<String> {
    tagged("AskUser", || {
        let question = question.trim();
        if question.is_empty() {
            bail!("The question is empty.");
        }
        let question = given(context)
            .map_or_else(|| question.to_owned(), |it| format!("{question}\n\n{}", it.trim()));
        match ASK_USER.text(json!({"question": question})) {
            Ok(answer) => Ok(format!("[AskUser] User answer:\n{answer}")),
            Err(error) if NOBODY.iter().any(|it| error.message().contains(it)) => {
                bail!("Nobody can be asked in this run. Decide, and say what you assumed.")
            }
            Err(error) => Err(error),
        }
    })
}
