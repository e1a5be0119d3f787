//! Chat logs and their stamps, subtitles, document markers and the choice of layout.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (choice, bytes) = input;
    inkloom_fuzz::read_as("a.txt", bytes, choice);
    inkloom_fuzz::read_as("a.srt", bytes, choice);
    inkloom_fuzz::read_as("a.txt", &[b"==========\nGuild: a\n", bytes].concat(), choice);
});
