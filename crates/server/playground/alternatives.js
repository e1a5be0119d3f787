// The list of tokens that could have stood in one place.

import { byId, element, languageOf, visible } from "./dom.js";

const GAP = 8;
const panel = byId("alternatives");

const spelled = (token) =>
  token === null ? "(end)" : visible(token).replaceAll(" ", "␣").replaceAll("\n", "↵").replaceAll("\t", "⇥");

export const percent = (probability) => (probability < 0.001 ? "< 0.1%" : `${(100 * probability).toFixed(1)}%`);

/** Opens the list beside `anchor`. `choose` gets the token picked, or null for the end. */
export function showAlternatives(anchor, written, likeliest, choose) {
  const isListed = written.probability === null || likeliest.some(({ token }) => token === written.token);
  const rows = (isListed ? likeliest : [...likeliest, written]).map(({ token, probability, bytes }) => {
    const label = element("bdi", { lang: languageOf(token ?? "") }, spelled(token));
    // No text can go on from part of a character.
    const row = element("button", { ariaCurrent: token === written.token, disabled: Boolean(bytes) }, label);
    row.append(element("small", {}, percent(probability)));
    row.style.setProperty("--share", `${100 * probability}%`);
    row.addEventListener("click", () => {
      panel.hidePopover();
      choose(token);
    });
    return row;
  });
  panel.hidePopover();
  panel.replaceChildren(element("p", {}, "Go on from…"), ...rows);
  panel.showPopover();
  anchor.classList.add("open");
  panel.addEventListener("beforetoggle", () => anchor.classList.remove("open"), { once: true });
  placeBeside(anchor.getBoundingClientRect());
  rows.find((row) => !row.disabled)?.focus();
}

function placeBeside({ left, top, bottom }) {
  const { offsetWidth: width, offsetHeight: height } = panel;
  const goesAbove = bottom + GAP + height > innerHeight && top - GAP - height > 0;
  const rightmost = document.documentElement.clientWidth - width - GAP;
  panel.style.left = `${scrollX + Math.max(GAP, Math.min(left - 2 * GAP, rightmost))}px`;
  panel.style.top = `${scrollY + (goesAbove ? top - GAP - height : bottom + GAP)}px`;
}

panel.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const rows = [...panel.querySelectorAll("button:enabled")];
  rows.at((rows.indexOf(document.activeElement) + step) % rows.length).focus();
});
