#![no_main]

use inkloom::train::Checkpoint;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| inkloom_fuzz::load_raw_and_mended(bytes, Checkpoint::from_bytes));
