//! What chat programs write in a person's name. In these phrases, `*` stands for any text, and `@` for the sender.

use std::borrow::Cow;

pub const MESSENGER: &[&str] = &[
    "@ sent an attachment.",
    "@ sent a photo.",
    "@ sent a video.",
    "@ sent a sticker.",
    "@ sent a voice message.",
    "@ shared a story.",
    "@ unsent a message",
    "@ joined the group.",
    "@ left the group.",
    "@ added * to the group.",
    "@ removed * from the group.",
    "@ named the group *.",
    "@ changed the group photo.",
    "@ changed the theme to *.",
    "@ changed the chat theme to *.",
    "@ set the nickname for *.",
    "@ set your nickname to *.",
    "@ set his own nickname to *.",
    "@ set her own nickname to *.",
    "@ set their own nickname to *.",
    "@ started a call.",
    "@ started a video chat",
    "@ started an audio call",
    "@ joined the call.",
    "@ joined the video chat.",
    "@ reacted * to your message",
    "@ liked a message",
    "The call ended.",
    "The video call ended.",
    "The video chat ended.",
    "* poll has multiple updates.",
    "Liked a message",
    "Reacted * to your message",
    "This poll is no longer available.",
    "You are now connected on Messenger*",
];

pub const DISCORD: &[&str] = &[
    "Pinned a message.",
    "Joined the server.",
    "Started a thread.",
    "Started a call*.",
    "Added * to the group.",
    "Removed * from the group.",
    "Left the group.",
    "Changed the channel name*",
    "Changed the channel icon.",
];

const WHATSAPP: &[&str] = &[
    "null",
    "image omitted",
    "video omitted",
    "audio omitted",
    "sticker omitted",
    "GIF omitted",
    "Contact card omitted",
    "*document omitted",
    "Missed voice call",
    "Missed video call",
    "Waiting for this message*",
    "Messages and calls are end-to-end encrypted*",
    "location: https://*",
    "live location shared",
    "POLL:\n*",
    "This message was deleted",
    "You deleted this message",
    "Diese Nachricht wurde gelöscht",
    "Du hast diese Nachricht gelöscht",
    "Se eliminó este mensaje",
    "Eliminaste este mensaje",
    "Ce message a été supprimé",
    "Vous avez supprimé ce message",
    "Mensagem apagada",
    "Questo messaggio è stato eliminato",
    "Hai eliminato questo messaggio",
];

/// An iPhone puts this mark before all words that are WhatsApp's own.
pub const LEFT_TO_RIGHT: char = '\u{200e}';

pub fn is_among(phrases: &[&str], text: &str) -> bool {
    phrases.iter().any(|phrase| fits(phrase, text))
}

/// A notice calls the sender by the whole name, by the first name, or "You".
pub fn is_notice(phrases: &[&str], sender: &str, text: &str) -> bool {
    let (text, first_name) = (text.trim_end(), sender.split(' ').next().unwrap_or(sender));
    let deeds = [sender, first_name, "You"].map(|subject| text.strip_prefix(subject));
    phrases.iter().any(|phrase| match phrase.strip_prefix('@') {
        Some(phrase) => deeds.iter().flatten().any(|deed| fits(phrase, deed)),
        None => fits(phrase, text),
    })
}

fn fits(phrase: &str, text: &str) -> bool {
    match phrase.split_once('*') {
        Some((start, end)) => text.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => text == phrase || text.strip_suffix('.') == Some(phrase),
    }
}

pub fn is_direction_mark(character: char) -> bool {
    matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn without_direction_marks(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || !text.contains(is_direction_mark) {
        return text.into();
    }
    text.replace(is_direction_mark, "").into()
}

/// What the sender wrote in a WhatsApp message, which may be nothing, or only a caption.
pub fn own_words(message: &str, has_attachment: bool) -> &str {
    let mut words = trim(message);
    if let Some((before, after)) = words.split_once(LEFT_TO_RIGHT)
        && (has_attachment || after.rsplit(LEFT_TO_RIGHT).next().is_some_and(|last| is_among(WHATSAPP, last)))
    {
        // An iPhone lists a document as `name • 3 pages`.
        let is_document = before.ends_with(" • ") || before.contains(" • ") && !has_attachment;
        words = if is_document { "" } else { trim(before) };
    }
    if let Some((before, last)) = words.rfind('<').map(|start| words.split_at(start))
        && is_placeholder(last)
    {
        let is_aside = last[1..].starts_with(char::is_lowercase) && before.ends_with(' ') && !last.contains(": ");
        words = if is_aside { words } else { trim(before) };
    }
    let (first_line, caption) = words.split_once('\n').unwrap_or((words, ""));
    if is_placeholder(trim(first_line)) || is_attachment(trim(first_line)) {
        words = trim(caption);
    }
    if is_among(WHATSAPP, words) { "" } else { words }
}

fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || is_direction_mark(c))
}

/// Such as `<Media omitted>`, `<attached: 1.jpg>` and `<This message was edited>`, in any language.
fn is_placeholder(text: &str) -> bool {
    text.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')).is_some_and(|inside| {
        trim(inside).starts_with(char::is_alphabetic)
            && (inside.contains(' ') || !inside.is_ascii())
            && !inside.contains(['<', '>', '=', '\n'])
    })
}

/// Such as `IMG-1.jpg (file attached)`, in any language.
fn is_attachment(line: &str) -> bool {
    const EXTENSIONS: &[&str] =
        &["jpg", "jpeg", "png", "webp", "gif", "mp4", "opus", "m4a", "mp3", "aac", "pdf", "vcf", "docx", "xlsx", "zip"];
    let Some((file, remark)) = line.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (")) else { return false };
    let is_sentence = trim(file).contains(' ') && remark.split(' ').count() > 2;
    !is_sentence && trim(file).rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
}
