//! Zip and tar archives.

use tar::{Builder, Header};

use crate::support::*;

fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, *bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn an_archive_is_a_folder() {
    let files: [(&str, &[u8]); 7] = [
        ("./c.txt", b"third"),
        ("b/inner.txt.gz", &gzip(b"second")),
        ("a.txt", b"first"),
        ("index.csv", b"a,b"),
        ("__MACOSX/._a.txt", b"fork"),
        ("cover.png", b"\x89PNG\r\n"),
        ("more.zip", &zip(&[("d.txt", b"fourth")])),
    ];
    for (name, bytes) in
        [("a.zip", zip(&files)), ("a.tar", tar(&files)), ("a.tgz", gzip(&tar(&files))), ("a", gzip(&zip(&files)))]
    {
        let corpus = read(name, bytes, "--as text");
        assert_eq!(shown(&corpus), ["first", "second", "third"], "{name}");
        assert_eq!(corpus.files().len(), 1);
        for words in ["1 hidden", "1 file without text", "1 table", "1 archive inside"] {
            assert_noted(&corpus, words);
        }
    }
}

#[test]
fn an_archive_that_is_cut_short_is_refused() {
    let text = WRAPPED.repeat(50);
    let files = [("a.txt", text.as_bytes())];
    for (name, bytes) in [("a.zip", zip(&files)), ("a.tar", tar(&files)), ("a.tar.gz", gzip(&tar(&files)))] {
        assert_refused(try_read(name, &bytes[..bytes.len() * 3 / 4], ""), &[name, "cut short"]);
    }
}

#[test]
fn an_archive_that_unpacks_past_the_limit_is_refused() {
    let mut header = Header::new_gnu();
    header.set_size(250_000_001);
    header.set_cksum();
    assert_refused(try_read("a.tar.gz", gzip(header.as_bytes()), ""), &["a.tar.gz", "250 MB"]);
    let half = gzip(&vec![b'a'; 1_000_000]).repeat(126);
    assert_refused(try_read("a.zip", zip(&[("a.gz", &half), ("b.gz", &half)]), ""), &["a.zip", "250 MB"]);
}
