#![no_main]

use inkloom_fuzz::{import_with, load_raw_and_mended};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| load_raw_and_mended(bytes, |bytes| import_with("model.safetensors", bytes)));
