// The timeline: zooming, moving, playing from a place, and marking a span.

import { announce, filters, get, on, send, shared } from "./api.js";
import { $, ask, el, toast } from "./dom.js";
import { inZone, length, localText } from "./format.js";
import { play } from "./player.js";
import { drawAxis, drawLane } from "./timeline-drawing.js";

const MIN_S = 20, MAX_S = 1e9;
const root = $("#lanes"), axis = $("#axis"), markMode = $("#mark-mode");
const canvases = new Map();
let view = null, lanes = [], marks = [], playhead = null, drag = null, isFollowingAll = true, loading;

const cameras = () => shared.status.cameras.filter(({ name }) => [name, ""].includes(filters().camera));
const zone = () => cameras()[0].zone;
const secondsAPixel = () => (view.end - view.start) / axis.clientWidth;
const timeAt = (event) => view.start + (event.clientX - axis.getBoundingClientRect().left) * secondsAPixel();

function show(start, end, isAll = false) {
  const middle = (start + end) / 2, half = Math.min(Math.max(end - start, MIN_S), MAX_S) / 2;
  view = { start: middle - half, end: middle + half };
  isFollowingAll = isAll;
  draw();
  load().catch((error) => error.name === "AbortError" || toast(error.message, true));
}

function showAll() {
  const start = Math.min(...cameras().map((c) => c.first)), end = Math.max(...cameras().map((c) => c.last));
  show(start - (end - start) / 100, end + (end - start) / 100, true);
}

async function load() {
  loading?.abort();
  const asked = view, { signal } = (loading = new AbortController());
  const buckets = Math.min(Math.ceil(axis.clientWidth / 3), 1000);
  lanes = (await get("timeline", { ...asked, buckets }, signal)).map((lane) => ({ ...lane, view: asked }));
  draw();
}

function draw() {
  if (!view || !axis.clientWidth || !cameras().length) return;
  const format = { dateStyle: "medium", timeStyle: view.end - view.start < 600 ? "medium" : "short" };
  const [from, to] = [view.start, view.end].map((time) => inZone(time, zone(), format));
  const isOneDay = from.split(",")[0] === to.split(",")[0];
  $("#timeline-range").replaceChildren(`${from} – ${isOneDay ? to.split(", ")[1] : to} `, el("span", { className: "note" }, zone()));
  drawAxis(axis, view, zone());
  for (const lane of lanes.filter(({ camera }) => canvases.has(camera))) {
    const spans = marks.filter((m) => m.camera === lane.camera).map((m) => [m.start, m.end].map((t) => Date.parse(t) / 1000));
    if (drag?.span && drag.camera === lane.camera) spans.push(drag.span);
    drawLane(canvases.get(lane.camera), view, lane, spans, playhead?.camera === lane.camera && playhead.time);
  }
}

export async function refresh() {
  const names = cameras().map(({ name }) => name);
  if (($("#timeline").hidden = !names.length)) return;
  if (JSON.stringify(names) !== JSON.stringify([...canvases.keys()])) {
    canvases.clear();
    names.forEach((camera) => canvases.set(camera, el("canvas", { camera, ariaLabel: `Timeline of ${camera}` })));
    root.replaceChildren(...names.flatMap((name) => [el("span", { title: name }, name), canvases.get(name)]));
  }
  isFollowingAll ? showAll() : show(view.start, view.end);
  marks = await get("marks");
  draw();
}

async function nameSpan(camera, [start, end]) {
  const place = await get("place", { camera, time: start, reach_s: end - start });
  const footage = await get(`recordings/${place.recording}`);
  const end_s = Math.min(end - Date.parse(footage.start) / 1000, footage.duration_s);
  const known = el("datalist", { id: "kinds" }, ...shared.status.kinds.map((value) => el("option", { value })));
  const name = el("input", { name: "kind", required: true, maxLength: 80, autocomplete: "off" });
  name.setAttribute("list", "kinds");
  const help = "A new name makes a new kind of incident. Mark three or more examples of it.";
  const contents = [el("label", {}, "What happens here?", name, known), el("p", { className: "note" }, help)];
  ask(`Mark ${length(end_s - place.time_s)} on ${camera}`, contents, "Save", async ({ kind }) => {
    await send("POST", "marks", { recording: place.recording, start_s: place.time_s, end_s, kind });
    if (markMode.ariaPressed === "true") markMode.click();
  });
}

root.onpointerdown = (event) => {
  if (!event.target.camera) return;
  event.target.setPointerCapture(event.pointerId);
  const isMarking = event.shiftKey || markMode.ariaPressed === "true";
  drag = { camera: event.target.camera, time: timeAt(event), left: event.clientX, isMarking };
};
root.onpointermove = (event) => {
  if (!drag || !(drag.hasMoved ||= Math.abs(event.clientX - drag.left) > 3)) return;
  const by = drag.time - timeAt(event);
  if (!drag.isMarking) return show(view.start + by, view.end + by);
  drag.span = [drag.time, timeAt(event)].sort((a, b) => a - b);
  draw();
};
root.onpointercancel = () => (drag = null);
root.onpointerup = async () => {
  const { camera, time, span, hasMoved } = drag ?? {};
  drag = null;
  if (span) await nameSpan(camera, span).finally(draw);
  if (!camera || hasMoved) return;
  const place = await get("place", { camera, time, reach_s: 6 * secondsAPixel() });
  announce("deselect");
  play({ recording: place.recording, start_s: place.time_s }, camera);
};
root.addEventListener("wheel", (event) => {
  if (!event.target.camera) return; // Over the names, the wheel scrolls.
  event.preventDefault();
  const at = timeAt(event), wanted = Math.exp(event.deltaY / 400) * (view.end - view.start);
  const scale = Math.min(Math.max(wanted, MIN_S), MAX_S) / (view.end - view.start);
  show(at - (at - view.start) * scale, at + (view.end - at) * scale);
}, { passive: false });

$("#zooms").onclick = ({ target }) => {
  const half = target.dataset.seconds / 2;
  const isInView = playhead && playhead.time > view.start && playhead.time < view.end;
  const middle = isInView ? playhead.time : (view.start + view.end) / 2;
  half ? show(middle - half, middle + half) : showAll();
};
$("#use-range").onclick = () => {
  const { since, until } = $("#filters").elements;
  [since.value, until.value] = [localText(view.start, zone()), localText(view.end, zone())];
  announce("filtered");
};
markMode.onclick = () => {
  markMode.ariaPressed = root.classList.toggle("marking");
  if (markMode.ariaPressed === "true") toast("Drag across a camera's lane.");
};
on("playhead", (place) => {
  playhead = place;
  draw();
});
new ResizeObserver(draw).observe(root);
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
