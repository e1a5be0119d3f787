// Text from users and models enters the page only as text nodes, through these.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const errorLine = (error) => element("p", { className: "error", role: "alert" }, visible(error.message));

const CONTROL_PICTURES = 0x2400;
const INVISIBLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Shows control characters, and those that would reorder the text around them. */
export function visible(text) {
  return text.replace(INVISIBLE, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(CONTROL_PICTURES + code) : `\\u${code.toString(16).padStart(4, "0")}`;
  });
}

/** Chinese and Japanese share characters but draw and wrap them differently, so the browser has to be told. */
export function languageOf(text) {
  const count = (letters) => text.match(letters)?.length ?? 0;
  const [han, kana] = [/\p{Script=Han}/gu, /[\p{Script=Hiragana}\p{Script=Katakana}]/gu].map(count);
  if (han + kana <= count(/[a-z]+/gi)) return "";
  return kana ? "ja" : "zh";
}
