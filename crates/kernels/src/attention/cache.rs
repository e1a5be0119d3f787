//! The keys and values of one sequence in one layer.

use std::sync::Arc;

use super::heads::Heads;
use crate::product::Panels;
use crate::{Element, Format, LANES, Matrix, View};

pub(super) const PAGE_TOKENS: usize = 64;

/// Packed as the products read them, head after head.
#[derive(Clone, Debug)]
pub(super) struct Page {
    format: Format,
    /// A panel for each line of tokens.
    keys: Matrix,
    /// A panel for each line of a head.
    values: Matrix,
}

impl Page {
    fn new(heads: Heads, format: Format) -> Self {
        let panels = |inputs: usize, outputs: usize| {
            Matrix::zeros(heads.keys * outputs / LANES, format.words(inputs) * LANES, Element::F32)
        };
        Self { format, keys: panels(heads.width(), PAGE_TOKENS), values: panels(PAGE_TOKENS, heads.width()) }
    }

    /// Multiplies queries, and gives their scores for the first `tokens`, in whole lines.
    pub fn keys(&self, heads: Heads, head: usize, tokens: usize) -> Panels<'_> {
        let all = Panels { panels: self.keys.view(), format: self.format, inputs: heads.width() };
        all.outputs_in(head * PAGE_TOKENS..head * PAGE_TOKENS + tokens)
    }

    /// Multiplies the weights of the first `tokens`, in whole lines.
    pub fn values(&self, heads: Heads, head: usize, tokens: usize) -> Panels<'_> {
        Panels { panels: self.values.view(), format: self.format, inputs: tokens }.outputs_in(heads.columns(head))
    }

    /// `keys` and `values` are one token's, as words of the page's format.
    fn set(&mut self, heads: Heads, token: usize, keys: &[u32], values: &[u32]) {
        let (mut key_panels, mut value_panels) = (self.keys.view_mut(), self.values.view_mut());
        for (head, keys) in keys.chunks(self.format.words(heads.width())).enumerate() {
            let panel = key_panels.row_mut((head * PAGE_TOKENS + token) / LANES).words.as_chunks_mut::<LANES>().0;
            panel.iter_mut().zip(keys).for_each(|(line, &word)| line[token % LANES] = word);
        }
        for (index, values) in values.chunks(self.format.words(LANES)).enumerate() {
            let panel = value_panels.row_mut(index).words.as_chunks_mut::<LANES>().0;
            if self.format == Format::F32 {
                panel[token].copy_from_slice(values);
            } else {
                // A word holds a value of two tokens in a row, of which this one's half is still zero.
                let halves: &[u16] = bytemuck::cast_slice(values);
                let shift = 16 * (token % 2);
                panel[token / 2].iter_mut().zip(halves).for_each(|(word, &half)| *word |= u32::from(half) << shift);
            }
        }
    }
}

/// Clones share their pages, and copy one only to write to it, so a fork is almost free.
#[derive(Clone, Debug, Default)]
pub struct KvCache {
    pub(super) pages: Vec<Arc<Page>>,
    len: usize,
}

impl KvCache {
    /// The tokens that it holds.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Adds a token for each row of `keys` and `values`, which are stored as `format` multiplies them.
    pub(super) fn append(&mut self, heads: Heads, format: Format, keys: View, values: View) {
        for row in 0..keys.rows {
            if self.len == self.pages.len() * PAGE_TOKENS {
                self.pages.push(Page::new(heads, format).into());
            }
            let page = Arc::make_mut(&mut self.pages[self.len / PAGE_TOKENS]);
            assert_eq!(page.format, format, "a cache keeps its format");
            page.set(heads, self.len % PAGE_TOKENS, keys.row(row).words, values.row(row).words);
            self.len += 1;
        }
    }
}
