#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| inkloom_fuzz::load_raw_and_mended(bytes, inkloom::Model::from_bytes));
