//! A test component that knows nothing of harness, with every kind of WIT type.

#![cfg(target_family = "wasm")]
#![allow(clippy::all, unsafe_code, missing_debug_implementations, reason = "generated code")]

use exports::test::bare::{math, text};

wit_bindgen::generate!({ path: "world.wit" });

struct Bare;

impl Guest for Bare {
    fn echo(order: Order) -> Order {
        order
    }

    fn read_text(path: String) -> Result<String, String> {
        std::fs::read_to_string(path).map_err(|error| error.to_string())
    }

    fn read_bytes(path: String) -> Result<Vec<u8>, String> {
        std::fs::read(path).map_err(|error| error.to_string())
    }

    fn write_text(path: String) -> Result<(), ()> {
        std::fs::write(path, "written").map_err(drop)
    }
}

impl math::Guest for Bare {
    fn add(a: i32, b: u8) -> i64 {
        i64::from(a) + i64::from(b)
    }

    fn divide(a: f64, b: f64) -> Result<f64, String> {
        if a == 0.0 && b == 0.0 { Err("That is undefined.".to_owned()) } else { Ok(a / b) }
    }
}

impl text::Guest for Bare {
    type Counter = Self;

    fn add(a: String, b: Option<String>) -> String {
        a + b.as_deref().unwrap_or("?")
    }

    fn count(_: text::CounterBorrow<'_>) -> u32 {
        0
    }
}

impl text::GuestCounter for Bare {
    fn new() -> Self {
        Self
    }
}

export!(Bare);
