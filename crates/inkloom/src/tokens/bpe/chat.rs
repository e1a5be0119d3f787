//! A conversation to ids, by the model's chat template.

use std::io::Cursor;

use aho_corasick::{AhoCorasick, MatchKind};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, context};

use super::Special;
use super::encoder::Encoder;
use crate::tokens::{Token, Turn};

/// For a model without a template, and for a conversation that its template refuses.
pub(crate) const PLAIN_TEMPLATE: &str = "{{ bos_token }}\
    {% for message in messages %}{{ message.role | capitalize }}:\n{{ message.content }}\n{% endfor %}\
    {% if add_generation_prompt %}{{ 'Assistant:\\n' }}{% endif %}";

/// Goes before what could be the start of a special token's name in a message, so that it stays text. Unicode keeps this
/// code point for a program's own use.
const ESCAPE: char = '\u{fdd0}';

/// A template is foreign code. These are the instructions that it may run, and the bytes that it may add, for each turn.
const FUEL_PER_TURN: u64 = 20_000;
const BYTES_PER_TURN: usize = 16_384;

#[derive(Debug)]
pub(super) struct Chat {
    environment: Environment<'static>,
    /// Finds the names of `special_tokens`.
    names: AhoCorasick,
    special_tokens: Vec<Token>,
    /// The characters that those names begin with.
    initials: Vec<char>,
}

impl Chat {
    pub fn new(template: Option<&str>, specials: &[Special], start: &str, end: &str) -> Result<Self, String> {
        let mut environment = Environment::new();
        // As `transformers` sets up Jinja.
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
        environment.set_syntax(syntax.expect("the usual delimiters"));
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_global("bos_token", start);
        environment.add_global("eos_token", end);
        environment.add_template("plain", PLAIN_TEMPLATE).expect("a sound template");
        if let Some(template) = template {
            // A model whose template does not compile still writes prose, and says that it has no template.
            let _ = environment.add_template_owned("own", template.to_owned());
        }

        let names = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(specials.iter().map(|special| &special.name))
            .map_err(|fault| format!("its special tokens cannot be used: {fault}"))?;
        let mut initials: Vec<char> = specials.iter().filter_map(|special| special.name.chars().next()).collect();
        initials.sort_unstable();
        initials.dedup();
        Ok(Self {
            environment,
            names,
            special_tokens: specials.iter().map(|special| special.token).collect(),
            initials,
        })
    }

    pub fn has_own_template(&self) -> bool {
        self.environment.get_template("own").is_ok()
    }

    /// Appends the ids of `conversation`, up to where the next answer begins.
    pub fn encode(&self, conversation: &[Turn], encoder: &Encoder, ids: &mut Vec<Token>) {
        let contents: Vec<String> = conversation.iter().map(|turn| self.escape(turn.content)).collect();
        let turns: Vec<Turn> =
            conversation.iter().zip(&contents).map(|(turn, content)| Turn { content, ..*turn }).collect();
        let text = self.render("own", &turns).or_else(|| self.render("plain", &turns)).unwrap_or_default();

        let mut done = 0;
        for name in self.names.find_iter(&text).filter(|name| !text[..name.start()].ends_with(ESCAPE)) {
            encoder.encode(&text[done..name.start()].replace(ESCAPE, ""), ids);
            ids.push(self.special_tokens[name.pattern()]);
            done = name.end();
        }
        encoder.encode(&text[done..].replace(ESCAPE, ""), ids);
    }

    fn escape(&self, content: &str) -> String {
        let mut escaped = String::with_capacity(content.len());
        for character in content.chars().filter(|&character| character != ESCAPE) {
            if self.initials.binary_search(&character).is_ok() {
                escaped.push(ESCAPE);
            }
            escaped.push(character);
        }
        escaped
    }

    fn render(&self, template: &str, turns: &[Turn]) -> Option<String> {
        let mut environment = self.environment.clone();
        environment.set_fuel(Some(FUEL_PER_TURN * turns.len() as u64));
        let mut text =
            Cursor::new(vec![0; turns.iter().map(|turn| turn.content.len() + BYTES_PER_TURN).sum()].into_boxed_slice());
        let variables = context! { messages => Serde(turns), add_generation_prompt => true, enable_thinking => false };
        environment.get_template(template).ok()?.render_captured_to(variables, &mut text).ok()?;
        let written = &text.get_ref()[..text.position() as usize];
        str::from_utf8(written).ok().filter(|text| !text.is_empty()).map(str::to_owned)
    }
}
