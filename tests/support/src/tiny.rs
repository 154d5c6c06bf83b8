//! A component of one tool, written in WAT to do what no compiler would.

#[derive(Debug)]
pub struct Tiny<'a> {
    pub interface: &'a str,
    pub tool: &'a str,
    pub schema: &'a str,
    pub answer: &'a str,
    /// Added to the component, to its core module, and to the start of its call.
    pub imports: &'a str,
    pub fields: &'a str,
    pub code: &'a str,
}

impl Default for Tiny<'_> {
    fn default() -> Self {
        Self {
            interface: "1.0.0",
            tool: "version",
            schema: "{}",
            answer: "ok",
            imports: "",
            fields: "",
            code: "",
        }
    }
}

impl Tiny<'_> {
    pub fn component(&self) -> Vec<u8> {
        let Self { interface, tool, schema, answer, imports, fields, code } = *self;
        let escape =
            |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:02x}")).collect::<String>();
        let words = |words: &[usize]| {
            escape(&words.iter().flat_map(|&word| (word as u32).to_le_bytes()).collect::<Vec<_>>())
        };
        let data = [
            (0, words(&[8, 1, 256, tool.len(), 0, 0, 1024, schema.len(), 0, 0])),
            (64, words(&[0, 76, 1, 128, 10, 512, answer.len()])),
            (128, "text/plain".to_owned()),
            (256, escape(tool.as_bytes())),
            (512, escape(answer.as_bytes())),
            (1024, escape(schema.as_bytes())),
        ];
        let data: String = data
            .iter()
            .map(|(at, bytes)| format!(r#"(data (i32.const {at}) "{bytes}")"#))
            .collect();
        let options = r#"(memory $memory) (realloc $realloc)"#;
        wat::parse_str(format!(
            r#"(component {imports}
              (core module $module
                (memory (export "memory") 1) {fields} {data}
                (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 32768)
                (func (export "list") (result i32) i32.const 0)
                (func (export "call") (param i32 i32 i32 i32) (result i32) {code} i32.const 64))
              (core instance $core (instantiate $module))
              (alias core export $core "memory" (core memory $memory))
              (alias core export $core "realloc" (core func $realloc))
              (type $tool (record (field "name" string) (field "description" string)
                (field "parameters" string) (field "hints" (list string))))
              (type $part (record (field "media-type" string) (field "data" (list u8))))
              (func $list (result (list $tool)) (canon lift (core func $core "list") {options}))
              (func $call (param "name" string) (param "arguments" string)
                (result (result (list $part) (error string))) (canon lift (core func $core "call") {options}))
              (instance $provider (export "tool" (type $tool)) (export "part" (type $part))
                (export "list-tools" (func $list)) (export "call" (func $call)))
              (export "harness:tools/provider@{interface}" (instance $provider)))"#
        ))
        .unwrap()
    }
}
