//! What a tool returns.

use serde::Serialize;

use crate::__private::wit::Part;
use crate::{Error, Result};

/// A result of one or more parts, such as a caption and a picture.
#[derive(Debug, Default)]
pub struct Output(pub(crate) Vec<Part>);

impl Output {
    /// A result that starts with this text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::default().with("text/plain", text.into())
    }

    /// Adds a part. The model sees text, JSON and PNG, JPEG, GIF or WebP pictures. Anything else is
    /// saved, and the model gets its path.
    #[must_use]
    pub fn with(mut self, media_type: &str, data: impl Into<Vec<u8>>) -> Self {
        self.0.push(Part { media_type: media_type.to_owned(), data: data.into() });
        self
    }
}

/// A value that is returned as JSON.
#[derive(Debug)]
pub struct Json<T>(pub T);

/// What a `#[tool]` function may return.
pub trait IntoOutput {
    /// Fails with the message for the model.
    fn into_output(self) -> Result<Output>;
}

impl IntoOutput for Output {
    fn into_output(self) -> Result<Output> {
        Ok(self)
    }
}

impl IntoOutput for String {
    fn into_output(self) -> Result<Output> {
        Ok(Output::text(self))
    }
}

impl IntoOutput for &str {
    fn into_output(self) -> Result<Output> {
        Ok(Output::text(self))
    }
}

impl<T: Serialize> IntoOutput for Json<T> {
    fn into_output(self) -> Result<Output> {
        Ok(Output::default().with("application/json", serde_json::to_vec(&self.0)?))
    }
}

impl<T: IntoOutput, E: Into<Error>> IntoOutput for Result<T, E> {
    fn into_output(self) -> Result<Output> {
        self.map_err(Into::into)?.into_output()
    }
}
