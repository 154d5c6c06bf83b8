//! Forwards permission requests to the editor, which asks its user.

use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind as Kind, RequestPermissionOutcome,
    RequestPermissionRequest, SessionUpdate, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields,
    ToolKind,
};
use harness_base::{
    AgentMode, Answer, Decision, PermissionRequest, Permissions, Privilege, fenced, lock,
};
use harness_chat::{PLAN_CHOICES, PLAN_QUESTION};
use harness_display::{answer_label, describe_asker};

use crate::Editor;
use crate::updates::Updates;

#[derive(Clone)]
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
        let mut content = vec![fenced(&lines.join("\n")).into()];
        content.extend(request.changes.iter().map(|it| lock(&self.updates).proposed_diff(it)));
        let options = request.answers.iter().map(|answer| {
            let (id, kind) = option_of(*answer);
            PermissionOption::new(id, answer_label(request, *answer), kind)
        });
        let call = ToolCallUpdate::new(call_id, ToolCallUpdateFields::new().content(content));
        let chosen = self.choose(call, options.collect()).await;
        let is_chosen = |answer: &Answer| Some(option_of(*answer).0) == chosen.as_deref();
        request.answers.iter().copied().find(is_chosen).unwrap_or(Answer::No)
    }

    /// Asks whether to start work on a plan. Returns the mode to do that in, if the user accepts.
    pub(crate) async fn offer_plan(&self) -> Option<AgentMode> {
        let option = |(label, mode): (&str, Option<AgentMode>)| match mode {
            Some(mode) => PermissionOption::new(mode.name(), label, Kind::AllowOnce),
            None => PermissionOption::new(option_of(Answer::No).0, label, Kind::RejectOnce),
        };
        let mut call = self.start_call(PLAN_QUESTION, ToolKind::SwitchMode);
        let shown = ToolCallUpdateFields::new().title(PLAN_QUESTION).kind(ToolKind::SwitchMode);
        let options = PLAN_CHOICES.map(option).into();
        let chosen = self.choose(ToolCallUpdate::new(call.id.clone(), shown), options).await;
        let mode = chosen.as_deref().and_then(AgentMode::named);
        call.end(mode.is_some());
        mode
    }

    /// Returns the id of the option that the user chose, if they chose one.
    async fn choose(
        &self,
        call: ToolCallUpdate,
        options: Vec<PermissionOption>,
    ) -> Option<Arc<str>> {
        let asked = RequestPermissionRequest::new(self.session.clone(), call, options);
        match self.editor.send_request(asked).block_task().await.ok()?.outcome {
            RequestPermissionOutcome::Selected(choice) => Some(choice.option_id.0),
            _ => None,
        }
    }

    fn start_call(&self, title: &str, kind: ToolKind) -> RequestCall<'_> {
        let id = lock(&self.updates).start_pending_call(title, kind);
        RequestCall { updates: &self.updates, id, status: ToolCallStatus::Failed }
    }
}

#[async_trait::async_trait]
impl Permissions for EditorPermissions {
    async fn allows(&self, request: &PermissionRequest) -> bool {
        self.decide(request).await.answer.is_yes()
    }

    async fn decide(&self, request: &PermissionRequest) -> Decision {
        // An editor closes a request when its call ends, and a process may outlive that.
        let is_of_process = |it: &Privilege| matches!(it, Privilege::Net(_) | Privilege::Expose(_));
        let call = request.call.as_ref().filter(|_| !request.privileges.iter().any(is_of_process));
        if let Some(id) = call.and_then(|call| lock(&self.updates).editor_call_id(call)) {
            return self.ask(request, id).await.into();
        }
        let mut call = self.start_call(&request.question, ToolKind::Other);
        let answer = self.ask(request, call.id.clone()).await;
        call.end(answer.is_yes());
        answer.into()
    }
}

impl RequestCall<'_> {
    fn end(&mut self, is_allowed: bool) {
        self.status = if is_allowed { ToolCallStatus::Completed } else { ToolCallStatus::Failed };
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
