//! The events of a request as OpenAI's responses, whole or streamed.

use std::collections::{BTreeSet, VecDeque};
use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use axum::Json;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use inkloom::Sample;
use inkloom::generate::{Event, Finish, Request, WrittenToken};
use serde_json::{Value, json};

use crate::engine::Batches;
use crate::error::{ApiError, ApiResult};
use crate::logprobs::Pending;
use crate::place::Place;
use crate::service::Served;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Without `echo`, the prompt is cut from the start of each sample.
    Completion {
        echo: bool,
    },
    Chat,
}

/// The work on one prompt.
struct Job {
    batches: Batches,
    prompt_bytes: usize,
    prompt_characters: usize,
}

pub struct Answer {
    dialect: Dialect,
    /// Those that have more to give. They run together, and are read in order.
    jobs: VecDeque<Job>,
    _place: Place,
    /// The fields that a response and all of its chunks share.
    envelope: Value,
    /// The characters of the prompts that the model never saw.
    unknown: BTreeSet<char>,
    tokens_read: usize,
    tokens_written: usize,
    /// The sample being given out, and how many of its bytes have come.
    index: usize,
    bytes_seen: usize,
    /// If log probabilities are wanted.
    logprobs: Option<Pending>,
}

impl Answer {
    pub fn new(dialect: Dialect, served: &Served, place: Place, with_logprobs: bool) -> Self {
        let (prefix, object) =
            if dialect == Dialect::Chat { ("chatcmpl", "chat.completion") } else { ("cmpl", "text_completion") };
        let envelope = json!({
            "id": format!("{prefix}-{:016x}", RandomState::new().hash_one(())),
            "object": object, "created": unix_seconds(SystemTime::now()), "model": served.name,
        });
        Self {
            dialect,
            jobs: VecDeque::new(),
            _place: place,
            envelope,
            unknown: BTreeSet::new(),
            tokens_read: 0,
            tokens_written: 0,
            index: 0,
            bytes_seen: 0,
            logprobs: with_logprobs.then(Pending::default),
        }
    }

    /// Starts work on one more prompt. `place` is held until its rows are done, however slowly the answer is read.
    pub fn add(&mut self, served: &Served, request: Request, prompt: &str, place: Place) {
        self.tokens_read += request.tokens_read();
        self.unknown.extend(request.unknown());
        let batches = served.engine.submit(request, place);
        self.jobs.push_back(Job { batches, prompt_bytes: prompt.len(), prompt_characters: prompt.chars().count() });
    }

    pub async fn whole(mut self) -> ApiResult<Response> {
        let mut choices = Vec::new();
        while !self.jobs.is_empty() {
            for event in self.next_batch().await? {
                match event {
                    Event::Text(_) => {}
                    Event::Tokens(tokens) => self.keep(tokens),
                    Event::Sample(sample) => {
                        let content = match self.dialect {
                            Dialect::Completion { .. } => ("text", json!(sample.text[self.hidden_bytes()..])),
                            Dialect::Chat => {
                                ("message", json!({"role": "assistant", "content": sample.text, "refusal": null}))
                            }
                        };
                        choices.push(self.last_choice(content, &sample));
                    }
                    Event::Failed(error) => return Err(error.into()),
                    Event::Done => drop(self.jobs.pop_front()),
                }
            }
        }
        Ok(Json(self.with_usage(choices)).into_response())
    }

    pub async fn streamed(mut self, with_usage: bool) -> ApiResult<Response> {
        // The headers wait for the first events, so that a request that fails at once gets an error status.
        let first = self.next_batch().await?;
        if self.dialect == Dialect::Chat {
            self.envelope["object"] = "chat.completion.chunk".into();
        }
        if with_usage {
            self.envelope["usage"] = Value::Null;
        }
        let mut opening = String::new();
        let is_done = self.write_chunks(first, with_usage, &mut opening)?;

        let frames = stream::unfold((Some(opening), (!is_done).then_some(self)), move |(ready, answer)| async move {
            if let Some(frame) = ready {
                return Some((Ok::<_, Infallible>(frame), (None, answer)));
            }
            let (mut answer, mut frame) = (answer?, String::new());
            let outcome =
                answer.next_batch().await.and_then(|batch| answer.write_chunks(batch, with_usage, &mut frame));
            let is_over = outcome.inspect_err(|error| write_event(&mut frame, error.to_json())).unwrap_or(true);
            Some((Ok(frame), (None, (!is_over).then_some(answer))))
        });
        Ok(([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(frames)).into_response())
    }

    async fn next_batch(&mut self) -> ApiResult<Vec<Event>> {
        self.jobs[0].batches.recv().await.ok_or_else(ApiError::internal)
    }

    /// The bytes to cut from the start of the sample being given out.
    fn hidden_bytes(&self) -> usize {
        if self.dialect == (Dialect::Completion { echo: false }) { self.jobs[0].prompt_bytes } else { 0 }
    }

    /// Appends `batch` to `frame` as server-sent events, and returns whether it was the last.
    fn write_chunks(&mut self, batch: Vec<Event>, with_usage: bool, frame: &mut String) -> ApiResult<bool> {
        for event in batch {
            let choice = match event {
                Event::Tokens(tokens) => {
                    self.keep(tokens);
                    continue;
                }
                Event::Text(text) => {
                    let content = self.piece(&text);
                    self.choice(content)
                }
                Event::Sample(sample) => {
                    let content = self.piece("");
                    self.last_choice(content, &sample)
                }
                Event::Failed(error) => return Err(error.into()),
                Event::Done => {
                    self.jobs.pop_front();
                    if !self.jobs.is_empty() {
                        return Ok(false);
                    }
                    if with_usage {
                        write_event(frame, self.with_usage(Vec::new()));
                    }
                    write_event(frame, "[DONE]");
                    return Ok(true);
                }
            };
            self.envelope["choices"] = vec![choice].into();
            write_event(frame, &self.envelope);
        }
        Ok(false)
    }

    /// The field of a streamed choice that carries `text`, and its value.
    fn piece(&mut self, text: &str) -> (&'static str, Value) {
        let seen = self.bytes_seen;
        self.bytes_seen += text.len();
        match self.dialect {
            Dialect::Completion { .. } => {
                ("text", json!(text[self.hidden_bytes().saturating_sub(seen).min(text.len())..]))
            }
            Dialect::Chat if seen == 0 => ("delta", json!({"role": "assistant", "content": text})),
            Dialect::Chat => ("delta", json!({"content": text})),
        }
    }

    /// They go out with the next choice.
    fn keep(&mut self, tokens: Vec<WrittenToken>) {
        self.logprobs.get_or_insert_default().tokens.extend(tokens);
    }

    fn choice(&mut self, (field, content): (&str, Value)) -> Value {
        let logprobs = self.logprobs.as_mut().map(|pending| pending.take(self.dialect, self.jobs[0].prompt_characters));
        json!({"index": self.index, field: content, "logprobs": logprobs, "finish_reason": null})
    }

    /// The choice that ends `sample`, with what the library tells of it as extra fields.
    fn last_choice(&mut self, content: (&str, Value), sample: &Sample) -> Value {
        let mut choice = self.choice(content);
        choice["finish_reason"] = if sample.finish == Finish::Length { "length" } else { "stop" }.into();
        for (field, fact) in json!(sample).as_object().into_iter().flatten().filter(|(field, _)| *field != "text") {
            choice[field] = fact.clone();
        }
        self.tokens_written += sample.tokens;
        (self.index, self.bytes_seen) = (self.index + 1, 0);
        self.logprobs = self.logprobs.take().map(|_| Pending::default());
        choice
    }

    fn with_usage(&mut self, choices: Vec<Value>) -> &Value {
        let (read, written) = (self.tokens_read, self.tokens_written);
        self.envelope["choices"] = choices.into();
        if !self.unknown.is_empty() {
            self.envelope["unknown"] = json!(self.unknown);
        }
        self.envelope["usage"] =
            json!({"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written});
        &self.envelope
    }
}

fn write_event(frame: &mut String, data: impl ToString) {
    frame.extend(["data: ", &data.to_string(), "\n\n"]);
}

pub fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs())
}
