//! What tokens cost.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use serde::Deserialize;

use super::Cache;

/// A model's rates, in US dollars per million tokens.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: Dollars,
    output: Dollars,
    /// `cache_read` and `cache_write` default to `input`, and `cache_write_1h` to `cache_write`.
    cache_read: Option<Dollars>,
    cache_write: Option<Dollars>,
    cache_write_1h: Option<Dollars>,
    long: Option<Long>,
    before: Option<Box<Earlier>>,
}

/// The price that applies until `date` begins, in UTC.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Earlier {
    date: Date,
    price: Price,
}

/// The rates of a whole request whose input has more than `above` tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Long {
    above: u64,
    /// The cache rates rise by the same factor as this rate.
    input: Dollars,
    output: Dollars,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
struct Dollars(f64);

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        let is_valid = amount.is_finite() && amount >= 0.0;
        is_valid.then_some(Self(amount)).ok_or("a price must be 0 or more")
    }
}

/// The tokens of one request and its reply.
#[derive(Debug, Clone, Copy, Default)]
pub struct TokenCounts {
    /// This includes the tokens that were read from the cache or written to it.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
}

impl Price {
    /// Returns the cost in US dollars, at today's rates.
    pub fn of(&self, usage: &TokenCounts, cache: Cache) -> f64 {
        self.on(Offset::UTC.to_datetime(Timestamp::now()).date()).at_these_rates(usage, cache)
    }

    pub(crate) fn on(&self, day: Date) -> &Self {
        let earlier = self.before.as_ref().filter(|earlier| day < earlier.date);
        earlier.map_or(self, |earlier| earlier.price.on(day))
    }

    pub(crate) fn at_these_rates(&self, usage: &TokenCounts, cache: Cache) -> f64 {
        let write = self.cache_write_1h.filter(|_| cache == Cache::OneHour).or(self.cache_write);
        let uncached = usage
            .input_tokens
            .saturating_sub(usage.cached_tokens)
            .saturating_sub(usage.cache_write_tokens);
        let input = uncached as f64 * self.input.0
            + usage.cached_tokens as f64 * self.cache_read.unwrap_or(self.input).0
            + usage.cache_write_tokens as f64 * write.unwrap_or(self.input).0;
        let (input_factor, output) = match self.long.filter(|long| usage.input_tokens > long.above)
        {
            Some(long) if self.input.0 > 0.0 => (long.input.0 / self.input.0, long.output),
            _ => (1.0, self.output),
        };
        (input * input_factor + usage.output_tokens as f64 * output.0) / 1e6
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_token_has_its_rate() {
        let long = json!({"above": 7_000_000, "input": 4, "output": 15});
        let price = json!({"input": 2, "output": 10, "cache_read": 0.25, "cache_write": 2.5, "cache_write_1h": 4, "long": long});
        let price = Price::deserialize(price).unwrap();
        let mut usage = TokenCounts {
            input_tokens: 7_000_000,
            cached_tokens: 4_000_000,
            cache_write_tokens: 2_000_000,
            output_tokens: 100_000,
        };
        assert_eq!(price.of(&usage, Cache::FiveMinutes), 2.0 + 1.0 + 5.0 + 1.0);
        assert_eq!(price.of(&usage, Cache::OneHour), 2.0 + 1.0 + 8.0 + 1.0);
        usage.input_tokens += 1_000_000;
        assert_eq!(price.of(&usage, Cache::FiveMinutes), 8.0 + 2.0 + 10.0 + 1.5);
    }
}
