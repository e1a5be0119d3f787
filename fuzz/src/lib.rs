//! What the fuzz targets share.

/// Gives `load` the bytes as they are, and again with the header's stated length mended. Without that, nearly every
/// edit that lengthens or shortens the header would be refused before it is looked at.
pub fn load_raw_and_mended<T>(bytes: &[u8], load: impl Fn(&[u8]) -> inkloom::Result<T>) {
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
