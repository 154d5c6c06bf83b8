//! Rounds as Excel does: to 15 significant digits first, and then half away from zero. So 1.005
//! becomes 1.01, though the nearest binary number lies below it.

const SIGNIFICANT_DIGITS: i32 = 15;

/// A number's magnitude.
#[derive(Clone, Copy)]
pub struct Decimal {
    digits: u64,
    /// The power of ten of the first digit.
    pub exponent: i32,
}

impl Decimal {
    pub fn of(value: f64) -> Self {
        let text = format!("{:.*e}", SIGNIFICANT_DIGITS as usize - 1, value.abs());
        let (digits, exponent) = text.split_once('e').unwrap_or_default();
        Self {
            digits: digits.replace('.', "").parse().unwrap_or(0),
            exponent: exponent.parse().unwrap_or(0),
        }
    }

    pub fn times_ten_to(self, power: i32) -> Self {
        Self { exponent: self.exponent + power, ..self }
    }

    /// Returns the digits before the point, with no leading zero, and `places` digits after it.
    pub fn round(self, places: usize) -> (String, String) {
        let power = self.exponent + 1 - SIGNIFICANT_DIGITS + places as i32;
        let digits = match 10_u64.checked_pow(power.unsigned_abs()) {
            _ if power >= 0 => self.digits.to_string() + &"0".repeat(power as usize),
            Some(unit) => ((self.digits + unit / 2) / unit).to_string(),
            None => String::new(),
        };
        let mut whole = format!("{:0>places$}", digits.trim_start_matches('0'));
        let fraction = whole.split_off(whole.len() - places);
        (whole, fraction)
    }
}

/// The format "General", with all 15 digits, as in a column that is wide enough for them.
pub fn general(value: f64) -> String {
    let decimal = Decimal::of(value);
    let is_plain = (-9..SIGNIFICANT_DIGITS).contains(&decimal.exponent);
    let scaled = if is_plain { decimal } else { decimal.times_ten_to(-decimal.exponent) };
    let (whole, fraction) = scaled.round((SIGNIFICANT_DIGITS - 1 - scaled.exponent) as usize);
    let sign = if value < 0.0 { "-" } else { "" };
    let fraction = fraction.trim_end_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    let exponent = if is_plain { String::new() } else { format!("E{:+03}", decimal.exponent) };
    format!("{sign}{whole:0>1}{point}{fraction}{exponent}")
}
