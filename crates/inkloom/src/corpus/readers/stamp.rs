//! Time stamps, as chat programs write them in any locale. They serve only to find long silences.

use chrono::NaiveDate;

use super::cells::month_number;

const MINUTES_IN_DAY: i64 = 24 * 60;
const LONGEST_STAMP_BYTES: usize = 80;
/// The zero of ASCII, Arabic, Persian, Devanagari and Bengali digits.
const ZEROS: [char; 5] = ['0', '٠', '۰', '०', '০'];
const MORNING: &[&str] =
    &["am", "vorm", "morgens", "上午", "凌晨", "清晨", "早上", "午前", "오전", "ص", "öö", "sa", "πμ", "pg"];
const AFTERNOON: &[&str] =
    &["pm", "nachm", "abends", "下午", "中午", "傍晚", "晚上", "午後", "오후", "م", "ös", "ch", "μμ", "ptg"];

#[derive(Clone, Copy)]
pub struct Stamp {
    /// In the order written, which only a whole chat can reveal.
    date: [u32; 3],
    minute_of_day: u32,
}

/// Where a date has its year, its month and its day.
#[derive(Clone, Copy)]
pub struct DateOrder([usize; 3]);

struct Number {
    value: u32,
    follows_colon: bool,
}

impl Stamp {
    /// Reads a date of three parts and a time of day, in either order.
    pub fn parse(text: &str) -> Option<Self> {
        if text.len() > LONGEST_STAMP_BYTES {
            return None;
        }
        let (numbers, letters) = scan(text);
        let is_clock_first = numbers.get(1)?.follows_colon;
        let (date, clock) = if is_clock_first {
            let (clock, date) = numbers.split_last_chunk::<3>()?;
            (date, clock)
        } else {
            numbers.split_first_chunk::<3>()?
        };
        let [hour, minute] = clock.first_chunk::<2>()?.each_ref().map(|number| number.value);
        let says = |words: &[&str]| words.iter().any(|word| letters.ends_with(word));
        if hour > 24 || minute > 59 || date.iter().any(|number| number.follows_colon || number.value > 9999) {
            return None;
        }
        let hour = match hour {
            _ if letters.is_empty() => hour,
            ..12 if says(AFTERNOON) => hour + 12,
            12 if says(MORNING) => 0,
            _ => hour,
        };
        Some(Self { date: date.each_ref().map(|number| number.value), minute_of_day: hour * 60 + minute })
    }

    /// Milliseconds since 1970, if the date exists in that order.
    pub fn time(self, order: DateOrder) -> Option<i64> {
        let [year, month, day] = order.0.map(|place| self.date[place]);
        let days = NaiveDate::from_ymd_opt(year as i32, month, day)?.to_epoch_days();
        Some((i64::from(days) * MINUTES_IN_DAY + i64::from(self.minute_of_day)) * 60_000)
    }
}

impl DateOrder {
    const ALL: [Self; 3] = [Self([2, 1, 0]), Self([2, 0, 1]), Self([0, 1, 2])];

    /// The order in which the fewest dates are impossible, and then in which the messages lie closest together.
    pub fn of(stamps: impl Iterator<Item = Stamp>) -> Self {
        let mut days: Vec<Stamp> = Vec::new();
        for stamp in stamps {
            if days.last().is_none_or(|last| last.date != stamp.date) {
                days.push(stamp);
            }
        }
        let misfit = |order: &Self| {
            let times: Vec<i64> = days.iter().filter_map(|stamp| stamp.time(*order)).collect();
            let gaps: u64 = times.windows(2).map(|pair| pair[0].abs_diff(pair[1]) / 60_000).sum();
            (days.len() - times.len(), gaps)
        };
        Self::ALL.into_iter().min_by_key(misfit).expect("there are orders")
    }
}

/// Reads seconds or milliseconds, and gives milliseconds.
pub fn unix_time(text: &str) -> Option<i64> {
    const FIRST_IN_MILLISECONDS: i64 = 100_000_000_000;
    let time: i64 = text.parse().ok()?;
    Some(if time < FIRST_IN_MILLISECONDS { time.saturating_mul(1000) } else { time })
}

fn digit(character: char) -> Option<u32> {
    ZEROS.iter().find_map(|&zero| (character as u32).checked_sub(zero as u32).filter(|&value| value < 10))
}

/// The numbers, with a month's name among them as its number, and the other letters in lower case.
fn scan(mut text: &str) -> (Vec<Number>, String) {
    let (mut numbers, mut letters) = (Vec::with_capacity(8), String::new());
    let mut follows_colon = false;
    while let Some(first) = text.chars().next() {
        let run = |belongs: fn(char) -> bool| &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())];
        let token = if digit(first).is_some() {
            let digits = run(|c| digit(c).is_some());
            let push_digit = |value: u32, digit| value.saturating_mul(10).saturating_add(digit);
            numbers.push(Number { value: digits.chars().filter_map(digit).fold(0, push_digit), follows_colon });
            digits
        } else if first.is_alphabetic() {
            let word = run(char::is_alphabetic);
            match month_number(word).filter(|_| numbers.len() < 3) {
                Some(value) => numbers.push(Number { value, follows_colon }),
                None => letters.extend(word.chars().flat_map(char::to_lowercase)),
            }
            word
        } else {
            &text[..first.len_utf8()]
        };
        follows_colon = first == ':';
        text = &text[token.len()..];
    }
    (numbers, letters)
}
