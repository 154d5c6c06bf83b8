//! Who works on the tasks of a run: a model, or one of the two controls.

use harness_models::Model;

/// Who does the tasks.
pub enum Actor {
    Model(Box<dyn Model>),
    /// A control that applies each task's reference solution. Every task should pass.
    Reference,
    /// A control that does nothing. Every task should fail.
    Untouched,
}

impl std::fmt::Debug for Actor {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Model(model) => model.name(),
            Self::Reference => "Reference",
            Self::Untouched => "Untouched",
        })
    }
}
