// Logging in, moving between views, keys, and keeping up with the archive.

import { announce, get, on, send, shared } from "./api.js";
import * as cameras from "./cameras.js";
import { $, setOptions, toast } from "./dom.js";
import { counted } from "./format.js";
import * as live from "./live.js";
import * as people from "./people.js";
import * as player from "./player.js";
import * as review from "./review.js";
import * as search from "./search.js";

const VIEWS = { review, live, search, people, cameras };
const viewName = () => (Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "review");
const view = () => VIEWS[viewName()];
let pollTimer;

function showView() {
  for (const part of document.querySelectorAll("[data-view]")) part.hidden = part.dataset.view !== viewName();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${viewName()}`;
  view().refresh(false);
}

function showProblem(text) {
  Object.assign($("#problem"), { hidden: !text, textContent: `What you see may be out of date. ${text}` });
}

function showStatus({ working, scanning, problem, incomplete, poor, cameras }) {
  $("#working").textContent = working ?? (scanning ? "A scan is running" : "");
  $("#working").classList.toggle("busy", Boolean(working || scanning));
  $("#incomplete").hidden = !incomplete;
  $("#incomplete span").textContent = `Footage is unread or missing in or before ${counted(incomplete, "recording")}.`;
  $("#poor").hidden = !poor;
  $("#poor span").textContent = `Footage is too dark or too slow to judge in ${counted(poor, "recording")}.`;
  setOptions($("#filters").elements.camera, [["", "All cameras"], ...cameras.map(({ name }) => [name, name])]);
  showProblem(problem);
  $("#blind").hidden = !($("#blind span").textContent = live.warning(shared.status));
}

async function poll() {
  try {
    const before = shared.status, now = (shared.status = await get("status"));
    const isFirst = $("#app").hidden;
    [$("#login").hidden, $("#app").hidden] = [true, false];
    showStatus(now);
    if (isFirst) showView();
    else if (view() === live || before.revision !== now.revision || Boolean(before.working) > Boolean(now.working)) view().refresh(true);
  } catch (error) {
    if (!$("#login").hidden) return;
    showProblem(error.message);
  }
  clearTimeout(pollTimer);
  pollTimer = setTimeout(poll, shared.status.working ? 400 : 2000);
}

document.onkeydown = (event) => {
  const isTyping = event.target.closest("input:not([type=checkbox]), select, dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || $("#app").hidden) return;
  const { cards, keys } = view();
  const playOrPause = () => (player.playing() ? player.toggle() : cards?.choose(cards.selected ?? cards.items[0]));
  const moves = event.target.matches("video") ? {} : { arrowright: () => cards?.move(1), arrowleft: () => cards?.move(-1), " ": playOrPause };
  // The key's place counts where its letter is not Latin, as on a Korean keyboard.
  const key = /^[ -~]+$/.test(event.key) && event.key !== "Process" ? event.key : event.code.replace("Key", "");
  const act = { ...moves, escape: player.close, ...keys }[key.toLowerCase()];
  if (!act || (event.key === " " && event.target.matches("button, input"))) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("Arrow")) act();
};

$("#login").onsubmit = async (event) => {
  event.preventDefault();
  const body = Object.fromEntries(new FormData(event.target));
  event.target.reset();
  await send("POST", "login", body).catch((error) => ($("#login .error").textContent = error.message));
};
$("#logout").onclick = () => send("POST", "logout").then(() => location.reload());
$("#filters").onchange = () => announce("filtered");
$("#filters").onreset = () => setTimeout(() => announce("filtered"));
window.onhashchange = () => {
  player.close();
  showView();
};
window.onunhandledrejection = (event) => {
  event.preventDefault();
  toast(event.reason.message, true);
};
on("go", (name) => (name === viewName() ? showView() : (location.hash = name)));
on("filtered", () => view().refresh(false));
on("deselect", () => review.cards.select(null));
on("sent", poll);
on("forgot", () => {
  player.close();
  for (const { cards } of Object.values(VIEWS)) cards?.show([], () => "");
  showView();
});
on("logged-out", () => {
  player.close();
  [$("#login").hidden, $("#app").hidden] = [false, true];
});
poll();
