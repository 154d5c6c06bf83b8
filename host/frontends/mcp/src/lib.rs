//! Serves the packages' tools over MCP on stdio. They run in their usual sandbox.
//!
//! Internal to `harness`: this API may change in any release.

mod stdio;
#[cfg(feature = "agent")]
mod task;

use std::sync::Arc;

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_runtime::{Catalog, Tool, ToolSession, UserMessage};
use harness_tool::Content;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::{OnceCell, RwLock};
use tokio_util::sync::CancellationToken;

/// Logs one line for the user.
pub type Log = fn(&str);

/// Opens the session in which the calls run. The [`OnMessage`] callback receives messages for the
/// user.
pub type OpenSession = fn(&Settings, Arc<Catalog>, Option<&str>, OnMessage) -> Result<ToolSession>;
pub type OnMessage = Box<dyn Fn(UserMessage<'_>) + Send + Sync>;

struct Server {
    settings: Settings,
    catalog: Arc<Catalog>,
    listed: Vec<rmcp::model::Tool>,
    /// The session that all calls share, so that a process can outlive the call that started it.
    /// The first call opens it.
    session: RwLock<OnceCell<ToolSession>>,
    open_session: OpenSession,
    stop: CancellationToken,
    log: Log,
}

/// Serves the offered tools of `catalog` until stdin ends or `stop` is cancelled.
pub async fn serve(
    settings: Settings,
    catalog: Catalog,
    open_session: OpenSession,
    stop: CancellationToken,
    log: Log,
) -> Result<()> {
    let catalog = Arc::new(catalog);
    catalog.notices().iter().for_each(|notice| log(notice));
    let offered = catalog.tools().iter().filter(|it| it.offered && !it.is_about_conversation());
    let listed: Vec<_> = offered.map(to_mcp_tool).collect();
    #[cfg(feature = "agent")]
    let listed = task::add_to(listed, &settings, log)?;
    let server = Arc::new(Server {
        settings,
        catalog,
        listed,
        session: RwLock::default(),
        open_session,
        stop: stop.clone(),
        log,
    });

    let serving = async {
        // It is not an error if the client disconnects before its first request.
        if let Ok(service) = Arc::clone(&server).serve(stdio::Stdio::new(stop.clone())).await {
            service.waiting().await.map_err(Error::from_source)?;
        }
        Ok(())
    };
    let outcome = stop.run_until_cancelled(serving).await.unwrap_or(Ok(()));
    stop.cancel();
    server
        .session
        .write()
        .await
        .take()
        .into_iter()
        .flat_map(ToolSession::close)
        .for_each(|warning| log(&warning));
    outcome
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("harness", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.listed.clone()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = &*request.name;
        let arguments = request.arguments.unwrap_or_default();
        if self.listed.iter().all(|it| it.name != name) {
            let names: Vec<_> = self.listed.iter().map(|it| &*it.name).collect();
            return Err(ErrorData::invalid_params(
                format!(
                    "There is no tool named {name:.100?}. The tools are: {}.",
                    names.join(", ")
                ),
                None,
            ));
        }
        // Every call holds the read lock, so that shutdown waits for all of them.
        let session = self.session.read().await;
        let cancel = self.stop.child_token();
        let calling = async {
            #[cfg(feature = "agent")]
            if self.catalog.tools().iter().all(|it| !it.offered || it.name != name) {
                return task::run(&self.settings, arguments, &context, &cancel).await;
            }
            let session = session.get_or_try_init(async || self.open()).await?;
            let result = session.call_as_model(name, arguments, &cancel).await?.result;
            let content = result.content.into_iter().map(to_content_block).collect();
            Ok(if result.is_error {
                CallToolResult::error(content)
            } else {
                CallToolResult::success(content)
            })
        };
        let forward_cancel = async {
            context.ct.cancelled().await;
            cancel.cancel();
            std::future::pending().await
        };
        let outcome: Result<_> =
            tokio::select! { outcome = calling => outcome, never = forward_cancel => never };
        Ok(CallToolResponse::Complete(outcome.unwrap_or_else(|error| {
            CallToolResult::error(vec![ContentBlock::text(error.to_string())])
        })))
    }
}

impl Server {
    fn open(&self) -> Result<ToolSession> {
        let log = self.log;
        let already_logged = self.catalog.notices().to_vec();
        let on_message = Box::new(move |message: UserMessage<'_>| match message {
            UserMessage::Notice(text) if already_logged.iter().all(|it| it != text) => log(text),
            _ => {}
        });
        (self.open_session)(&self.settings, Arc::clone(&self.catalog), None, on_message)
    }
}

fn to_mcp_tool(tool: &Tool) -> rmcp::model::Tool {
    let mut schema = tool.parameters.as_object().cloned().unwrap_or_default();
    schema.entry("type").or_insert_with(|| "object".into());
    rmcp::model::Tool::new(tool.name.clone(), tool.description.clone(), schema)
        .with_annotations(ToolAnnotations::new().read_only(tool.read_only))
}

fn to_content_block(content: Content) -> ContentBlock {
    match content {
        Content::Text { text } => ContentBlock::text(text),
        Content::Image { media_type, data } => ContentBlock::image(data, media_type),
        _ => ContentBlock::text(""),
    }
}
