//! Log probabilities, as OpenAI's two endpoints ask for them and give them.

use inkloom::generate::{TokenLogprob, WrittenToken};
use serde_json::{Map, Value, json};

use crate::answer::Dialect;
use crate::caps;
use crate::error::{ApiError, ApiResult};
use crate::fields::{Fields, check_cap};

/// The alternatives wanted for each token, if log probabilities are wanted at all.
pub fn asked(fields: &mut Fields, dialect: Dialect) -> ApiResult<Option<usize>> {
    let (field, top) = match (fields.take::<Value>("logprobs")?, fields.take::<usize>("top_logprobs")?) {
        (None | Some(Value::Bool(false)), None | Some(0)) => return Ok(None),
        (None | Some(Value::Bool(false)), Some(_)) => {
            return Err(ApiError::field("top_logprobs", "invalid_value", "needs logprobs to be true"));
        }
        (Some(Value::Bool(true)), top) => ("top_logprobs", top.unwrap_or(0)),
        (Some(count), _) => match count.as_u64().and_then(|count| usize::try_from(count).ok()) {
            Some(count) => ("logprobs", count),
            None => return Err(ApiError::field("logprobs", "invalid_type", "must be true, or a count")),
        },
    };
    check_cap(field, top, caps::TOP_LOGPROBS, "tokens")?;
    if dialect == (Dialect::Completion { echo: true }) {
        let complaint = "cannot go with echo; /v1/trace gives the probabilities of a prompt";
        return Err(ApiError::field("logprobs", "unsupported_parameter", complaint));
    }
    Ok(Some(top))
}

/// The tokens of one choice that have yet to be given out.
#[derive(Default)]
pub struct Pending {
    pub tokens: Vec<WrittenToken>,
    /// The characters of those before them.
    characters: usize,
}

impl Pending {
    /// `prompt` is the number of characters from which a completion's offsets count.
    pub fn take(&mut self, dialect: Dialect, prompt: usize) -> Value {
        let tokens = std::mem::take(&mut self.tokens);
        if dialect == Dialect::Chat {
            return json!({"content": tokens.iter().map(chat_entry).collect::<Vec<_>>(), "refusal": null});
        }
        let mut offsets = Vec::new();
        for WrittenToken { chosen, .. } in &tokens {
            offsets.push(prompt + self.characters);
            self.characters += chosen.bytes.iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
        }
        let top = |token: &WrittenToken| -> Map<_, _> {
            token.top.iter().chain([&token.chosen]).map(|entry| (spelling(entry), entry.logprob.into())).collect()
        };
        json!({
            "tokens": tokens.iter().map(|token| spelling(&token.chosen)).collect::<Vec<_>>(),
            "token_logprobs": tokens.iter().map(|token| token.chosen.logprob).collect::<Vec<_>>(),
            "top_logprobs": tokens.iter().map(top).collect::<Vec<_>>(),
            "text_offset": offsets,
        })
    }
}

fn chat_entry(WrittenToken { chosen, top, .. }: &WrittenToken) -> Value {
    let entry =
        |token: &TokenLogprob| json!({"token": spelling(token), "logprob": token.logprob, "bytes": token.bytes});
    let mut written = entry(chosen);
    written["top_logprobs"] = top.iter().map(entry).collect();
    written
}

/// OpenAI writes a token that is not whole characters as `bytes:\xe6\x9c`.
fn spelling(token: &TokenLogprob) -> String {
    match str::from_utf8(&token.bytes) {
        Ok(text) => text.into(),
        Err(_) => token.bytes.iter().fold("bytes:".to_owned(), |text, byte| format!("{text}\\x{byte:02x}")),
    }
}
