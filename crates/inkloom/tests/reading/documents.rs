//! Subtitles, web pages, books and Word files.

use inkloom::corpus::Layout;

use crate::support::*;

/// A book whose reading order is not the order of its files.
fn epub(first_chapter: &str, more: &[(&str, &[u8])]) -> Vec<u8> {
    let container = r#"<container><rootfiles><rootfile full-path="OPS/b.opf" media-type="application/oebps-package+xml"/></rootfiles></container>"#;
    let item = |id, properties| {
        format!(r#"<item id="{id}" href="{id}.xhtml" media-type="application/xhtml+xml" {properties}/>"#)
    };
    let items = item("a", "") + &item("z", "") + &item("toc", r#"properties="nav""#);
    let spine = r#"<itemref idref="toc"/><itemref idref="z"/><itemref idref="a"/>"#;
    let package =
        format!(r#"<package version="3.0"><metadata/><manifest>{items}</manifest><spine>{spine}</spine></package>"#);
    let files: [(&str, &[u8]); 6] = [
        ("mimetype", b"application/epub+zip"),
        ("META-INF/container.xml", container.as_bytes()),
        ("OPS/b.opf", package.as_bytes()),
        ("OPS/a.xhtml", b"<html><head><title/></head><body><p>Then sun.</p></body></html>"),
        ("OPS/toc.xhtml", b"<html><body><p>Contents</p></body></html>"),
        ("OPS/z.xhtml", first_chapter.as_bytes()),
    ];
    zip(&[&files, more].concat())
}

fn docx(prolog: &str, body: &str) -> Vec<u8> {
    let xml = format!(r#"{prolog}<w:document xmlns:w="w"><w:body>{body}</w:body></w:document>"#);
    let footnotes = b"<w:footnotes><w:p><w:t>Ibid.</w:t></w:p></w:footnotes>";
    zip(&[
        ("[Content_Types].xml", b"<Types/>"),
        ("word/document.xml", xml.as_bytes()),
        ("word/footnotes.xml", footnotes),
    ])
}

#[test]
fn subtitles_give_their_spoken_lines() {
    let subrip = "1\n00:00:01,000 --> 00:00:02,000\n{\\an8}<i>Is the boat\nready?</i>\n\n2\n0:00:03.5 --> 0:00:04.5\n\n\
        3\n00:00:05,000 --> 00:00:06,000\n- 1 < 2 & more.\n- 42\n";
    let webvtt = "WEBVTT\nKind: captions\n\nNOTE not spoken\n\nopening\n00:01.000 --> 00:02.000 line:0\nIs the <c.red>boat</c> ready?\n\n\
        00:05.000 --> 00:06.000\n<v Ada>1 &lt; 2 &amp; more.\n<v Bo>42";
    for (name, text) in [("a.srt", subrip), ("a.txt", subrip), ("a.vtt", webvtt)] {
        assert_eq!(shown(&read(name, text, "")), ["Is the boat ready?", "1 < 2 & more.", "42"], "{name}");
    }
    assert_noted(&read("a.srt", format!("{subrip}\nno time code"), ""), "1 line between the cues");
    let rolling =
        "WEBVTT\n\n00:01.000 --> 00:02.000\n \nrow<00:01.500><c> on</c>\n\n00:02.000 --> 00:03.000\nrow on\nhome\n";
    assert_eq!(shown(&read("a.vtt", rolling, "")), ["row on", "home"]);
    assert_refused(try_read("a.srt", "Oban\nWick", ""), &["no time codes"]);
}

#[test]
fn a_page_gives_its_prose() {
    let page = "<!DOCTYPE html><title>Log</title><style>p { top: 0 }</style><script>if (a <b) write('<p>')</script>\
        <nav><a>Home</a></nav><h1>Day&nbsp;one</h1><p>Rope &amp;\n  <i>tar</i>.<br>Fog.<p><ruby>海<rt>うみ</ruby>。<pre>\n a\n  b\n</pre>";
    let corpus = read("a.html", page, "");
    assert_eq!(
        (corpus.layout(), shown(&corpus)),
        (Layout::Text, vec!["Day one\n\nRope & tar.\nFog.\n\n海。\n\n a\n  b".into()])
    );
    assert_eq!(shown(&read("a.html", "Log in<main>Fog.</main>About us", "")), ["Fog."]);
    assert_eq!(shown(&read("a.htm", b"<meta charset=gbk><li>\xba\xd3<li>\xc1\xf7", "")), ["河", "流"]);
    assert_eq!(shown(&read("a.html", "<div>".repeat(100_000) + "Deep down.", "")), ["Deep down."]);
    assert_refused(try_read("messages.html", r#"<div class="message default clearfix">hi"#, ""), &["JSON"]);
}

#[test]
fn a_book_is_read_in_order() {
    let fonts = br#"<encryption><CipherReference URI="OPS/serif.otf"/></encryption>"#;
    let corpus = read("a.epub", epub("<html><p>First fog</p></html>", &[("META-INF/encryption.xml", fonts)]), "");
    assert_eq!((corpus.layout(), shown(&corpus)), (Layout::Text, vec!["First fog\n\nThen sun.".into()]));
}

#[test]
fn an_encrypted_book_is_refused() {
    let list = br#"<encryption><CipherReference URI="OPS/z.xhtml"/></encryption>"#;
    assert_refused(try_read("a.epub", epub("x9#", &[("META-INF/encryption.xml", list)]), ""), &["a.epub", "encrypted"]);
}

#[test]
fn a_word_file_gives_its_paragraphs() {
    let body = "<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>Rope &amp; </w:t></w:r><w:del><w:delText>pitch</w:delText></w:del>\
        <w:r><w:t>tar.</w:t><w:br/><w:instrText>PAGE</w:instrText><w:t>Fog.</w:t></w:r></w:p><w:p/><w:p><w:r><w:t>Sun.</w:t></w:r></w:p>";
    assert_eq!(shown(&read("a.docx", docx("", body), "")), ["Rope & tar.\nFog.\n\nSun."]);
    assert_eq!(
        shown(&read("a.docx", docx("", "<w:p><w:t>Oban</w:t></w:p><w:p><w:t>Wick</w:t></w:p>"), "")),
        ["Oban", "Wick"]
    );
    assert_noted(&read("a.docx", docx("", body), ""), "5 characters of footnotes");
    assert_refused(try_read("a.zip", docx("", body), ""), &["office document"]);
}

#[test]
fn xml_entities_are_never_expanded() {
    let prolog = r#"<!DOCTYPE a [<!ENTITY a "ha"><!ENTITY b "&a;&a;&a;">]>"#;
    assert_refused(try_read("a.docx", docx(prolog, "<w:t>&b;</w:t>"), ""), &["XML entities"]);
    let corpus = read("a.epub", epub(&format!("{prolog}<html><p>&b;</p></html>"), &[]), "");
    assert_eq!(shown(&corpus), ["&b;\n\nThen sun."]);
    assert_noted(&corpus, "2 XML entity declarations");
}

#[test]
fn subtitles_keep_signs_and_add_no_readings_or_spaces() {
    let cues = "WEBVTT\n\n00:01.000 --> 00:02.000\n-5 degrees\n\n00:03.000 --> 00:04.000\n<ruby>海<rt>うみ</rt></ruby>が\n青い";
    assert_eq!(shown(&read("a.vtt", cues, "")), ["-5 degrees", "海が青い"]);
}

#[test]
fn an_open_button_hides_only_itself() {
    let page = "<div><button><div>Menu</div>More</div>Fog.<button>Share<p>Sun.";
    assert_eq!(shown(&read("a.html", page, "--as text")), ["Fog.\n\nSun."]);
    let page = "a<center>b</center>c<legend>d</legend>e<details>f</details>g";
    assert_eq!(shown(&read("a.html", page, "--as text")), ["a\nb\nc\nd\ne\nf\ng"]);
}
