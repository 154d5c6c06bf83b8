//! The `provider` export, made from a list of tools.

use serde::de::DeserializeOwned;

use crate::__private::wit;
use crate::schema::unwrap_lines;
use crate::{Output, Result};

/// Exports the named `#[tool]` functions as the package's tools. Call it once.
#[macro_export]
macro_rules! package {
    ($($tool:ty),+ $(,)?) => {
        #[cfg_attr(not(target_family = "wasm"), allow(dead_code, reason = "only a component exports"))]
        const _: () = {
            use $crate::__private::{Tool, wit};

            const TOOLS: &[Tool] = &[$(<$tool>::TOOL),+];

            struct Package;

            impl wit::Guest for Package {
                fn list_tools() -> Vec<wit::Tool> {
                    $crate::__private::list_tools(TOOLS)
                }

                fn call(name: String, arguments: String) -> ::std::result::Result<Vec<wit::Part>, String> {
                    $crate::__private::call(TOOLS, &name, &arguments)
                }
            }

            // Left out of native builds, so that a package's unit tests link.
            #[cfg(target_family = "wasm")]
            $crate::bindings::export!(Package with_types_in $crate::bindings);
        };
    };
}

/// What `#[tool]` makes of a function.
#[derive(Debug)]
pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub hints: &'static [&'static str],
    pub parameters: fn() -> String,
    pub call: fn(&str) -> Result<Output>,
}

pub fn list_tools(tools: &[Tool]) -> Vec<wit::Tool> {
    let describe = |tool: &Tool| wit::Tool {
        name: tool.name.to_owned(),
        description: unwrap_lines(tool.description),
        parameters: (tool.parameters)(),
        hints: tool.hints.iter().map(|&hint| hint.to_owned()).collect(),
    };
    tools.iter().map(describe).collect()
}

pub fn call(tools: &[Tool], name: &str, arguments: &str) -> Result<Vec<wit::Part>, String> {
    let tool = tools.iter().find(|tool| tool.name == name);
    let tool = tool.ok_or_else(|| format!("This package has no tool named {name}."))?;
    (tool.call)(arguments).map(|output| output.0).map_err(|error| error.message().to_owned())
}

pub fn parse_arguments<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| format!("Invalid arguments: {error}").into())
}
