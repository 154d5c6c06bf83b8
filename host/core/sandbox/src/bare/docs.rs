//! Reads the doc comments of a component's WIT, which some tools keep in a custom section.

use serde_json::Value;
use wasmparser::{Parser, Payload};

/// The section holds one byte for its version, and then JSON.
const SECTION: &str = "package-docs";

#[derive(Debug, Default)]
pub struct Docs(Vec<Value>);

impl Docs {
    /// A section that cannot be read is ignored, as the component works without it.
    pub fn of(component: &[u8]) -> Self {
        let payloads = Parser::new(0).parse_all(component).map_while(Result::ok);
        let packages = payloads.filter_map(|payload| match payload {
            Payload::CustomSection(section) if section.name() == SECTION => {
                serde_json::from_slice(section.data().get(1..)?).ok()
            }
            _ => None,
        });
        Self(packages.collect())
    }

    /// Returns the comment on an export, given its full name, such as `docs:adder/math@0.1.0#add`.
    pub(super) fn of_function(&self, path: &str) -> Option<&str> {
        let worlds =
            self.0.iter().flat_map(|it| it["worlds"].as_object()).flat_map(|it| it.values());
        // What a world both imports and exports has the first key, and all else the second.
        let owners: Vec<_> = match path.rsplit_once('#') {
            None => worlds.flat_map(|it| [&it["func_exports"], &it["funcs"]]).collect(),
            Some((interface, _)) => {
                let name = interface.rsplit('/').next()?.split('@').next()?;
                let inline = worlds.flat_map(|it| [&it["interface_exports"], &it["interfaces"]]);
                let tables = inline.chain(self.0.iter().map(|package| &package["interfaces"]));
                tables.map(|interfaces| &interfaces[name]["funcs"]).collect()
            }
        };
        let name = path.rsplit('#').next()?;
        // The first version of the section has the text itself, and later ones an object.
        let text =
            owners.into_iter().find_map(|it| it[name].as_str().or(it[name]["docs"].as_str()));
        text.map(str::trim).filter(|text| !text.is_empty())
    }
}
