// Ranked incidents, and the verdicts on them.

import { announce, filters, get, send, shared } from "./api.js";
import { Cards } from "./cards.js";
import { askExport } from "./dialogs.js";
import { $, button, empty, setOptions, toast } from "./dom.js";
import { counted, kindName } from "./format.js";
import * as player from "./player.js";
import * as timeline from "./timeline.js";

const PAGE = 60, MAX_PAGE = 500;
const form = $("#review form"), more = $("#review .more");
const history = [];
let shown = PAGE, total = 0, silenced = 0, saving = Promise.resolve();

export const cards = new Cards($("#review .cards"), describe, open);
export const keys = { c: () => judge("confirmed"), x: () => judge("rejected"), z: undo };

function describe({ kind, score, alert, measured, verdict }) {
  return { title: kindName(kind), score, badges: [verdict, !alert && "weak", !measured && "unmeasured"] };
}

function open(incident) {
  player.play(incident, `${kindName(incident.kind)} · ${incident.score.toFixed(2)}`, [
    button("Confirm", keys.c, "good", "C"),
    button("Reject", keys.x, "bad", "X"),
    button("Undo", undo, "", "Z"),
    button("More like this", () => announce("find-like", incident)),
    button("Export…", () => askExport("this incident", () => [incident.id])),
  ]);
}

/** One after another, so that a quick undo cannot overtake its verdict. */
function save(incident, verdict) {
  const sent = saving.then(() => send("PUT", `incidents/${incident.id}/verdict`, { verdict }));
  saving = sent.catch(() => {});
  return sent;
}

async function judge(verdict) {
  const incident = cards.selected;
  if (!incident) return toast("Choose an incident first.");
  const next = cards.items[cards.items.findIndex(({ id }) => id === incident.id) + 1];
  history.push(incident);
  cards.select(null);
  next ? cards.choose(next) : player.close();
  await save(incident, verdict);
  toast(`${kindName(incident.kind)} ${verdict}. Z undoes it.`);
  await load(true);
}

async function undo() {
  const incident = history.pop();
  if (!incident) return toast("There is nothing to undo.");
  await save(incident, incident.verdict);
  await load(true);
  cards.choose(incident);
  toast("Undone.");
}

async function fetchFirst(count, signal) {
  const query = { ...filters(), ...Object.fromEntries(new FormData(form)) }, found = [];
  query.shortlist = Boolean(query.include_weak && !query.kind); // Across all kinds, each event shows once.
  do {
    const limit = Math.min(count - found.length, MAX_PAGE);
    const page = await get("incidents", { ...query, limit, offset: found.length }, signal);
    found.push(...page.incidents);
    silenced = page.silenced;
    total = page.incidents.length ? page.total : found.length;
  } while (found.length < Math.min(count, total));
  return found;
}

function whenEmpty() {
  const { recordings, working, scanning } = shared.status;
  if (working || scanning) return empty("Nothing yet", "vedette is still working. Incidents appear here as they are found.");
  if (!recordings) return empty("No footage yet", "Run “vedette scan FOLDER”, and it appears here.");
  if (silenced) return empty("Nothing alerted", `A camera’s policy keeps ${counted(silenced, "incident")} silent. “Weaker too” shows them.`);
  const hint = form.elements.include_weak.checked ? "" : " “Weaker too” adds what scored below the thresholds.";
  return empty("Nothing here in what was read", `No incident fits these filters.${hint}`);
}

async function load(isQuiet) {
  total = 0;
  await cards.load((signal) => fetchFirst(shown, signal), whenEmpty, isQuiet);
  $("h2", form).textContent = counted(total, form.elements.include_weak.checked ? "candidate" : "incident");
  $(".silenced", form).textContent = silenced ? `${silenced.toLocaleString()} more silent by policy` : "";
  more.hidden = cards.items.length >= total;
  $(".export", form).disabled = !total;
}

export function refresh(isQuiet) {
  setOptions(form.elements.kind, [["", "All kinds"], ...shared.status.kinds.map((kind) => [kind, kindName(kind)])]);
  if (!isQuiet) shown = PAGE;
  return Promise.all([load(isQuiet), timeline.refresh()]);
}

form.onchange = ({ target }) => {
  target.blur(); // So that the keys work again.
  refresh(false);
};
more.onclick = () => load(true, (shown += PAGE));
$(".export", form).onclick = () => askExport($("h2", form).textContent, async () => (await fetchFirst(total)).map(({ id }) => id));
