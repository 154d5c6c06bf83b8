//! Serves the agent to editors over version 1 of the Agent Client Protocol (ACP), on stdio.
//!
//! Tools access files directly, in their sandbox, and never through the editor. Internal to
//! `harness`: this API may change in any release.

mod model;
mod modes;
mod permissions;
mod prompt;
mod servers;
mod session;
mod sessions;
mod stdio;
mod updates;

use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CancelNotification, CloseSessionRequest, CloseSessionResponse,
    Implementation, InitializeRequest, InitializeResponse, ListSessionsRequest, LoadSessionRequest,
    LoadSessionResponse, McpCapabilities, NewSessionRequest, NewSessionResponse,
    PromptCapabilities, PromptRequest, PromptResponse, SessionCapabilities,
    SessionCloseCapabilities, SessionListCapabilities, SetSessionModeRequest,
    SetSessionModeResponse,
};
use agent_client_protocol::{
    Agent, Client, ErrorCode, on_receive_notification, on_receive_request,
};
use harness_base::{Error, ErrorKind, Result};
use harness_config::Options;
use tokio_util::sync::CancellationToken;

use self::sessions::Sessions;

type Editor = agent_client_protocol::v1::ConnectionTo<Client>;

/// Serves one editor until stdin ends or `stop` is cancelled. Handlers spawn their slow work, so
/// that a cancel notification can still be read meanwhile.
pub async fn serve(options: Options, stop: CancellationToken) -> Result<()> {
    let sessions = &Arc::new(Sessions::new(options));
    let serving = Agent
        .v1()
        .name("harness")
        .on_receive_request(
            async |_: InitializeRequest, responder, _| responder.respond(initialize_response()),
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: NewSessionRequest, responder, editor: Editor| {
                let sessions = Arc::clone(sessions);
                editor.clone().spawn(async move {
                    match sessions.open(editor, request.cwd, request.mcp_servers, None).await {
                        Ok(session) => responder
                            .respond(
                                NewSessionResponse::new(session.id.clone()).modes(session.modes()),
                            )
                            .map(|()| session.announce()),
                        Err(error) => responder.respond_with_error(rpc_error(error)),
                    }
                })
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: LoadSessionRequest, responder, editor: Editor| {
                let sessions = Arc::clone(sessions);
                editor.clone().spawn(async move {
                    match sessions
                        .open(editor, request.cwd, request.mcp_servers, Some(&request.session_id.0))
                        .await
                    {
                        Ok(session) => responder
                            .respond(LoadSessionResponse::new().modes(session.modes()))
                            .map(|()| session.announce()),
                        Err(error) => responder.respond_with_error(rpc_error(error)),
                    }
                })
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: PromptRequest, responder, editor: Editor| match sessions
                .find(&request.session_id.0)
            {
                Ok(session) => {
                    // Take the token before the next message is read, so that an immediate cancel
                    // applies to this prompt.
                    let cancel = session.cancel_token();
                    editor.spawn(async move {
                        let outcome = session.prompt(request.prompt, &cancel).await;
                        responder.respond_with_result(
                            outcome.map(PromptResponse::new).map_err(rpc_error),
                        )
                    })
                }
                Err(error) => responder.respond_with_error(rpc_error(error)),
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: SetSessionModeRequest, responder, _| {
                let session = sessions.find(&request.session_id.0);
                let set = session.and_then(|session| session.choose_mode(&request.mode_id.0));
                responder.respond_with_result(
                    set.map(|()| SetSessionModeResponse::new()).map_err(rpc_error),
                )
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: ListSessionsRequest, responder, _| {
                responder.respond_with_result(sessions.list(request).map_err(rpc_error))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: CloseSessionRequest, responder, editor: Editor| {
                let sessions = Arc::clone(sessions);
                editor.spawn(async move {
                    sessions.close(&request.session_id.0).await;
                    responder.respond(CloseSessionResponse::new())
                })
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |notice: CancelNotification, _| {
                sessions.find(&notice.session_id.0).iter().for_each(|session| session.cancel());
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_with(stdio::lines(), async |editor: Editor| {
            stop.run_until_cancelled(editor.incoming_closed()).await;
            sessions.close_all().await;
            Ok(())
        });
    serving.await.map_err(Error::from_source)
}

fn initialize_response() -> InitializeResponse {
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true))
        .session_capabilities(
            SessionCapabilities::new()
                .list(SessionListCapabilities::new())
                .close(SessionCloseCapabilities::new()),
        );
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .agent_info(Implementation::new("harness", env!("CARGO_PKG_VERSION")))
}

fn rpc_error(error: Error) -> agent_client_protocol::Error {
    let code = if error.kind() == ErrorKind::Usage {
        ErrorCode::INVALID_PARAMS
    } else {
        ErrorCode::INTERNAL_ERROR
    };
    agent_client_protocol::Error::new(code, error.to_string())
}
