//! A Rust closure as a tool.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::toolbox::ArgumentCheck;
use crate::{Error, Result};

const MAX_NAME: usize = 64;

/// Text for the model. An error goes to the model too, and the turn goes on.
pub type FunctionResult = Result<String, Box<dyn std::error::Error + Send + Sync>>;

/// A tool that runs in your program, with all of its rights and in no sandbox.
#[derive(Clone)]
pub struct Function {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) parameters: Arc<Value>,
    pub(crate) read_only: bool,
    run: Arc<dyn Fn(Value) -> BoxFuture<'static, FunctionResult> + Send + Sync>,
}

impl Function {
    /// Its parameters are the fields of `Arguments`, which their doc comments describe. On a cancel
    /// its future is dropped.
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

    /// The same with a JSON Schema of your own. `Arguments` may then be a [`Value`].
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

    /// Your word that it changes nothing. It can then run beside other calls, and in research.
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { read_only: true, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        let problem = if !(1..=MAX_NAME).contains(&self.name.len())
            || !self.name.bytes().all(is_plain)
        {
            format!("has a bad name\nUse 1 to {MAX_NAME} ASCII letters, digits, _ and -.")
        } else if self.description.trim().is_empty() {
            "has no description\nTell the model what it does.".to_owned()
        } else if self.parameters["type"] != "object" {
            "takes no object\nMake its arguments a struct with named fields, or its schema's type \"object\".".to_owned()
        } else if let Err(cause) = ArgumentCheck::new(&self.parameters) {
            format!("has an invalid schema: {cause}\nCorrect it.")
        } else {
            return Ok(());
        };
        Err(Error::usage(format_args!("the function {:?} {problem}", self.name)))
    }

    /// Fails with a message for the model, also if it panics.
    pub(crate) async fn call(&self, arguments: Value) -> Result<String, String> {
        let running =
            std::panic::AssertUnwindSafe(async { (self.run)(arguments).await }).catch_unwind();
        running
            .await
            .map_err(|_| format!("{} crashed.", self.name))?
            .map_err(|error| error.to_string())
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Function").field("name", &self.name).finish_non_exhaustive()
    }
}
