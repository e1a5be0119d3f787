//! The endpoints under `/v1`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use inkloom::NextOptions;
use inkloom::generate::Request;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::answer::{Answer, Dialect, unix_seconds};
use crate::caps;
use crate::error::{ApiError, ApiResult};
use crate::fields::{Fields, check_cap};
use crate::service::{Place, Served, Service};

type Shared = State<Arc<Service>>;

pub fn router(service: Arc<Service>) -> Router {
    Router::new()
        .route("/v1/models", get(list_models))
        .route("/v1/models/{name}", get(show_model))
        .route("/v1/completions", post(complete))
        .route("/v1/chat/completions", post(chat))
        .route("/v1/next", post(next))
        .route("/v1/trace", post(trace))
        .fallback(async |uri: Uri| ApiError::new(StatusCode::NOT_FOUND, "unknown_url", format!("nothing is at {uri}")))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", "use GET for models, and POST for the rest")
        })
        .with_state(service)
}

fn describe(service: &Service, Served { name, model, .. }: &Served) -> Value {
    let card = model.card();
    json!({
        "id": name, "object": "model", "created": unix_seconds(service.started), "owned_by": "inkloom",
        "model": card.architecture.kind, "as": card.layout, "tokens": card.vocabulary.kind(),
        "parameters": model.parameters(), "fingerprints": model.has_fingerprints(),
        "labels": card.labels.iter().map(|label| &label.name).collect::<Vec<_>>(),
    })
}

async fn list_models(State(service): Shared) -> Json<Value> {
    list(service.models.iter().map(|served| describe(&service, served)).collect::<Vec<_>>())
}

async fn show_model(State(service): Shared, Path(name): Path<String>) -> ApiResult<Json<Value>> {
    Ok(Json(describe(&service, service.find(Some(&name))?)))
}

/// A request for work that has a place in the queue and a model.
struct Call<'a> {
    service: &'a Service,
    place: Place,
    served: &'a Served,
    fields: Fields,
}

impl<'a> Call<'a> {
    async fn admit(service: &'a Service, body: Body) -> ApiResult<Self> {
        let place = service.admit()?;
        let mut fields = Fields::read(body).await?;
        let served = service.find(fields.take::<String>("model")?.as_deref())?;
        Ok(Self { service, place, served, fields })
    }

    async fn generate(self, dialect: Dialect, query: Option<String>, prompt: String) -> ApiResult<Response> {
        let Self { service, mut place, served, mut fields } = self;
        let streams = fields.take("stream")?.unwrap_or(false);
        let with_usage = fields.take::<Value>("stream_options")?.is_some_and(|given| given["include_usage"] == true);
        let options = fields.generate_options()?;
        // Known sizes are refused before constraints are compiled for them.
        let samples = options.n.unwrap_or(1).saturating_mul(options.temperature.len().max(1));
        check_cap("n", samples, caps::SAMPLES, "samples")?;
        check_cap("min_length", options.min_length.unwrap_or(0), caps::LENGTH, "characters")?;

        if options.needs_automaton() {
            service.make_room_for_constraints(&mut place).await;
        }
        let (model, prompt_length) = (served.model.clone(), prompt.chars().count());
        let compile = move || match query {
            Some(query) => Request::reply_from(&model, &query, &prompt, &options),
            None => Request::new(&model, &prompt, &options),
        };
        let request = service.aside(place.clone(), compile).await?;
        check_cap("max_tokens", request.length(), caps::LENGTH, "characters, as chosen for this request")?;
        let characters = request.total() * (prompt_length + request.length());
        check_cap("n", characters, caps::CHARACTERS, "characters, at the prompt and max_tokens for each sample")?;

        let answer = Answer::new(dialect, served, request, place);
        if streams { answer.streamed(with_usage).await } else { answer.whole().await }
    }
}

async fn complete(State(service): Shared, body: Body) -> ApiResult<Response> {
    let mut call = Call::admit(&service, body).await?;
    let (query, prompt) = (call.fields.text("query")?, call.fields.text("prompt")?.unwrap_or_default());
    let hidden_bytes = if call.fields.take("echo")?.unwrap_or(false) { 0 } else { prompt.len() };
    call.generate(Dialect::Completion { hidden_bytes }, query, prompt).await
}

async fn chat(State(service): Shared, body: Body) -> ApiResult<Response> {
    let mut call = Call::admit(&service, body).await?;
    let message = call.fields.last_message()?;
    match call.served.model.card().layout.has_queries() {
        true => call.generate(Dialect::Chat, Some(message), String::new()).await,
        false => call.generate(Dialect::Chat, None, message).await,
    }
}

async fn next(State(service): Shared, body: Body) -> ApiResult<Json<Value>> {
    let Call { place, served, mut fields, .. } = Call::admit(&service, body).await?;
    let prompt = fields.text("prompt")?.unwrap_or_default();
    let options = NextOptions { compute: service.compute, ..fields.options()? };
    let tokens = options.top.unwrap_or(1).saturating_mul(options.temperature.len().max(1));
    check_cap("top", tokens, caps::NEXT_TOKENS, "tokens")?;
    let model = served.model.clone();
    Ok(list(service.aside(place, move || model.next(&prompt, &options)).await?))
}

async fn trace(State(service): Shared, body: Body) -> ApiResult<Json<Value>> {
    #[derive(Default, Serialize, Deserialize)]
    struct TraceOptions {
        label: Option<String>,
    }
    let Call { place, served, mut fields, .. } = Call::admit(&service, body).await?;
    let text = fields.text("text")?.unwrap_or_default();
    let (TraceOptions { label }, model, compute) = (fields.options()?, served.model.clone(), service.compute);
    Ok(list(service.aside(place, move || model.trace(&text, label.as_deref(), &compute)).await?))
}

fn list(entries: impl Serialize) -> Json<Value> {
    Json(json!({"object": "list", "data": entries}))
}
