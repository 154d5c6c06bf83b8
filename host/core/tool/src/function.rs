//! A Rust closure as a tool.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use harness_base::{Error, Result};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{ArgumentCheck, ToolSpec};

const MAX_NAME: usize = 64;

/// What a [`Function`] returns: text for the model. An error also goes to the model, and the turn
/// continues.
pub type FunctionResult = Result<String, Box<dyn std::error::Error + Send + Sync>>;

/// A tool that runs in your program, with all of its rights and in no sandbox.
#[derive(Clone)]
pub struct Function {
    name: String,
    description: String,
    parameters: Arc<Value>,
    read_only: bool,
    run: Arc<dyn Fn(Value) -> BoxFuture<'static, FunctionResult> + Send + Sync>,
}

impl Function {
    /// Creates a tool whose parameters are the fields of `Arguments`. Their doc comments become the
    /// parameters' descriptions. If a call is cancelled, its future is dropped.
    pub fn new<Arguments, Running>(
        name: &str,
        description: &str,
        run: impl Fn(Arguments) -> Running + Send + Sync + 'static,
    ) -> Self
    where
        Arguments: DeserializeOwned + JsonSchema,
        Running: Future<Output = FunctionResult> + Send + 'static,
    {
        let mut schema = schemars::schema_for!(Arguments);
        schema.remove("title");
        Self::with_schema(name, description, schema.into(), run)
    }

    /// Like [`Self::new`], but takes a JSON Schema of your own. `Arguments` may then be a
    /// [`Value`].
    pub fn with_schema<Arguments, Running>(
        name: &str,
        description: &str,
        parameters: Value,
        run: impl Fn(Arguments) -> Running + Send + Sync + 'static,
    ) -> Self
    where
        Arguments: DeserializeOwned,
        Running: Future<Output = FunctionResult> + Send + 'static,
    {
        let run = move |arguments| match serde_json::from_value(arguments) {
            Ok(arguments) => run(arguments).boxed(),
            Err(error) => {
                std::future::ready(Err(format!("Invalid arguments: {error}").into())).boxed()
            }
        };
        Self {
            name: name.to_owned(),
            description: description.to_owned(),
            parameters: parameters.into(),
            read_only: false,
            run: Arc::new(run),
        }
    }

    /// Declares that the function changes nothing, which is not enforced. It can then run
    /// concurrently with other calls, and in research turns.
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { read_only: true, ..self }
    }
}

/// Returns the function's description for the model, and whether it is read-only.
pub fn describe_function(function: &Function) -> (ToolSpec, bool) {
    let Function { name, description, parameters, read_only, .. } = function.clone();
    (ToolSpec { name, description, parameters }, read_only)
}

/// Fails if the function has a bad name, no description, or a schema that cannot be used.
pub fn check_function(function: &Function) -> Result<()> {
    let Function { name, description, parameters, .. } = function;
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let refuse = |problem: &str, hint: &str| {
        Err(Error::usage(format_args!("the function {name:?} {problem}")).with_hint(hint))
    };
    if !(1..=MAX_NAME).contains(&name.len()) || !name.bytes().all(is_plain) {
        refuse("has a bad name", &format!("Use 1 to {MAX_NAME} ASCII letters, digits, _ and -."))
    } else if description.trim().is_empty() {
        refuse("has no description", "Tell the model what it does.")
    } else if parameters["type"] != "object" {
        refuse(
            "takes no object",
            "Make its arguments a struct with named fields, or its schema's type \"object\".",
        )
    } else if let Err(cause) = ArgumentCheck::new(parameters) {
        refuse(&format!("has an invalid schema: {cause}"), "Correct it.")
    } else {
        Ok(())
    }
}

/// Runs the function. If it fails or panics, the error is a message for the model.
pub async fn call_function(function: &Function, arguments: Value) -> Result<String, String> {
    let running =
        std::panic::AssertUnwindSafe(async { (function.run)(arguments).await }).catch_unwind();
    running
        .await
        .map_err(|_| format!("{} crashed.", function.name))?
        .map_err(|error| error.to_string())
}

impl std::fmt::Debug for Function {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Function").field("name", &self.name).finish_non_exhaustive()
    }
}
