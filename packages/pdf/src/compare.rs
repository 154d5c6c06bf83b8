//! The lesser and the greater of two lengths, for code that runs once for each glyph or point.
//! `f64::min` and `f64::max` mind NaN, and so are calls into a library on WebAssembly.

pub fn lesser(one: f64, other: f64) -> f64 {
    if other < one { other } else { one }
}

pub fn greater(one: f64, other: f64) -> f64 {
    if other > one { other } else { one }
}
