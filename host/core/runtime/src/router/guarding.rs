//! Tells the egress guard and the audit what each kind of call brings into the conversation.

use std::sync::Arc;

use harness_egress::Provenance;
use harness_fs::Access;
use harness_package_secrets::SecretWatch;
use harness_packaging::Capabilities;
use harness_session::Activity;
use harness_tool::{Part, ToolCall};
use serde_json::Value;

use super::Router;
use crate::approvals::Requester;
use crate::egress::{CallGuard, refuse_secrets};
use crate::{ConfiguredServer, LoadedPackage};

impl Router {
    /// What the egress guard knows of the conversation. Whoever gives the model a message adds to it.
    pub fn provenance(&self) -> &Provenance {
        &self.guard.provenance
    }

    /// Starts to follow a call of a package that has these capabilities.
    pub(super) fn guard_package_call(
        &self,
        call: &ToolCall,
        requester: Requester,
        loaded: &LoadedPackage,
        capabilities: &Capabilities,
    ) -> CallGuard {
        let secrets = SecretWatch::new(Arc::clone(&loaded.secrets));
        let guard =
            CallGuard::new(Arc::clone(&self.guard), requester, call, loaded.own_hosts(), secrets);
        // The host does not see what a guest does with a mounted folder.
        if let Some(access) = capabilities.mount {
            guard.see_private("the project's files");
            let paths = capabilities.paths.as_ref().map(ToString::to_string);
            let paths = paths.as_deref().unwrap_or("the granted folders");
            let mounted = format!("any file of {paths}, which it had mounted");
            guard.record(Activity::Read, &mounted);
            if access == Access::Write {
                guard.record(Activity::Wrote, &mounted);
            }
        }
        // With no web to cache, a data folder holds what the package was told in other conversations.
        if loaded.data.is_some() && loaded.permit.is_none() {
            guard.see_private(&format!("what {} has stored", call.name));
        }
        if loaded.calls_tools() {
            guard.distrust();
        }
        guard
    }

    /// Adds to the audit where an MCP server is, and which secrets it gets.
    pub fn record_use_of(&self, server: &str) {
        let record = |activity, subject: &str| {
            self.session.audit().record(&format!("mcp:{server}"), activity, subject)
        };
        for configured in self.catalog.servers.iter().filter(|it| it.name == server) {
            configured.secret_names.iter().for_each(|it| record(Activity::UsedSecret, it));
            configured.place.iter().for_each(|it| record(Activity::Contacted, &it.to_string()));
        }
    }

    /// Calls the tool `name` of an MCP server. The user chose the server, so it may get any text but a secret.
    pub(super) async fn call_server(
        &self,
        configured: &ConfiguredServer,
        name: &str,
        call: &ToolCall,
        arguments: Value,
        requester: Requester,
    ) -> Result<Vec<Part>, String> {
        let server = configured.running()?;
        refuse_secrets([arguments.to_string().as_bytes()])
            .inspect_err(|refusal| requester.record(Activity::Refused, refusal))?;
        self.record_use_of(&configured.name);
        let guard = CallGuard::new(
            Arc::clone(&self.guard),
            requester,
            call,
            Vec::new(),
            SecretWatch::default(),
        );
        self.provenance().see_private(&format!("the result of {}", call.name));
        let parts = server.call(name, arguments.as_object().cloned().unwrap_or_default()).await;
        let parts = parts.map_err(|error| configured.with_offline_hint(error))?;
        // A local server may return the project's files, in which the model can write any URL.
        if let Some(place) = &configured.place {
            guard.add_links_of(&parts, &[format!("http://{place}/")]);
        }
        Ok(parts)
    }
}
