//! Implements `tools`: forwards a guest's requests to the code that runs its call. That code
//! decides which tools are available, and logs each call.

use tokio::sync::oneshot;
use wasmtime::Result;

use super::Instance;
use crate::bindings::{DeclaredTool, Part, tools};
use crate::call::ToolRequest;
use crate::limits::{CALLS, Limit};
use crate::trace::Need;

const NOT_GRANTED: &str = "The `tools` capability was not granted to this package. If it declares it, the user can install it again.";
const CALL_ENDED: &str = "The call has ended.";

type Reply<T> = Result<Result<T, String>>;

impl Instance {
    fn request<T>(
        &self,
        request: impl FnOnce(oneshot::Sender<T>) -> ToolRequest,
    ) -> Result<oneshot::Receiver<T>, String> {
        let (reply, replied) = oneshot::channel();
        self.call
            .tools
            .as_ref()
            .ok_or(NOT_GRANTED)?
            .send(request(reply))
            .map_err(|_| CALL_ENDED)?;
        Ok(replied)
    }

    async fn other_tools(&mut self) -> Result<Vec<tools::Tool>, String> {
        let listed = self.request(ToolRequest::List)?.await.map_err(|_| CALL_ENDED)?;
        let tool = |DeclaredTool { name, description, parameters, hints }| tools::Tool {
            name,
            description,
            parameters,
            hints,
        };
        Ok(listed.into_iter().map(tool).collect())
    }

    async fn call_other(&mut self, name: String, json: &str) -> Result<Vec<tools::Part>, String> {
        let arguments = serde_json::from_str(json)
            .map_err(|error| format!("The arguments for {name} are not a JSON object: {error}."))?;
        let replied = self.request(|reply| ToolRequest::Call { name, arguments, reply })?;
        let parts = self.clock.pause_for(replied).await.map_err(|_| CALL_ENDED)??;
        Ok(parts
            .into_iter()
            .map(|Part { media_type, data }| tools::Part { media_type, data })
            .collect())
    }
}

impl tools::Host for Instance {
    async fn list_tools(&mut self) -> Reply<Vec<tools::Tool>> {
        Ok(self.other_tools().await)
    }

    async fn call(&mut self, name: String, arguments: String) -> Reply<Vec<tools::Part>> {
        self.calls_made += 1;
        if self.calls_made > CALLS {
            return Err(Limit::Calls.into());
        }
        let result = self.call_other(name.clone(), &arguments).await;
        let is_granted = self.call.capabilities.tools.iter().any(|it| it == "*" || *it == name);
        let refusal = result.as_ref().err().filter(|_| !is_granted);
        self.call.trace(Need::Tool(name.clone()), || format!("call {name}"), refusal);
        Ok(result)
    }
}
