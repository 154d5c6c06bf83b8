//! The secrets that a jail gives its commands: revealed files, and variables that the user passed in.

use harness_jail_plan::files::read_text;
use harness_secrets::OutputMask;

use crate::{RevealedFile, Spec};

/// Reads the files as they are now, and returns their texts. Their secrets are masked everywhere
/// from then on, since a command can copy them to any file.
pub fn register_revealed(files: &[RevealedFile]) -> Vec<String> {
    let register = |file: &RevealedFile| {
        let text = read_text(&file.real)?;
        harness_secrets::register_file(&file.path.to_string_lossy(), &text);
        Some(text)
    };
    files.iter().filter_map(register).collect()
}

/// Returns the masking for one command's output.
pub(super) fn mask_for(spec: &Spec) -> OutputMask {
    let names = spec.pass_env.iter().map(String::as_str);
    let variables: Vec<_> = names.filter_map(|it| Some((it, std::env::var(it).ok()?))).collect();
    OutputMask::new(&register_revealed(&spec.revealed), &variables)
}
