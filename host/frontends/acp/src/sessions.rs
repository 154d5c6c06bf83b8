//! The sessions that the editor has open, and those that it could load.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{
    ListSessionsRequest, ListSessionsResponse, McpServer, SessionInfo,
};
use harness_base::{Error, Result, lock};
use harness_config::{Options, Settings};

use crate::session::Session;
use crate::{Editor, servers};

const PAGE: usize = 50;

pub(crate) struct Sessions {
    options: Options,
    open: Mutex<HashMap<String, Arc<Session>>>,
}

impl Sessions {
    pub(crate) fn new(options: Options) -> Self {
        Self { options, open: Mutex::default() }
    }

    pub(crate) async fn open(
        &self,
        editor: Editor,
        folder: PathBuf,
        servers: Vec<McpServer>,
        stored: Option<&str>,
    ) -> Result<Arc<Session>> {
        if !folder.is_absolute() {
            return Err(Error::usage(format_args!("cwd {folder:?} is not absolute"))
                .with_hint("Give the whole path of the project."));
        }
        let mut options = self.options.clone();
        (options.folder, options.mcp_servers) = (Some(folder), servers::as_settings(servers)?);
        options.folder_is_start = true;
        let settings = Settings::load(options)?;
        // An editor reloads a session when its view is reopened, so close any open copy.
        if let Some(id) = stored {
            self.close(id).await;
        }
        let session = Arc::new(Session::open(editor, settings, stored).await?);
        lock(&self.open).insert(session.id.clone(), Arc::clone(&session));
        Ok(session)
    }

    pub(crate) fn find(&self, id: &str) -> Result<Arc<Session>> {
        let unknown = || {
            Error::usage(format_args!("the session {id:?} is not open"))
                .with_hint("Load it, or start a new one.")
        };
        lock(&self.open).get(id).cloned().ok_or_else(unknown)
    }

    /// Lists one page of stored sessions. The cursor is the number of sessions to skip.
    pub(crate) fn list(
        &self,
        ListSessionsRequest { cwd, cursor, .. }: ListSessionsRequest,
    ) -> Result<ListSessionsResponse> {
        let before = cursor
            .map_or(Ok(0), |it| it.parse::<usize>())
            .map_err(|_| Error::usage("that is no cursor of this agent"))?;
        let mut options = self.options.clone();
        let only_here = cwd.is_some();
        options.folder = cwd;
        let stored = harness_history::Sessions::new(&Settings::load(options)?).list()?;
        let mut stored = stored.take_while(|it| it.is_here || !only_here).skip(before);
        let row = |it: harness_history::SessionInfo| {
            SessionInfo::new(it.id, it.folder)
                .title(it.name.unwrap_or(it.title))
                .updated_at(it.updated.to_string())
        };
        let page = ListSessionsResponse::new(stored.by_ref().take(PAGE).map(row).collect());
        Ok(page.next_cursor(stored.next().map(|_| (before + PAGE).to_string())))
    }

    pub(crate) async fn close(&self, id: &str) {
        let session = lock(&self.open).remove(id);
        if let Some(session) = session {
            session.close().await;
        }
    }

    pub(crate) async fn close_all(&self) {
        let all = std::mem::take(&mut *lock(&self.open));
        all.values().for_each(|session| session.cancel());
        for session in all.values() {
            session.close().await;
        }
    }
}
