// The page: choosing a model, reading the settings, and starting a run at each temperature.

import { complete, list, useKey } from "./api.js";
import { byId, element, errorLine, languageOf, visible } from "./dom.js";
import { Sample } from "./sample.js";

const DEFAULT_TEMPERATURE = 0.7;
const MOST_TEMPERATURES = 6;
const MOST_EXCHANGES = 32;
const CHAT = { style: "chat", learnt: "replies", verb: "Send", invitation: "Say something", n: 1 };
const LAYOUTS = {
  text: { style: "prose", learnt: "prose", verb: "Write", invitation: "Begin a text, or leave it empty", n: 1 },
  lines: { style: "items", learnt: "a list", verb: "Write", invitation: "First letters, or leave it empty", n: 12 },
  pairs: CHAT,
  chat: CHAT,
};

const [prompt, settings, runs] = ["prompt", "settings", "runs"].map(byId);
const writing = new Set();
/** Of a chat so far: each query, and the samples of its first column. */
let exchanges = [];
let models = [];
let model;

async function loadModels() {
  try {
    models = (await list("models")).filter(({ label }) => label === null);
  } catch (error) {
    const isFirstAsking = error.status === 401 && byId("login").hidden;
    byId("login").hidden = byId("login").hidden && error.status !== 401;
    byId("model").hidden = true;
    byId("key").focus();
    if (!isFirstAsking) Object.assign(byId("trouble"), { hidden: false, textContent: error.message });
    return;
  }
  byId("login").hidden = byId("trouble").hidden = true;
  byId("model").hidden = document.querySelector("main").hidden = false;
  byId("model").replaceChildren(...models.map(({ id }) => new Option(visible(id))));
  chooseModel();
  prompt.focus();
}

function chooseModel() {
  stop();
  model = models[byId("model").selectedIndex];
  const { style, learnt, verb, invitation, n } = LAYOUTS[model.as];
  const size = new Intl.NumberFormat("en", { notation: "compact" }).format(model.parameters);
  byId("facts").textContent = `${model.model.toUpperCase()} · ${size} parameters · writes ${learnt}`;
  byId("desk").className = style;
  byId("write").textContent = verb;
  byId("labels").replaceChildren(...model.labels.map((label) => new Option(label)));
  prompt.placeholder = invitation;
  settings.elements.n.value = n;
  const traits = [model.as, model.model, model.fingerprints && "fingerprints", model.labels.length && "labels"];
  for (const label of settings.querySelectorAll("[data-for]")) {
    label.hidden = label.control.disabled = !traits.includes(label.dataset.for);
  }
  runs.replaceChildren();
  exchanges = [];
}

function valueOf(control) {
  if (control.type === "checkbox") return control.checked;
  if (control.type === "number") return control.valueAsNumber;
  if (control.type === "textarea") return control.value.split("\n").filter(Boolean).map(withLineBreaks);
  return control.name === "pattern" ? control.value : withLineBreaks(control.value);
}

const withLineBreaks = (text) => text.replaceAll("\\n", "\n");

function readSettings() {
  const given = [...settings.elements].filter(({ name, value, disabled }) => name && value && !disabled);
  return Object.fromEntries(given.map((control) => [control.name, valueOf(control)]));
}

function readTemperatures() {
  // NFKC turns the full-width digits and commas of a Chinese keyboard into plain ones.
  const typed = byId("temperatures").value.normalize("NFKC").split(/[\s,;、]+/).filter(Boolean).map(Number);
  const isSound = typed.length <= MOST_TEMPERATURES && typed.every((value) => Number.isFinite(value) && value >= 0);
  byId("temperatures").setCustomValidity(isSound ? "" : `Up to ${MOST_TEMPERATURES} numbers, such as 0.5, 1`);
  return typed.length ? typed : [DEFAULT_TEMPERATURE];
}

async function whileWriting(task) {
  const controller = new AbortController();
  const showButtons = () => {
    const [leaving, coming] = (writing.size ? ["write", "stop"] : ["stop", "write"]).map(byId);
    const hadFocus = document.activeElement === leaving;
    [leaving.hidden, coming.hidden] = [true, false];
    if (hadFocus) coming.focus();
  };
  writing.add(controller);
  showButtons();
  try {
    await task(controller.signal);
  } finally {
    writing.delete(controller);
    showButtons();
  }
}

function stop() {
  writing.forEach((controller) => controller.abort());
}

async function fillColumn(column, request, samples) {
  await whileWriting(async (signal) => {
    for await (const choice of complete(request, signal)) {
      if (!samples[choice.index]) {
        samples[choice.index] = new Sample(request, whileWriting);
        column.append(samples[choice.index].element);
      }
      samples[choice.index].append(choice);
    }
  }).catch((error) => error.name === "AbortError" || column.append(errorLine(error)));
  for (const sample of samples) {
    if (column.isConnected) await sample.settle();
  }
  column.ariaBusy = false;
}

async function run(event) {
  event.preventDefault();
  const temperatures = readTemperatures();
  settings.querySelectorAll("details:has(:invalid)").forEach((group) => (group.open = true));
  if (!settings.reportValidity()) return;

  // The columns share a seed, so that they differ by temperature alone.
  const request = { model: model.id, prompt: prompt.value, seed: Math.floor(Math.random() * 1e6), ...readSettings() };
  const columns = temperatures.map((temperature) => {
    const heading = element("h2", {}, "temperature", element("b", {}, temperature));
    return element("section", { className: "column", ariaBusy: true }, heading);
  });
  const turn = element("article", {}, element("div", { className: "columns" }, ...columns));
  turn.append(element("p", { className: "seed" }, `seed ${request.seed}`));
  const samples = columns.map(() => []);
  const isChat = LAYOUTS[model.as] === CHAT;
  if (isChat) {
    // In the text of a trace, a tab ends the query.
    Object.assign(request, { query: prompt.value.replaceAll("\t", " "), prompt: "" });
    if (model.as === "chat") {
      const answered = exchanges.filter(({ answers }) => answers[0]).slice(-MOST_EXCHANGES);
      request.history = answered.map(({ query, answers }) => [query, answers[0].text]);
      exchanges.push({ query: request.query, answers: samples[0] });
    }
    const query = element("p", { className: "query", dir: "auto", lang: languageOf(request.query) });
    query.append(visible(request.query) || "…");
    turn.prepend(query);
    prompt.value = "";
    runs.append(turn);
  } else {
    stop();
    runs.replaceChildren(turn);
  }
  const fill = (column, at) => fillColumn(column, { ...request, temperature: temperatures[at] }, samples[at]);
  await Promise.all(columns.map(fill));
  if (isChat) byId("desk").scrollIntoView({ block: "end" });
}

byId("model").addEventListener("change", chooseModel);
byId("composer").addEventListener("submit", run);
settings.addEventListener("submit", run);
byId("temperatures").addEventListener("input", readTemperatures);
byId("stop").addEventListener("click", stop);
byId("colour").addEventListener("change", ({ target }) => runs.classList.toggle("coloured", target.checked));
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  useKey(byId("key").value.trim());
  loadModels();
});
prompt.addEventListener("keydown", (event) => {
  // The Enter that confirms a word in an input method is not a request to write. Safari marks it only by its code.
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== 229) run(event);
});
document.addEventListener("keydown", (event) => event.key === "Escape" && !event.isComposing && stop());

if (matchMedia("(max-width: 50rem)").matches) {
  settings.querySelectorAll("details").forEach((group) => (group.open = false));
}
loadModels();
