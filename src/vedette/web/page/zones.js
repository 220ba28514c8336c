// Draw a camera's zones, and see what they would have done.

import { request, send } from "./api.js";
import { card } from "./cards.js";
import { ask, button, el, toast } from "./dom.js";
import { counted, kindName } from "./format.js";

const ROLES = { ignore: "Ignore", watch: "Watch only here", blackout: "Black out" };
const HELP = "Click the corners of a zone, then “Close zone”. What is blacked out is never seen or shown from then on, and cannot be brought back from a live camera.";

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

export async function drawZones(camera) {
  const picture = await (await request("GET", "cameras/picture", { query: { camera: camera.name } })).blob();
  const zones = [...camera.zones], corners = [];
  const image = el("img", { src: URL.createObjectURL(picture), alt: `What ${camera.name} sees`, onload: () => URL.revokeObjectURL(image.src) });
  const sheet = shape("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
  const role = el("select", { ariaLabel: "Role" }, ...Object.entries(ROLES).map(([value, label]) => el("option", { value }, label)));
  const effect = el("p", { className: "effect", role: "status" }), changed = el("div", { className: "cards" });
  const all = () => (corners.length >= 3 ? [...zones, { role: role.value, points: [...corners] }] : [...zones]);
  let trying;

  function draw() {
    const outlines = [...zones, { role: role.value, points: corners }].map((zone) => shape("polygon", { class: zone.role, points: zone.points.join(" ") }));
    sheet.replaceChildren(...outlines, ...corners.map(([x, y]) => shape("path", { d: `M${x} ${y}h0` })));
  }

  async function tryThem() {
    trying?.abort();
    const { signal } = (trying = new AbortController());
    effect.textContent = "Trying them on the last day…";
    try {
      const reply = await request("POST", "cameras/zones/trial", { body: { camera: camera.name, zones: all() }, signal });
      const { before, after, lost, gained } = await reply.json();
      effect.textContent = `Its last day had ${counted(before, "alert")}. With these zones: ${after}.`;
      const show = (badge) => (each) => card(each, { title: kindName(each.kind), score: each.score, badges: [badge] });
      changed.replaceChildren(...lost.map(show("lost")), ...gained.map(show("gained")));
    } catch (error) {
      if (!signal.aborted) effect.textContent = error.message;
    }
  }

  const change = (act) => () => {
    act();
    draw();
    tryThem();
  };
  sheet.onclick = ({ clientX, clientY }) => {
    const { left, top, width, height } = sheet.getBoundingClientRect();
    // The edge is hard to hit, so what is near it counts as on it.
    const snapped = (value) => (value < 0.015 ? 0 : value > 0.985 ? 1 : Number(value.toFixed(4)));
    corners.push([snapped((clientX - left) / width), snapped((clientY - top) / height)]);
    draw();
  };
  role.onchange = draw;
  const close = change(() => corners.length >= 3 && zones.push({ role: role.value, points: corners.splice(0) }));
  const undo = change(() => corners.pop() ?? zones.pop());
  const clear = change(() => (zones.length = corners.length = 0));
  const tools = el("div", { className: "bar tools" }, role, button("Close zone", close), button("Undo", undo), button("Remove all", clear, "quiet"));
  const contents = [el("div", { className: "drawing" }, image, sheet), tools, el("p", { className: "note" }, HELP), effect, changed];
  ask(`Zones of ${camera.name}`, contents, "Save", async () => {
    await send("PUT", "cameras/zones", { camera: camera.name, zones: all() });
    toast("Saved. Incidents and alerts follow.");
  });
  change(() => {})();
}
