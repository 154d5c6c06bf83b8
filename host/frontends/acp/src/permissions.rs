//! Forwards permission requests to the editor, which asks its user.

use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind as Kind, RequestPermissionOutcome,
    RequestPermissionRequest, SessionUpdate, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields,
};
use harness_base::{Answer, PermissionRequest, Permissions, Privilege, fenced, lock};
use harness_display::{answer_label, describe_asker};

use crate::Editor;
use crate::updates::Updates;

pub(crate) struct EditorPermissions {
    editor: Editor,
    session: String,
    updates: Arc<Mutex<Updates>>,
}

/// A tool call that exists only to show a request, as the protocol has no request without one. It
/// ends when dropped, which also covers a request that is withdrawn.
struct RequestCall<'a> {
    updates: &'a Mutex<Updates>,
    id: String,
    status: ToolCallStatus,
}

impl EditorPermissions {
    pub(crate) fn new(editor: Editor, session: String, updates: Arc<Mutex<Updates>>) -> Self {
        Self { editor, session, updates }
    }

    async fn ask(&self, request: &PermissionRequest, call_id: String) -> Answer {
        // The question may quote a command or a path, which must not be read as Markdown.
        let lines = [request.question.clone()].into_iter().chain(describe_asker(request));
        let lines: Vec<_> = lines.chain(request.details.iter().cloned()).collect();
        let shown = ToolCallUpdateFields::new().content(vec![fenced(&lines.join("\n")).into()]);
        let options = request.answers.iter().map(|answer| {
            let (id, kind) = option_of(*answer);
            PermissionOption::new(id, answer_label(request, *answer), kind)
        });
        let call = ToolCallUpdate::new(call_id, shown);
        let asked = RequestPermissionRequest::new(self.session.clone(), call, options.collect());
        let Ok(RequestPermissionOutcome::Selected(choice)) =
            self.editor.send_request(asked).block_task().await.map(|it| it.outcome)
        else {
            return Answer::No;
        };
        let is_chosen = |answer: &Answer| option_of(*answer).0 == &*choice.option_id.0;
        request.answers.iter().copied().find(is_chosen).unwrap_or(Answer::No)
    }
}

#[async_trait::async_trait]
impl Permissions for EditorPermissions {
    async fn allows(&self, request: &PermissionRequest) -> bool {
        self.decide(request).await.is_yes()
    }

    async fn decide(&self, request: &PermissionRequest) -> Answer {
        // An editor closes a request when its call ends, and a process may outlive that.
        let is_of_process = |it: &Privilege| matches!(it, Privilege::Net(_) | Privilege::Expose(_));
        let call = request.call.as_ref().filter(|_| !request.privileges.iter().any(is_of_process));
        if let Some(id) = call.and_then(|call| lock(&self.updates).editor_call_id(call)) {
            return self.ask(request, id).await;
        }
        let id = lock(&self.updates).start_pending_call(&request.question);
        let mut call = RequestCall { updates: &self.updates, id, status: ToolCallStatus::Failed };
        let answer = self.ask(request, call.id.clone()).await;
        if answer.is_yes() {
            call.status = ToolCallStatus::Completed;
        }
        answer
    }
}

impl Drop for RequestCall<'_> {
    fn drop(&mut self) {
        let ended = ToolCallUpdateFields::new().status(self.status);
        let update = ToolCallUpdate::new(self.id.clone(), ended);
        lock(self.updates).send(SessionUpdate::ToolCallUpdate(update));
    }
}

/// Returns the id and the kind of an answer's option.
fn option_of(answer: Answer) -> (&'static str, Kind) {
    match answer {
        Answer::Once => ("allow_once", Kind::AllowOnce),
        Answer::Conversation => ("allow_always", Kind::AllowAlways),
        Answer::Project => ("allow_in_project", Kind::AllowAlways),
        Answer::Everywhere => ("allow_everywhere", Kind::AllowAlways),
        _ => ("reject_once", Kind::RejectOnce),
    }
}
