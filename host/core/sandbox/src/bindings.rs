//! The Rust bindings that wasmtime generates from `wit/`.

#![allow(missing_debug_implementations, reason = "generated code")]

wasmtime::component::bindgen!({
    path: "../../../wit",
    world: "tool-package",
    imports: {
        "harness:tools/files.[method]walk.next-batch": async | trappable,
        "harness:tools/files.commit": async | trappable,
        "harness:tools/process.start": async | trappable,
        "harness:tools/process.write": async | trappable,
        "harness:tools/process.read": async | trappable,
        "harness:tools/process.status": async | trappable,
        "harness:tools/tools.list-tools": async | trappable,
        "harness:tools/tools.call": async | trappable,
        default: trappable,
    },
    exports: { default: async },
    with: { "harness:tools/files.walk": crate::walk::Walk },
});

pub use self::harness::tools::{context, files, process, tools};

/// How the name of the interface starts that a WASI command exports.
pub(crate) const RUN_INTERFACE: &str = "wasi:cli/run@0.2.";

/// One piece of a tool's result: a media type and its bytes.
pub type Part = exports::harness::tools::provider::Part;
/// A tool as its component declares it.
pub type DeclaredTool = exports::harness::tools::provider::Tool;

/// The bindings of this crate's own `wit/`.
pub(crate) mod interpreter {
    wasmtime::component::bindgen!({ path: "wit", exports: { default: async } });

    pub(crate) use self::exports::harness::interpreter::loader::Failure;
}
