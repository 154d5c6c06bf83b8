//! The routes of the dialog that sets up a provider. They take a key, and never give one back.

use std::sync::Arc;

use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use harness_base::{Error, Result, blocking};
use harness_providers::{ProviderChoice, ProviderInfo, Setup};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::ApiResult;
use crate::updates::escape_strings;

/// Puts a choice to use, once it has been checked and saved.
type OnSaved = Arc<dyn Fn(&ProviderChoice) -> Result<()> + Send + Sync>;

/// What the user has filled in. A field that was left alone is empty.
#[derive(Deserialize)]
struct Form {
    provider: String,
    base_url: String,
    key: String,
    model: String,
    /// Whether `model` is one that the server listed, and so is no alias.
    is_listed: bool,
}

pub(crate) fn routes(
    on_saved: impl Fn(&ProviderChoice) -> Result<()> + Send + Sync + 'static,
) -> Router {
    Router::new()
        .route("/api/setup/providers", get(providers))
        .route("/api/setup/models", post(models))
        .route("/api/setup/save", post(save))
        .with_state(Arc::new(on_saved) as OnSaved)
}

async fn providers() -> ApiResult<Value> {
    let row = |it: &ProviderInfo| {
        json!({
            "name": it.name, "about": it.describe(), "default_model": it.default_model,
            "is_own_server": it.is_own_server(), "base_url": it.suggested_url(),
            "key_found": it.key_found, "signs": it.signs,
        })
    };
    let providers = blocking(|| Setup::load()?.providers()).await?;
    Ok(Json(escape_strings(providers.iter().map(row).collect())))
}

async fn models(Json(form): Json<Form>) -> ApiResult<Value> {
    let (setup, choice) = blocking(move || form.read()).await?;
    Ok(Json(escape_strings(setup.models(&choice).await?.into())))
}

/// Checks the choice with a real request, and saves it only if that works.
async fn save(State(on_saved): State<OnSaved>, Json(form): Json<Form>) -> ApiResult<Value> {
    let (setup, choice) = blocking(move || form.read()).await?;
    if choice.model.is_empty() {
        return Err(Error::usage("no model is chosen")
            .with_hint("Pick one, or type its name.")
            .into());
    }
    setup.check(&choice).await?;
    let store = move || {
        let key_place = setup.store_key(&choice)?;
        let file = setup.save(&choice, None)?;
        let variables = setup.overriding_variables(&choice)?;
        on_saved(&choice)?;
        Ok(json!({
            "model": format!("{}/{}", choice.provider, choice.model),
            "key_place": key_place, "file": file.to_string_lossy(), "variables": variables,
        }))
    };
    Ok(Json(escape_strings(blocking(store).await?)))
}

impl Form {
    fn read(self) -> Result<(Setup, ProviderChoice)> {
        let setup = Setup::load()?;
        let provider = setup.provider(&self.provider)?;
        let filled = |text: &str| Some(text.trim().to_owned()).filter(|it| !it.is_empty());
        let mut choice = provider.choose(filled(&self.base_url));
        choice.key = filled(&self.key);
        choice.model = match self.is_listed {
            true => self.model,
            false => setup.model_id(&provider, self.model.trim()),
        };
        Ok((setup, choice))
    }
}
