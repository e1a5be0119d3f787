//! Constraints on lines of verse: the acrostic, and Mandarin rhyme.

use pinyin::ToPinyin;

use super::alphabet::{Alphabet, Test};
use super::dfa::Dfa;
use crate::Result;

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

/// The rhyme of a character's commonest reading.
fn rhyme_of(character: char) -> Option<u8> {
    let syllable = character.to_pinyin()?.plain();
    let (initial, written) = syllable.split_at(syllable.find(['a', 'e', 'i', 'o', 'u', 'ü'])?);
    let spoken = match (initial, written) {
        ("z" | "c" | "s" | "zh" | "ch" | "sh" | "r", "i") => return Some(RHYMES.len() as u8),
        ("j" | "q" | "x" | "y", _) if written.starts_with('u') => written.replacen('u', "ü", 1),
        ("y", "e") => "ie".to_owned(),
        _ => written.to_owned(),
    };
    RHYMES.iter().position(|finals| finals.contains(&spoken.as_str())).map(|rhyme| rhyme as u8)
}

fn ends_line(character: char) -> bool {
    matches!(character, '\n' | '，' | '。' | '？' | '！' | '；')
}

/// Whether the even lines all end on different characters. An unclosed last line counts once the text is `whole`.
pub(in crate::generate) fn rhymes_differ(text: impl Iterator<Item = char>, whole: bool) -> bool {
    let (mut lines, mut last, mut endings) = (0, None, Vec::new());
    for character in text.chain(whole.then_some('\n')) {
        if !ends_line(character) {
            last = Some(character).filter(|character| !character.is_whitespace()).or(last);
        } else if let Some(ending) = last.take() {
            lines += 1;
            if lines % 2 == 0 {
                if endings.contains(&ending) {
                    return false;
                }
                endings.push(ending);
            }
        }
    }
    true
}

pub(super) struct Verse {
    pub acrostic: Vec<char>,
    pub rhyme: bool,
    /// Whether the acrostic covers every line, as it does for an item.
    pub closed: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Place {
    /// Closed so far. Past those that matter, only odd and even are told apart.
    lines: usize,
    within_line: bool,
    /// The rhyme that the even lines have set, and that of the last character in the present one.
    rhyme: Option<u8>,
    ending: Option<u8>,
}

impl Verse {
    /// Two even lines are the fewest that can rhyme.
    fn fewest_lines(&self) -> usize {
        self.acrostic.len().max(if self.rhyme { 4 } else { 0 })
    }

    pub fn test(&self) -> Test<'_> {
        Box::new(|character| match character {
            _ if ends_line(character) || character.is_whitespace() || self.acrostic.contains(&character) => {
                character as u32 + 32
            }
            _ => rhyme_of(character).filter(|_| self.rhyme).map_or(0, |rhyme| u32::from(rhyme) + 1),
        })
    }

    fn close_line(&self, place: Place) -> Option<Place> {
        let must_rhyme = self.rhyme && place.lines % 2 == 1;
        let rhyme = if must_rhyme { Some(place.ending?) } else { place.rhyme };
        let lines = if place.lines > self.fewest_lines() { place.lines - 1 } else { place.lines + 1 };
        Some(Place { lines, within_line: false, rhyme, ending: None })
    }

    fn step(&self, place: Place, character: char) -> Option<Place> {
        if ends_line(character) && place.within_line {
            return self.close_line(place);
        }
        if character.is_whitespace() {
            return Some(place);
        }
        let may_begin = match self.acrostic.get(place.lines) {
            Some(&first) => character == first,
            None => !self.closed || self.acrostic.is_empty(),
        };
        let ending = rhyme_of(character)
            .filter(|&own| self.rhyme && place.lines % 2 == 1 && place.rhyme.is_none_or(|set| set == own));
        (!ends_line(character) && (place.within_line || may_begin)).then_some(Place {
            within_line: true,
            ending,
            ..place
        })
    }

    pub fn compile(&self, alphabet: &Alphabet) -> Result<Dfa> {
        let accepts = |&place: &Place| {
            let closed = if place.within_line { self.close_line(place) } else { Some(place) };
            Ok(closed.is_some_and(|place| place.lines >= self.fewest_lines()))
        };
        Dfa::explore(
            alphabet.len(),
            Place::default(),
            |&place, class| Ok(self.step(place, alphabet.examples[class])),
            accepts,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rhymes_follow_sound_rather_than_spelling() {
        let groups = [
            "花家瓜",
            "月雪夜别",
            "歌河",
            "知词日",
            "衣西",
            "雨去绿",
            "书无",
            "山天圆船",
            "云春心门",
            "风情",
            "东雄",
            "秋楼",
            "归飞",
        ];
        for (index, group) in groups.iter().enumerate() {
            let first = |group: &str| rhyme_of(group.chars().next().unwrap()).unwrap();
            assert!(group.chars().all(|character| rhyme_of(character) == Some(first(group))), "{group}");
            assert!(groups[..index].iter().all(|other| first(other) != first(group)), "{group}");
        }
        assert_eq!(rhyme_of('a'), None);
    }
}
