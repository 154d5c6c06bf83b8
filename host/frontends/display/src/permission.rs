//! The words in which every front end shows a permission request.

use harness_base::{Answer, Asker, PermissionRequest};

/// Stands in place of the answer to a request that ended before the user gave one.
pub const WITHDRAWN: &str = "Withdrawn";

/// Names one of the answers to `request`.
pub fn answer_label(request: &PermissionRequest, answer: Answer) -> String {
    let label = match (answer, &request.kind) {
        (Answer::Conversation, Some(kind)) => {
            return format!("Allow for this conversation: {kind}");
        }
        // Such a request may be for something that lasts, such as trust in a project.
        (Answer::Once, _) if request.asker.is_none() && request.privileges.is_empty() => "Allow",
        (Answer::Once, _) => "Allow once",
        (Answer::Conversation, None) => "Allow for this conversation",
        (Answer::Project, _) => "Always allow in this project",
        (Answer::Everywhere, _) => "Always allow everywhere",
        _ => "Deny",
    };
    label.to_owned()
}

/// Says which tool a request comes from, or returns `None` if it comes from none.
pub fn describe_asker(request: &PermissionRequest) -> Option<String> {
    let Asker { package, tool, .. } = request.asker.as_ref()?;
    let agent = request.call.as_ref().and_then(|call| call.agent.as_ref());
    let agent = agent.map(|id| format!(", for sub-agent {id}")).unwrap_or_default();
    Some(format!("Asked by {tool} of the package {package}{agent}"))
}
