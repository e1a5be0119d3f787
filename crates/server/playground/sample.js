// One sample on the page: streamed in, coloured, and written again from any of its tokens.

import { percent, showAlternatives } from "./alternatives.js";
import { complete, list } from "./api.js";
import { element, errorLine, languageOf, visible } from "./dom.js";

const ALTERNATIVES = 8;
/** The surprise, in nats, that gets the full colour: a probability of a quarter of a percent. */
const FULL_SURPRISE = 6;

export class Sample {
  #request;
  #whileWriting;
  #text = "";
  #tokens = [];
  #current = 0;
  #body = element("p", { className: "text", dir: "auto", tabIndex: 0 });
  #note = element("span", { className: "note" });
  element = element("div", { className: "sample", ariaBusy: true }, this.#body, this.#note);

  /** `whileWriting` runs a task, and gives it the signal of the Stop button. */
  constructor(request, whileWriting) {
    this.#request = request;
    this.#whileWriting = whileWriting;
    this.#body.addEventListener("keydown", (event) => this.#onKey(event));
    this.#body.addEventListener("click", ({ target }) => {
      // A drag across the text is for copying it.
      if (getSelection().isCollapsed) this.#open([...this.#body.children].indexOf(target));
    });
  }

  get text() {
    return this.#text;
  }

  /** Takes a streamed choice. */
  append({ text, finish_reason, label, loss, copied }) {
    this.#text += text;
    this.#body.append(visible(text));
    this.#body.lang ||= languageOf(text);
    if (finish_reason) {
      this.#request = { ...this.#request, label };
      const copying = copied === 1 ? "copied" : copied >= 0.005 && `${Math.round(100 * copied)}% copied`;
      const facts = [label && visible(label), copying, `loss ${loss.toFixed(2)}`];
      this.#note.textContent = facts.filter(Boolean).join(" · ");
    }
  }

  /** Turns the text into coloured tokens, once no more of it is coming. */
  async settle() {
    const { model, label, history, prompt } = this.#request;
    await this.#showingErrors(async () => {
      this.#tokens = await list("trace", { model, label, history, text: this.#afterQuery(this.#text) });
      let offset = 0;
      const spans = this.#tokens.map(({ token, probability }) => {
        const isUnknown = probability === null;
        const title = isUnknown ? "The model never saw this character" : percent(probability);
        const span = element("span", { className: "token", title }, visible(token));
        offset += token.length;
        span.classList.toggle("given", offset <= prompt.length);
        span.classList.toggle("unknown", isUnknown);
        // Squared, so that ordinary choices stay pale and the text stays easy to read.
        if (!isUnknown) span.style.setProperty("--level", Math.min(1, Math.log(probability) ** 2 / FULL_SURPRISE ** 2));
        return span;
      });
      this.#body.lang = languageOf(this.#text);
      this.#body.replaceChildren(...spans);
      this.#moveTo(this.#current);
    });
    this.element.ariaBusy = false;
  }

  #afterQuery(text) {
    return this.#request.query === undefined ? text : `${this.#request.query}\t${text}`;
  }

  async #showingErrors(task) {
    await task().catch((error) => error.name === "AbortError" || this.element.append(errorLine(error)));
  }

  #moveTo(index) {
    this.#body.querySelector(".current")?.classList.remove("current");
    this.#current = Math.max(0, Math.min(index, this.#tokens.length - 1));
    this.#body.children[this.#current]?.classList.add("current");
  }

  #onKey(event) {
    const places = { ArrowLeft: this.#current - 1, ArrowRight: this.#current + 1, Home: 0, End: Infinity };
    if (event.altKey || event.metaKey) return;
    if (event.key in places) this.#moveTo(places[event.key]);
    else if (event.key === "Enter" || event.key === " ") this.#open(this.#current);
    else return;
    event.preventDefault();
  }

  #open(index) {
    const [written, anchor] = [this.#tokens[index], this.#body.children[index]];
    if (!written || this.element.ariaBusy === "true") return;
    this.#moveTo(index);
    this.element.querySelector(".error")?.remove();
    const { model, label, history } = this.#request;
    const before = this.#tokens.slice(0, index).map(({ token }) => token).join("");
    this.#showingErrors(async () => {
      const question = { model, label, history, prompt: this.#afterQuery(before), temperature: 1, top: ALTERNATIVES };
      const [{ next }] = await list("next", question);
      if (anchor.isConnected) showAlternatives(anchor, written, next, (token) => this.#goOn(before, token));
    });
  }

  #restart(request, text) {
    [this.#request, this.#text, this.#note.textContent] = [request, text, ""];
    this.#body.replaceChildren(visible(text));
  }

  async #goOn(before, token) {
    const request = { ...this.#request, prompt: before + (token ?? ""), n: 1, seed: null };
    this.element.ariaBusy = true;
    this.#body.focus();
    const write = async (signal) => {
      for await (const choice of complete(request, signal)) {
        // The old text stays until there is new text, in case the choice breaks a constraint.
        if (this.#request !== request) this.#restart(request, "");
        this.append(choice);
      }
    };
    if (token === null) this.#restart(request, before);
    else await this.#showingErrors(() => this.#whileWriting(write));
    await this.settle();
  }
}
