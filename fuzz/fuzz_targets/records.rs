//! Nested JSON, delimited tables and the known shapes of both.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (choice, bytes) = input;
    inkloom_fuzz::read_as("a.json", bytes, choice);
    inkloom_fuzz::read_as("a.csv", bytes, choice);
    inkloom_fuzz::read_as("a.csv", &[b"Author,Date,Content,Attachments\n", bytes].concat(), choice);
});
