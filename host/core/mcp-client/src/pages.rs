//! Reads one of a server's lists page by page, and keeps what it got if the paging goes wrong.

use std::collections::HashSet;
use std::time::Duration;

use rmcp::model::{ClientRequest, PaginatedRequestParams, RequestOptionalParam};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

const MAX_PAGES: usize = 1000;
const MAX_ITEMS: usize = 10_000;

#[derive(Debug, Clone, Copy)]
pub(crate) enum List {
    Tools,
    Prompts,
    Resources,
    ResourceTemplates,
}

/// The entries of a list. They are left as JSON, so that one that is malformed spoils no other.
#[derive(Debug, Default)]
pub(crate) struct Pages {
    pub(crate) items: Vec<Value>,
    /// Says that entries may be missing, and why.
    pub(crate) warning: Option<String>,
}

impl List {
    /// Reads every page within `limit`. Fails only if the first page does.
    pub(crate) async fn read(
        self,
        peer: &Peer<RoleClient>,
        limit: Duration,
    ) -> Result<Pages, ServiceError> {
        let deadline = Instant::now() + limit;
        let (field, id_field) = self.fields();
        let mut items = Vec::new();
        let mut ids = HashSet::new();
        let mut cursors = HashSet::new();
        let mut cursor = None;
        let problem = loop {
            let page = timeout_at(deadline, self.page(peer, cursor.clone())).await;
            let mut page = match page.unwrap_or(Err(ServiceError::Timeout { timeout: limit })) {
                Ok(page) => page,
                Err(error) if cursor.is_none() => return Err(error),
                // An empty cursor is valid, but most servers that send one mean "no more".
                Err(_) if cursor.as_deref() == Some("") => break None,
                Err(error) => break Some(format!("a later page failed: {error}")),
            };
            let mut new = page[field].as_array_mut().map(std::mem::take).unwrap_or_default();
            let had_items = !new.is_empty();
            new.retain(|item| !ids.contains(&item[id_field]));
            ids.extend(new.iter().map(|item| item[id_field].clone()));
            let only_repeats = had_items && new.is_empty();
            items.extend(new);
            let next = match page["nextCursor"].take() {
                Value::String(next) => next,
                Value::Number(next) => next.to_string(),
                _ => break None,
            };
            if only_repeats || !cursors.insert(next.clone()) {
                break (!next.is_empty()).then(|| "its pages repeat".to_owned());
            } else if cursors.len() >= MAX_PAGES || items.len() >= MAX_ITEMS {
                break Some("the list is too long".to_owned());
            }
            cursor = Some(next);
        };
        let warning = problem.map(|it| format!("Some of its {field} may be missing, as {it}."));
        Ok(Pages { items, warning })
    }

    /// Returns the field of a page that has the entries, and the field that identifies an entry.
    fn fields(self) -> (&'static str, &'static str) {
        match self {
            Self::Tools => ("tools", "name"),
            Self::Prompts => ("prompts", "name"),
            Self::Resources => ("resources", "uri"),
            Self::ResourceTemplates => ("resourceTemplates", "uriTemplate"),
        }
    }

    async fn page(
        self,
        peer: &Peer<RoleClient>,
        cursor: Option<String>,
    ) -> Result<Value, ServiceError> {
        let params = PaginatedRequestParams::default().with_cursor(cursor);
        let request = match self {
            Self::Tools => {
                ClientRequest::ListToolsRequest(RequestOptionalParam::with_param(params))
            }
            Self::Prompts => {
                ClientRequest::ListPromptsRequest(RequestOptionalParam::with_param(params))
            }
            Self::Resources => {
                ClientRequest::ListResourcesRequest(RequestOptionalParam::with_param(params))
            }
            Self::ResourceTemplates => ClientRequest::ListResourceTemplatesRequest(
                RequestOptionalParam::with_param(params),
            ),
        };
        let page = json!(peer.send_request(request).await?);
        if page.is_object() { Ok(page) } else { Err(ServiceError::UnexpectedResponse) }
    }
}
