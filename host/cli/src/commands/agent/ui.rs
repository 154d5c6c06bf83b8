//! `harness ui`: the chat in a browser.

use harness_base::Result;
use harness_chat::Chat;
use harness_loop::Status;
use harness_providers::needs_setup;
use harness_web::Server;

use super::chat_setup::{close, prepare};
use crate::arguments::Ui;
use crate::{interrupt, terminal};

pub async fn in_browser(Ui { port, no_browser, chat: flags }: Ui) -> Result<Status> {
    let mut start = prepare(flags, harness_web::KEYS, true).await?;
    let (server, stop) = (Server::bind(port).await?, interrupt::on_signal()?);
    let chat = if needs_setup(&start.settings) {
        terminal::note("No model is ready yet, so the page asks for one.");
        announce(&server, no_browser)?;
        let setup = stop.run_until_cancelled(server.serve_setup(&start.settings)).await;
        let Some(settings) = setup.transpose()? else { return Ok(Status::Done) };
        start.settings = settings;
        Chat::start(start)?
    } else {
        let chat = Chat::start(start)?;
        announce(&server, no_browser)?;
        chat
    };
    let stopper = chat.clone();
    tokio::spawn(async move {
        stop.cancelled().await;
        stopper.close().await
    });
    let served = server.serve(chat.clone()).await;
    close(chat, Some("harness ui")).await?;
    served.map(|()| Status::Done)
}

fn announce(server: &Server, no_browser: bool) -> Result<()> {
    terminal::note(
        "The chat is at this address. Keep it to yourself, as it lets anyone work as you. Ctrl+C ends it.",
    );
    terminal::data(&server.url())?;
    if !no_browser && let Err(error) = server.open_browser() {
        terminal::warning(&format!(
            "no browser could be started: {error}\nOpen the address yourself."
        ));
    }
    Ok(())
}
