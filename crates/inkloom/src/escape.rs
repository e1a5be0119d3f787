//! Text on one line, as items are printed and as arguments are typed.

/// `text` with `\n` for each line break, and `\\` for each backslash.
pub fn escaped(text: &str) -> String {
    text.replace('\\', r"\\").replace('\n', r"\n")
}

/// The reverse of [`escaped`]. A backslash before any other character stands for itself.
pub fn unescaped(text: &str) -> String {
    unescape(text, |part| part.replace(r"\n", "\n"))
}

/// As [`unescaped`], and `\t` is a tab: for arguments in which a tab ends a query.
pub fn unescaped_with_tabs(text: &str) -> String {
    unescape(text, |part| part.replace(r"\n", "\n").replace(r"\t", "\t"))
}

fn unescape(text: &str, between_backslashes: impl Fn(&str) -> String) -> String {
    text.split(r"\\").map(between_backslashes).collect::<Vec<_>>().join(r"\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_from_its_line() {
        for text in [r"C:\new", "a\nb", "\\\n", r"\\n\", "\n\\n\n"] {
            assert!(!escaped(text).contains('\n'));
            assert_eq!(unescaped(&escaped(text)), text);
        }
        assert_eq!(unescaped(r"C:\temp\new"), "C:\\temp\new");
        assert_eq!(unescaped_with_tabs(r"a\tb\\t"), "a\tb\\t");
    }
}
