//! An agent with a role, limits and exactly three tools, whose calls are printed as they start.

use harness::{Agent, CancellationToken, Event};

#[tokio::main]
async fn main() -> harness::Result<()> {
    let mut agent = Agent::builder()
        .folder(".")
        .role_prompt("You review code, and name the file and line of each fault.")
        .max_steps(20)
        .tools(&["read_file", "glob", "grep"])
        .on_event(|event| {
            if let Event::CallStarted { name, .. } = event {
                eprintln!("calling {name}");
            }
        })
        .build()
        .await?;
    let model = agent.settings().model()?;
    let result = agent.run(&*model, "Review this project.", &CancellationToken::new()).await;
    println!("{}", result.reason.unwrap_or(result.answer));
    Ok(())
}
