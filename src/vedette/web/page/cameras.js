// Each camera's settings, what was not read, and the user's marks.

import { download, filters, get, send, shared } from "./api.js";
import { askForget } from "./dialogs.js";
import { $, button, el, empty, toast } from "./dom.js";
import { fileName, kindName, length, when } from "./format.js";
import { play } from "./player.js";
import { drawZones } from "./zones.js";

const MAX_SPANS = 5;
const root = $("#cameras");
root.append(el("datalist", { id: "zones" }, ...Intl.supportedValuesOf("timeZone").map((value) => el("option", { value }))));

function cameraForm({ name, zone, clock_error_s }) {
  const draw = () => drawZones(shared.status.cameras.find((camera) => camera.name === name));
  const fields = {
    Name: el("input", { value: name, required: true, maxLength: 80 }),
    "Time zone": el("input", { value: zone, required: true }),
    "Clock is ahead by (s)": el("input", { value: clock_error_s, type: "number", step: "any", required: true }),
  };
  const [rename, newZone, error] = Object.values(fields);
  newZone.setAttribute("list", "zones");
  const onsubmit = async (event) => {
    event.preventDefault();
    await send("PATCH", "cameras", { name, rename: rename.value, zone: newZone.value, clock_error_s: error.valueAsNumber });
    document.activeElement.blur();
    toast("Saved. Every time from this camera follows.");
  };
  const forget = () => {
    const { since, until } = filters();
    const period = since || until ? `from ${since || "the start"} to ${until || "the end"}` : "at all times";
    askForget(`${name} ${period}`, { camera: name, since: since || null, until: until || null });
  };
  const labels = Object.entries(fields).map(([text, input]) => el("label", {}, text, input));
  return el("form", { className: "bar panel", onsubmit }, ...labels, el("button", {}, "Save"), button("Zones…", draw), button("Forget…", forget, "quiet"));
}

const row = (title, detail, ...buttons) =>
  el("div", { className: "row" }, el("div", {}, el("strong", {}, title), el("p", { className: "note" }, detail)), el("div", { className: "bar" }, ...buttons));

function gapRow(entry) {
  const causes = entry.gaps.map((gap) => `${gap.start_s} s to ${gap.end_s === null ? "the end" : `${gap.end_s} s`}: ${gap.cause}`);
  if (entry.status === "refused") causes.push(`Refused: ${entry.reason}`);
  if (entry.missing_before_s) causes.unshift(`No footage for ${length(entry.missing_before_s)} before it`);
  return row(`${entry.camera} · ${when(entry)} · ${fileName(entry.file)}`, causes.join(". "));
}

function unjudgedRow(entry) {
  const told = ({ start_s, end_s, kinds, cause }) =>
    `${start_s} s to ${end_s} s: ${kinds?.map(kindName).join(", ") ?? "Anything"} may be missed, as ${cause}`;
  const rest = entry.unjudged.length > MAX_SPANS ? [`And ${entry.unjudged.length - MAX_SPANS} more`] : [];
  return row(`${entry.camera} · ${when(entry)} · ${fileName(entry.file)}`, [...entry.unjudged.slice(0, MAX_SPANS).map(told), ...rest].join(". "));
}

function markRow(mark) {
  const playIt = button("Play", () => play(mark, kindName(mark.kind)));
  const remove = button("Remove", () => send("DELETE", `marks/${mark.id}`), "quiet");
  return row(kindName(mark.kind), `${mark.camera} · ${when(mark)} · ${length(mark.end_s - mark.start_s)}`, playIt, remove);
}

function fill(selector, rows, otherwise) {
  $(selector, root).replaceChildren(...(rows.length ? rows : [otherwise]));
}

export async function refresh() {
  const { camera } = filters(), { cameras, incomplete } = shared.status;
  if (!$(".list", root).contains(document.activeElement)) {
    const chosen = cameras.filter(({ name }) => !camera || name === camera);
    fill(".list", chosen.map(cameraForm), empty("No cameras yet", "Run “vedette scan FOLDER”."));
  }
  const [gaps, poor, marks] = await Promise.all([get("coverage", { incomplete: true }), get("coverage", { unjudged: true }), get("marks")]);
  const rest = incomplete > gaps.length ? [row(`And ${incomplete - gaps.length} more`, "“vedette coverage” lists them all.")] : [];
  fill(".gaps", [...gaps.map(gapRow), ...rest], empty("Every recording was read whole"));
  fill(".unjudged", poor.map(unjudgedRow), empty("Nothing was too dark, too slow or too small"));
  fill(".marks", marks.map(markRow), empty("No marked spans", "Mark some on the timeline. Verdicts are exported too."));
}

$(".labels", root).onclick = async ({ target }) => {
  target.disabled = target.classList.toggle("busy", true);
  await download("export/labels").finally(() => (target.disabled = target.classList.toggle("busy", false)));
};
