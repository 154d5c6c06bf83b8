//! Embeds the first-party registry.

mod embed;

fn main() -> embed::Result<()> {
    embed::embed("registry")
}
