// Each live camera's health, and alerts as they are raised.

import { download, filters, get, send, shared } from "./api.js";
import { Cards } from "./cards.js";
import { $, button, el, empty } from "./dom.js";
import { kindName, when } from "./format.js";
import * as player from "./player.js";

const root = $("#live");
export const cards = new Cards($(".cards", root), describe, open);
export const keys = { a: () => cards.selected && acknowledge(cards.selected.id) };
let shownTroubles;

const acknowledge = (id) => send("POST", `alerts/${id}/acknowledge`).then(() => refresh(true));

function describe({ id, kind, score, trial, acknowledged, undelivered }) {
  const action = !acknowledged && !trial && button("Acknowledge", () => acknowledge(id), "primary");
  return { title: kindName(kind), score, action, badges: [trial && "trial", undelivered.length && "unsent"] };
}

function open(alert) {
  const save = button("Save clip", () => download(`alerts/${alert.id}/clip`, undefined, "GET"));
  player.play(alert, `${kindName(alert.kind)} · ${alert.score.toFixed(2)}`, [button("Acknowledge", keys.a, "", "A"), save]);
}

/** What the top of every view must say, if anything. */
export function warning({ watch }) {
  if (!watch) return "";
  if (!watch.running) return "“vedette watch” is not running, so no camera is watched.";
  const unwell = watch.cameras.filter(({ state }) => !["ok", "starting"].includes(state));
  return [...unwell.map(({ name, state }) => `${name} is ${state}`), ...watch.problems].join(" · ");
}

function tile({ name, state, reason, kinds, trial }, running) {
  const shown = running ? state : "unwatched";
  const detail = (running && reason) || `${trial ? "Silent trial" : "Alerts"}: ${Object.keys(kinds).map(kindName).join(", ") || "none"}`;
  return el("div", { className: `panel tile ${shown}` }, el("p", {}, el("strong", {}, name), el("span", {}, shown)), el("p", { className: "note" }, detail));
}

function showTroubles(alerts) {
  const text = JSON.stringify(alerts);
  if (text === shownTroubles) return;
  shownTroubles = text;
  const row = (alert) =>
    el("p", { className: "note" }, `${when(alert)} · ${alert.camera} · ${kindName(alert.kind)}${alert.reason ? `: ${alert.reason}` : ""}`);
  $(".troubles", root).replaceChildren(...alerts.map(row));
}

export async function refresh(isQuiet) {
  const { watch } = shared.status;
  const none = empty("No live cameras", "Run “vedette watch cameras.toml” on this archive.");
  $(".tiles", root).replaceChildren(...(watch ? watch.cameras.map((camera) => tile(camera, watch.running)) : [none]));
  const load = async (signal) => {
    const alerts = (await get("alerts", { camera: filters().camera, limit: 200 }, signal)).map(({ message, ...state }) => ({ ...message, ...state }));
    showTroubles(alerts.filter(({ box }) => !box).slice(0, 12));
    return alerts.filter(({ box }) => box);
  };
  await cards.load(load, () => empty("No alerts"), isQuiet);
}

$(".all", root).onclick = () => acknowledge("all");
