//! Forwards permission requests to the editor, which asks its user.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind as Kind, RequestPermissionOutcome,
    RequestPermissionRequest, ToolCallUpdate, ToolCallUpdateFields,
};
use harness_base::{PermissionRequest, Permissions, fenced, lock};

use crate::Editor;
use crate::updates::Updates;

const ONCE: &str = "allow_once";
const ALWAYS: &str = "allow_always";

pub(crate) struct EditorPermissions {
    editor: Editor,
    session: String,
    updates: Arc<Mutex<Updates>>,
    /// The kinds of request that the user allowed for the rest of this conversation.
    allowed: Mutex<HashSet<String>>,
}

impl EditorPermissions {
    pub(crate) fn new(editor: Editor, session: String, updates: Arc<Mutex<Updates>>) -> Self {
        Self { editor, session, updates, allowed: Mutex::default() }
    }
}

#[async_trait::async_trait]
impl Permissions for EditorPermissions {
    async fn allows(
        &self,
        PermissionRequest { question, details, kind, call, .. }: &PermissionRequest,
    ) -> bool {
        if kind.as_ref().is_some_and(|kind| lock(&self.allowed).contains(kind)) {
            return true;
        }
        let allow_always = kind.as_ref().map(|kind| {
            PermissionOption::new(
                ALWAYS,
                format!("Allow for this conversation: {kind}"),
                Kind::AllowAlways,
            )
        });
        let options = [
            Some(PermissionOption::new(ONCE, "Allow once", Kind::AllowOnce)),
            allow_always,
            Some(PermissionOption::new("reject_once", "Deny", Kind::RejectOnce)),
        ];
        let shown = format!("{question}\n\n{}", fenced(&details.join("\n")));
        let call = lock(&self.updates).editor_call_id(call.as_ref());
        let call =
            ToolCallUpdate::new(call, ToolCallUpdateFields::new().content(vec![shown.into()]));
        let request = RequestPermissionRequest::new(
            self.session.clone(),
            call,
            options.into_iter().flatten().collect(),
        );
        let Ok(RequestPermissionOutcome::Selected(choice)) =
            self.editor.send_request(request).block_task().await.map(|it| it.outcome)
        else {
            return false;
        };
        if &*choice.option_id.0 == ALWAYS {
            lock(&self.allowed).extend(kind.clone());
        }
        [ONCE, ALWAYS].contains(&&*choice.option_id.0)
    }
}
