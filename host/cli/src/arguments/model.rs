//! The flags that choose a model and limit its use.

use clap::Args;
use harness_config::Options;

#[derive(Debug, Args)]
pub struct ModelChoice {
    /// PROVIDER/MODEL, an alias, or a name that --base-url serves [env: HARNESS_MODEL]
    #[arg(long)]
    model: Option<String>,
    /// An OpenAI-compatible endpoint [env: HARNESS_BASE_URL]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The models that take over on a quota or an outage
    #[arg(long, value_name = "MODEL,MODEL", value_delimiter = ',')]
    fallback: Option<Vec<String>>,
    /// How hard the model thinks [default: its own]
    #[arg(long, value_name = "EFFORT", value_parser = ["off", "low", "medium", "high", "xhigh", "max"])]
    reasoning: Option<String>,
    /// How long the provider keeps the prompt [default: 5m]
    #[arg(long, value_name = "TIME", value_parser = ["5m", "1h", "off"])]
    cache: Option<String>,
    /// Stop after this many steps [default: 200]
    #[arg(long, value_name = "N")]
    max_steps: Option<u32>,
    /// Stop after this long
    #[arg(long, value_name = "N")]
    max_seconds: Option<u32>,
    /// Stop once the turn has cost this many US dollars
    #[arg(long, value_name = "DOLLARS")]
    max_cost: Option<f64>,
}

impl ModelChoice {
    pub fn add_to(self, mut options: Options) -> Options {
        (options.model, options.base_url) = (self.model, self.base_url);
        options.fallback = self.fallback.map(super::names);
        (options.reasoning, options.cache) = (self.reasoning, self.cache);
        (options.max_steps, options.max_seconds) = (self.max_steps, self.max_seconds);
        options.max_cost = self.max_cost;
        options
    }
}
