//! A Rust closure as the agent's only tool.

use harness::{Agent, CancellationToken, Function};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Item {
    /// As on the price list.
    name: String,
}

#[tokio::main]
async fn main() -> harness::Result<()> {
    let price =
        Function::new("price", "What an item costs.", async |item: Item| match &*item.name {
            "tea" => Ok("3 euros".to_owned()),
            other => Err(format!("We sell no {other}.").into()),
        });
    let mut agent = Agent::builder().tools(&[]).function(price).build().await?;
    let model = agent.settings().model()?;
    let result = agent.run(&*model, "How much is tea?", &CancellationToken::new()).await;
    println!("{}", result.reason.unwrap_or(result.answer));
    Ok(())
}
