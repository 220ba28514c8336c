// Candidates for one person, and the route made of those that the user confirms.

import { announce, filters, get, on, request, send, shared } from "./api.js";
import { card, Cards } from "./cards.js";
import { askExport, askForget } from "./dialogs.js";
import { $, button, el, empty, setOptions } from "./dom.js";
import { counted } from "./format.js";
import { play } from "./player.js";

const LISTED = 200;
const root = $("#people"), panel = $(".route", root), nameField = $(".name", root), saved = $(".routes", root);
// `seed` is the track or photo that the search began with.
let seed = null, route = null, routes = [];

export const cards = new Cards($(".cards", root), describe, open);

const isFollowing = () => Boolean(seed || route);
const confirmedIds = () => route?.tracks.map(({ id }) => id) ?? (typeof seed === "number" ? [seed] : []);

function describe(track) {
  const action = isFollowing() ? button("Same person", () => saveRoute([...confirmedIds(), track.id]), "good") : button("Find", () => follow(track.id));
  return { title: `Track ${track.id}`, score: isFollowing() ? track.score : null, badges: [track.colourless && "grey: unreliable"], action };
}

function open(track) {
  play(track, `Track ${track.id}`, [
    button("Find this person", () => follow(track.id)),
    button("Export…", () => askExport("this track", () => [`track-${track.id}`])),
    button("Forget…", () => askForget(`track ${track.id}`, { tracks: [track.id] }), "bad"),
  ]);
}

function follow(what) {
  seed = what;
  route = routes.find(({ tracks }) => tracks.some(({ id }) => id === what)) ?? null;
  cards.items = [];
  announce("go", "people");
}

async function saveRoute(tracks, name = route?.name) {
  for (let n = 1; !name; n++) name = routes.some((each) => each.name === `Person ${n}`) ? null : `Person ${n}`;
  route = await send("PUT", "routes", { name, tracks });
  if (!tracks.length) route = seed = null;
  await refresh(false);
}

function showRoute() {
  if ((panel.hidden = !route)) return;
  nameField.value = route.name;
  const steps = route.tracks.map((track, n) => {
    const action = button("Remove", () => saveRoute(confirmedIds().filter((id) => id !== track.id)), "quiet");
    const made = card(track, { title: `${n + 1}. Track ${track.id}`, action });
    made.onclick = (event) => event.target.closest("button") || open(track);
    return el("li", {}, made);
  });
  $("ol", panel).replaceChildren(...steps);
}

async function fetchTracks(signal) {
  const query = { ...filters(), like: confirmedIds(), limit: isFollowing() ? 40 : LISTED };
  if (query.like.length || !seed) return get("people", query, signal);
  return (await request("POST", "people/photo", { query, body: seed, signal })).json();
}

function explanation() {
  const skipped = shared.status.without_people;
  const caveat = skipped ? ` ${counted(skipped, "recording")} had no search for people.` : "";
  if (!isFollowing()) {
    const cut = cards.items.length === LISTED ? ` These are the first ${LISTED}; narrow the time to see others.` : "";
    return `Choose someone here or in the video, or drop a photo on this page.${cut}${caveat}`;
  }
  const outfit = cards.items[0]?.matches === "any outfit" ? "" : " They match the same outfit only.";
  return `These are candidates, not identities. No face is recognised.${outfit}${caveat}`;
}

export async function refresh(isQuiet) {
  if (isQuiet && isFollowing()) return; // Each search is logged, so none is made unasked.
  $("h2", root).textContent = isFollowing() ? `Candidates for ${route?.name ?? (seed instanceof Blob ? "the photo" : `track ${seed}`)}` : "People";
  $(".back", root).hidden = !isFollowing();
  showRoute();
  const whenEmpty = () => empty(isFollowing() ? "No candidates" : "Nobody was tracked", "There is nobody else in what was read here. Try other cameras or times.");
  [routes] = await Promise.all([get("routes"), cards.load(fetchTracks, whenEmpty, isQuiet)]);
  setOptions(saved, [["", "Saved routes"], ...routes.map(({ name }) => [name, name])]);
  Object.assign(saved, { value: "", hidden: !routes.length });
  $(":scope > .note", root).textContent = explanation();
}

saved.onchange = () => follow(routes.find(({ name }) => name === saved.value).tracks[0].id);
nameField.onchange = async () => {
  const { name } = route, wanted = nameField.value.trim().replace(/\s+/g, " ");
  nameField.value = name;
  if (routes.some((each) => each.name === wanted)) throw new Error(`There is already a route called ${wanted}.`);
  await send("PUT", "routes", { name: wanted, tracks: confirmedIds() });
  await send("PUT", "routes", { name, tracks: [] });
  await saveRoute(confirmedIds(), wanted);
};
$(".back", root).onclick = () => follow(null);
$(".remove", root).onclick = () => saveRoute([]);
$(".export", root).onclick = () => askExport(`the route of ${route.name}`, () => confirmedIds().map((id) => `track-${id}`));
$("[type=file]", root).onchange = ({ target }) => {
  if (target.files[0]) follow(target.files[0]);
  target.value = "";
};
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  root.classList.toggle("dropping", event.type === "dragover");
  if (event.type === "drop" && event.dataTransfer.files[0]) follow(event.dataTransfer.files[0]);
};
on("find-person", follow);
on("forgot", () => (seed = route = null));
