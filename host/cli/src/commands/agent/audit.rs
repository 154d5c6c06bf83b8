//! Prints `harness sessions audit` for a person.

use std::fmt::Write;

use harness_history::{Audit, PackageAudit};

use crate::terminal::escape_controls;

const LABEL_WIDTH: usize = 14;

pub fn describe(audit: &Audit) -> String {
    let mut text = format!("Session {}\n", audit.session);
    let _ = match &audit.private_data {
        Some(first) => writeln!(text, "It saw private data, starting with {}.", one_line(first)),
        None if audit.gaps.is_empty() => writeln!(text, "It saw no private data."),
        None => Ok(()),
    };
    for gap in &audit.gaps {
        let _ = writeln!(text, "This audit lacks {}.", one_line(gap));
    }
    for package in &audit.packages {
        text += &describe_package(package);
    }
    text
}

fn describe_package(audit: &PackageAudit) -> String {
    let mut text = format!("\n{}\n", one_line(&audit.package));
    for (label, entries) in [
        ("tools", &audit.tools),
        ("read", &audit.read),
        ("searched", &audit.searched),
        ("wrote", &audit.wrote),
        ("ran", &audit.ran),
        ("contacted", &audit.contacted),
        ("secrets", &audit.secrets),
        ("sent unasked", &audit.sent_unasked),
        ("refused", &audit.refused),
    ] {
        let labels = std::iter::once(label).chain(std::iter::repeat(""));
        for (label, entry) in labels.zip(entries) {
            let _ = writeln!(text, "  {label:LABEL_WIDTH$}{}", one_line(entry));
        }
    }
    text
}

/// A file's name or a command could otherwise forge a line of the audit.
fn one_line(text: &str) -> String {
    escape_controls(&text.replace('\n', r"\n")).into_owned()
}
