//! Mandarin rhyme.

use std::ops::RangeInclusive;

use pinyin::ToPinyin;

/// The characters that may have a reading.
pub(super) const HAN: [RangeInclusive<char>; 4] =
    ['\u{3007}'..='\u{3007}', '\u{3400}'..='\u{9fff}', '\u{f900}'..='\u{faff}', '\u{20000}'..='\u{2a6df}'];

/// Characters whose reading at the end of a line is not their commonest: those of their dictionary readings that
/// rhyme with their partners in the Tang poems.
const AT_LINE_END: [(&str, &str); 20] = [
    ("还還", "huan"),
    ("斜", "xia"),
    ("都", "du"),
    ("衰", "cui"),
    ("差", "ci"),
    ("蘋", "pin"),
    ("莎", "suo"),
    ("邪", "ya"),
    ("薄", "bo"),
    ("咽", "ye"),
    ("不", "fou"),
    ("殷", "yan"),
    ("阿", "e"),
    ("模", "mu"),
    ("铛鐺", "cheng"),
    ("了", "liao"),
    ("鞞", "bi"),
    ("饧餳", "xing"),
    ("泷瀧", "shuang"),
    ("氓", "meng"),
];

/// The finals of the eighteen rhymes, less the buzzed `i`. Characters that share one also rhyme in the thirteen tracks
/// and the fourteen new rhymes, which only merge them.
const RHYMES: [&[&str]; 17] = [
    &["a", "ia", "ua"],
    &["o", "uo"],
    &["e"],
    &["ie", "üe"],
    &["er"],
    &["i"],
    &["ei", "ui"],
    &["ai", "uai"],
    &["u"],
    &["ü"],
    &["ou", "iu"],
    &["ao", "iao"],
    &["an", "ian", "uan", "üan"],
    &["en", "in", "un", "ün"],
    &["ang", "iang", "uang"],
    &["eng", "ing"],
    &["ong", "iong"],
];

/// The rhyme of a character at the end of a line.
pub(super) fn rhyme_of(character: char) -> Option<u8> {
    if !HAN.iter().any(|range| range.contains(&character)) {
        return None;
    }
    let syllable = match AT_LINE_END.iter().find(|(characters, _)| characters.contains(character)) {
        Some((_, reading)) => reading,
        None => character.to_pinyin()?.plain(),
    };
    let (initial, written) = syllable.split_at(syllable.find(['a', 'e', 'i', 'o', 'u', 'ü'])?);
    let spoken = match (initial, written) {
        ("z" | "c" | "s" | "zh" | "ch" | "sh" | "r", "i") => return Some(RHYMES.len() as u8),
        ("j" | "q" | "x" | "y", _) if written.starts_with('u') => written.replacen('u', "ü", 1),
        ("y", "e") => "ie".to_owned(),
        _ => written.to_owned(),
    };
    RHYMES.iter().position(|finals| finals.contains(&spoken.as_str())).map(|rhyme| rhyme as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rhymes_follow_sound_rather_than_spelling() {
        let groups = [
            "花家瓜斜",
            "月雪夜别",
            "歌河",
            "知词日",
            "衣西",
            "雨去绿",
            "书无都",
            "山天圆船还還",
            "云春心门",
            "风情",
            "东雄",
            "秋楼",
            "归飞衰",
            "来开",
        ];
        for (index, group) in groups.iter().enumerate() {
            let first = |group: &str| rhyme_of(group.chars().next().unwrap()).unwrap();
            assert!(group.chars().all(|character| rhyme_of(character) == Some(first(group))), "{group}");
            assert!(groups[..index].iter().all(|other| first(other) != first(group)), "{group}");
        }
        assert_eq!(rhyme_of('a'), None);
    }
}
