#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| inkloom_fuzz::import_with("config.json", bytes));
