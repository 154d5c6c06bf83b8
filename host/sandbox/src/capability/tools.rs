//! `tools`, which this host grants to no one. It links, so that a package that merely imports it
//! runs, and each call of it fails.

use wasmtime::Result;

use crate::bindings::tools;
use crate::instance::Instance;

const NOT_GRANTED: &str =
    "The `tools` capability was not granted: this release of harness does not provide it.";

type Reply<T> = Result<Result<T, String>>;

impl tools::Host for Instance {
    fn list_tools(&mut self) -> Reply<Vec<tools::Tool>> {
        Ok(Err(NOT_GRANTED.to_owned()))
    }

    fn call(&mut self, _name: String, _arguments: String) -> Reply<Vec<tools::Part>> {
        Ok(Err(NOT_GRANTED.to_owned()))
    }
}
