//! What the fuzz targets share.

use inkloom::{Corpus, Layout, ReadOptions};

/// Reads the bytes as a file of that name, with options that `choice` picks, and checks the items if there are any.
pub fn read_as(name: &str, bytes: &[u8], choice: u8) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    let mut options = ReadOptions::default();
    match choice % 8 {
        0 => options.layout = Some(Layout::Lines),
        1 => options.layout = Some(Layout::Chat),
        2 => options.speaker = Some("a".into()),
        3 => (options.column, options.label_column) = (Some("a.text".into()), Some("b".into())),
        _ => {}
    }
    let Ok(corpus) = Corpus::read(&[path], &options) else { return };
    for (index, item) in corpus.items().enumerate() {
        assert!(!item.text.is_empty());
        assert_eq!(item.query.is_empty(), !corpus.layout().has_queries());
        assert_eq!(item.label.is_none(), corpus.labels().is_empty());
        assert!(corpus.earlier_turns(index).all(|turn| !turn.text.is_empty()));
    }
}

/// Gives `load` the bytes as they are, and again with the header's stated length mended. Without that, nearly every
/// edit that lengthens or shortens the header would be refused before it is looked at.
pub fn load_raw_and_mended<T>(bytes: &[u8], load: impl Fn(&[u8]) -> T) {
    let _ = load(bytes);
    if let Some(mended) = with_true_header_length(bytes).filter(|mended| mended != bytes) {
        let _ = load(&mended);
    }
}

fn with_true_header_length(bytes: &[u8]) -> Option<Vec<u8>> {
    let rest = bytes.get(size_of::<u64>()..)?;
    let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<serde_json::Value>();
    values.next()?.ok()?;
    let padding = rest[values.byte_offset()..].iter().take_while(|&&byte| byte == b' ').count();
    Some([&((values.byte_offset() + padding) as u64).to_le_bytes(), rest].concat())
}

/// Imports each family's tiny checkpoint with `bytes` in the place of one `file`, and reads the weights if that works.
pub fn import_with(file: &str, bytes: &[u8]) {
    for family in ["gpt2", "llama", "qwen2", "qwen3"] {
        let folder = format!("{}/../crates/inkloom/tests/fixtures/{family}", env!("CARGO_MANIFEST_DIR"));
        let read = |name: &str| {
            if name == file { Some(bytes.to_vec()) } else { std::fs::read(format!("{folder}/{name}")).ok() }
        };
        if let Ok(model) = inkloom::formats::import_from_memory(read) {
            model.weights().for_each(drop);
            model.card().tokenizer.encode("Aé 月 12\n", &mut Vec::new());
        }
    }
}
