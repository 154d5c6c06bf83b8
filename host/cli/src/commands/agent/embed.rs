//! `harness embed`.

use harness_base::Result;

use super::chat;

pub async fn embed() -> Result<()> {
    if let Some(request) = harness_embed::serve().await? {
        let session = chat::for_client(&request).await;
        request.finish(session);
    }
    Ok(())
}
