//! Embeds the SDKs, templates and WIT files that `harness new` writes.

#[path = "../first-party/embed.rs"]
mod embed;

fn main() -> embed::Result<()> {
    embed::embed("sdk")?;
    embed::embed("wit")
}
