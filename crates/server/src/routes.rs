//! The endpoints under `/v1`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use inkloom::generate::{Predictor, Request, Tracer};
use inkloom::tokens::Role;
use inkloom::{Model, NextOptions, limits};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::answer::{Answer, Dialect, unix_seconds};
use crate::error::{ApiError, ApiResult};
use crate::fields::{Fields, check_cap};
use crate::messages::{Conversation, history, turns};
use crate::place::Place;
use crate::service::{Served, Service};
use crate::turns::aside;
use crate::{body, caps, logprobs};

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

fn describe(service: &Service, Served { name, model, .. }: &Served, label: Option<&str>) -> Value {
    let card = model.card();
    let labels = card.text.labels.iter().filter(|known| label.is_none_or(|label| known.name == label));
    json!({
        "id": label.map_or(name.clone(), |label| format!("{name}:{label}")), "label": label,
        "object": "model", "created": unix_seconds(service.started), "owned_by": "inkloom",
        "model": card.architecture.kind(), "as": card.text.layout, "tokens": card.tokenizer.name(),
        "parameters": model.parameters(), "replies": model.can_reply(), "fingerprints": model.has_fingerprints(),
        "labels": labels.map(|label| &label.name).collect::<Vec<_>>(),
    })
}

async fn list_models(State(service): Shared) -> Json<Value> {
    let mut entries: Vec<_> = service.models.iter().map(|served| describe(&service, served, None)).collect();
    for served in &service.models {
        let labels = served.model.card().text.labels.iter();
        entries.extend(labels.map(|label| describe(&service, served, Some(&label.name))));
    }
    list(entries)
}

async fn show_model(State(service): Shared, Path(name): Path<String>) -> ApiResult<Json<Value>> {
    let (served, label) = service.find_with_label(Some(&name))?;
    Ok(Json(describe(&service, served, label)))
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
        let mut fields = Fields(body::read(body, &service.large_bodies).await?);
        let (served, label) = service.find_with_label(fields.take::<String>("model")?.as_deref())?;
        if let Some(label) = label
            && fields.0.insert("label".into(), label.into()).is_some_and(|given| !given.is_null() && given != label)
        {
            return Err(ApiError::field("label", "invalid_value", "contradicts the label in the model's name"));
        }
        Ok(Self { service, place, served, fields })
    }

    async fn generate(self, dialect: Dialect, conversation: Conversation, prompts: Vec<String>) -> ApiResult<Response> {
        let Self { service, place, served, mut fields } = self;
        let streams = fields.take("stream")?.unwrap_or(false);
        let with_usage = fields.take::<Value>("stream_options")?.is_some_and(|given| given["include_usage"] == true);
        let max_tokens = fields.max_tokens()?;
        let top = logprobs::asked(&mut fields, dialect)?;
        let mut options = fields.generate_options()?;

        // Known sizes are refused before constraints are compiled for them.
        let samples_each = options.n.unwrap_or(1).saturating_mul(options.temperature.len().max(1));
        let samples = samples_each.saturating_mul(prompts.len());
        check_cap("n", samples, caps::SAMPLES, "samples")?;
        let mut characters = samples_each * prompts.iter().map(|prompt| prompt.chars().count()).sum::<usize>();
        let room_each = (caps::CHARACTERS.saturating_sub(characters) / samples.max(1)).clamp(1, caps::LENGTH);
        if served.model.card().tokenizer.name() == "char" {
            options.length = max_tokens.map(|most| most.min(room_each)).or(options.length);
        } else {
            options.max_tokens = max_tokens.map(|most| most.min(limits::tokens_for_characters(room_each).max(1)));
        }

        let asked = Arc::new((conversation, options));
        let mut answer = Answer::new(dialect, served, place.clone(), top.is_some());
        let mut entries = 0;
        for prompt in prompts {
            let is_constrained = asked.1.needs_automaton();
            let place = if is_constrained { service.with_room_for_constraints(&place).await } else { place.clone() };
            let (model, asked, text) = (served.model.clone(), asked.clone(), prompt.clone());
            let compile = move || {
                let (conversation, options) = &*asked;
                let turns = turns(conversation);
                match turns.is_empty() {
                    true => Request::new(&model, &text, options),
                    false => Request::converse(&model, &turns, &text, options),
                }
            };
            let mut request = aside(place.clone(), compile).await??;
            check_cap("max_tokens", request.length(), caps::LENGTH, "characters, as chosen for this request")?;
            characters += request.total() * request.length();
            check_cap("n", characters, caps::CHARACTERS, "characters, at the prompt and the length of each sample")?;
            if let Some(top) = top {
                entries += request.total() * request.most_tokens() * (1 + top);
                check_cap("logprobs", entries, caps::LOGPROBS, "entries, if every sample is as long as it may be")?;
                request = request.with_logprobs(top);
            }
            let place = service.with_room_for_cache(&place, request.cache_bytes(), "n").await?;
            answer.add(served, request, &prompt, place);
        }
        drop((place, asked));
        if streams { answer.streamed(with_usage).await } else { answer.whole().await }
    }
}

async fn complete(State(service): Shared, body: Body) -> ApiResult<Response> {
    let mut call = Call::admit(&service, body).await?;
    let mut conversation = Vec::new();
    if let Some(query) = call.fields.text("query")? {
        conversation = earlier_turns(&mut call.fields, &query)?;
        conversation.push((Role::User, query));
    } else if call.fields.0.contains_key("history") {
        return Err(ApiError::field("history", "invalid_value", "needs a `query`"));
    }
    let prompts = call.fields.texts("prompt")?;
    let echo = call.fields.take("echo")?.unwrap_or(false);
    call.generate(Dialect::Completion { echo }, conversation, prompts).await
}

async fn chat(State(service): Shared, body: Body) -> ApiResult<Response> {
    let mut call = Call::admit(&service, body).await?;
    let conversation: Conversation = call.fields.take("messages")?.unwrap_or_default();
    let Some((_, message)) = conversation.last().cloned() else {
        let complaint = "must hold a message from the user, and the last one must be text";
        return Err(ApiError::field("messages", "invalid_value", complaint));
    };
    if call.served.model.can_reply() {
        return call.generate(Dialect::Chat, conversation, vec![String::new()]).await;
    }
    call.generate(Dialect::Chat, Vec::new(), vec![message]).await
}

fn earlier_turns(fields: &mut Fields, text: &str) -> ApiResult<Conversation> {
    Ok(history(fields.take("history")?.unwrap_or_default(), text))
}

/// The most that a model keeps of what it has read, whose every byte may be a token.
fn cache_bytes(model: &Model, earlier: &Conversation, text: &str) -> usize {
    model
        .cache_bytes(text.len() + earlier.iter().map(|(_, turn)| turn.len()).sum::<usize>())
        .min(caps::CACHE_MEGABYTES << 20)
}

async fn next(State(service): Shared, body: Body) -> ApiResult<Json<Value>> {
    let Call { place, served, mut fields, .. } = Call::admit(&service, body).await?;
    let prompt = fields.text("prompt")?.unwrap_or_default();
    let earlier = earlier_turns(&mut fields, &prompt)?;
    let options = NextOptions { compute: service.compute, ..fields.options()? };
    let tokens = options.top.unwrap_or(1).saturating_mul(options.temperature.len().max(1));
    check_cap("top", tokens, caps::NEXT_TOKENS, "tokens")?;
    let model = served.model.clone();
    let place = service.with_room_for_cache(&place, cache_bytes(&model, &earlier, &prompt), "prompt").await?;
    let start = move || Predictor::after(&model, &turns(&earlier), &prompt, &options);
    Ok(list(service.turns.finish(place, start, Predictor::step).await?))
}

async fn trace(State(service): Shared, body: Body) -> ApiResult<Json<Value>> {
    #[derive(Default, Serialize, Deserialize)]
    struct TraceOptions {
        label: Option<String>,
    }
    let Call { place, served, mut fields, .. } = Call::admit(&service, body).await?;
    let text = fields.text("text")?.unwrap_or_default();
    let earlier = earlier_turns(&mut fields, &text)?;
    let (TraceOptions { label }, model, compute) = (fields.options()?, served.model.clone(), service.compute);
    let place = service.with_room_for_cache(&place, cache_bytes(&model, &earlier, &text), "text").await?;
    let start = move || Tracer::after(&model, &turns(&earlier), &text, label.as_deref(), &compute);
    Ok(list(service.turns.finish(place, start, Tracer::step).await?))
}

fn list(entries: impl Serialize) -> Json<Value> {
    Json(json!({"object": "list", "data": entries}))
}
