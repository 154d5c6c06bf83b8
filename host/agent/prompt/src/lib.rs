//! Builds a model's input: the system prompt with its instructions and skills, the list of tools,
//! and the user's message with its attachments.
//!
//! Internal to `harness`: this API may change in any release.

mod environment;
mod instruction_source;
mod instructions;
mod platform;
mod prompt;
mod skill_copy;
mod skills;
mod task;
pub mod task_file;
mod tools;

pub use environment::Environment;
pub use instructions::nested_instructions;
pub use prompt::{Prompt, read_role_prompts};
pub use skills::Skill;
pub use task::{PromptCommand, Task, save_input_image, saved_image_note, starts_mention};
pub use tools::{agent_tools, load_catalog, needs_only_interactive_user, offered_tools};
