// The player: a recording from some time on, with the incident's box and the people in it.

import { announce, get, shared } from "./api.js";
import { $, el } from "./dom.js";
import { fileName, inZone, kindName } from "./format.js";
import { Stream } from "./stream.js";

const LEAD_S = 1, BOXES_S = 120, CONTROLS_PIXELS = 64;
const root = $("#player"), video = $("video"), message = $(".message", root), overlay = $(".boxes");
const idleText = message.textContent;
let stream, now = null;

/** `item` has a recording and start_s, and may have end_s and a box. */
export async function play(item, title, actions = []) {
  stream?.stop();
  const mine = (now = { item, title, actions, paths: [], boxesFromS: Infinity });
  root.classList.remove("idle");
  $("h2", root).textContent = title;
  const also = item.also?.length ? ` It may also be: ${item.also.map(kindName).join(", ")}.` : "";
  $(".why", root).textContent = (item.why ?? "") + also;
  $(".actions", root).replaceChildren(...actions);
  overlay.replaceChildren();
  say("Loading…", true);
  try {
    const footage = await get(`recordings/${item.recording}`);
    if (now !== mine) return;
    now.footage = footage;
    const startS = Math.min(Math.max(item.start_s - (item.end_s ? LEAD_S : 0), 0), footage.duration_s - 0.1);
    stream = new Stream(video, footage, Math.max(startS, 0), (error) => say(error.message));
    video.play().catch(() => {}); // Choosing something else interrupts it.
  } catch (error) {
    if (now === mine) say(error.message);
  }
}

export function close() {
  stream?.stop();
  now = null;
  video.removeAttribute("src");
  video.load();
  root.classList.add("idle");
  say(idleText);
  announce("playhead", null);
}

export const playing = () => now?.item;
export const toggle = () => (video.paused ? video.play().catch(() => {}) : video.pause());

function say(text, isBusy = false) {
  message.textContent = text;
  message.classList.toggle("busy", isBusy);
}

function boxAt({ times_s, boxes }, timeS) {
  if (timeS < times_s[0] - 0.2 || timeS > times_s.at(-1) + 0.3) return null;
  const after = times_s.findIndex((each) => each > timeS);
  if (after < 1) return boxes.at(after);
  const share = (timeS - times_s[after - 1]) / (times_s[after] - times_s[after - 1]);
  return boxes[after].map((side, n) => side * share + boxes[after - 1][n] * (1 - share));
}

function place(key, box, make) {
  const element = overlay.querySelector(`[data-key="${key}"]`) ?? overlay.appendChild(make());
  element.dataset.key = key;
  element.hidden = !box;
  if (box) element.style.inset = [box[1], 1 - box[2], 1 - box[3], box[0]].map((side) => `${side * 100}%`).join(" ");
}

function drawBoxes() {
  requestAnimationFrame(drawBoxes);
  if (!now?.footage || !video.videoWidth) return;
  const { item, paths } = now, timeS = video.currentTime;
  const isDuring = timeS >= item.start_s - LEAD_S && timeS <= item.end_s + LEAD_S;
  place("event", isDuring && item.box, () => el("div", { className: "box event" }));
  for (const path of paths) {
    const onclick = () => announce("find-person", path.track);
    const isChosen = item.label && item.id === path.track;
    const properties = { className: "box", title: "Find this person", onclick };
    place(path.track, boxAt(path, timeS), () => (isChosen ? el("div", { className: "box event" }) : el("button", properties)));
  }
}

async function follow() {
  if (!now?.footage) return;
  const mine = now, { footage } = now, timeS = video.currentTime;
  const time = Date.parse(footage.start) / 1000 + timeS;
  const zone = shared.status.cameras.find((camera) => camera.name === footage.camera)?.zone;
  const clock = inZone(time, zone, { dateStyle: "medium", timeStyle: "long" });
  $(".note", root).textContent = `${footage.camera} · ${clock} · ${fileName(footage.file)}`;
  announce("playhead", { camera: footage.camera, time });
  if (timeS >= mine.boxesFromS && timeS < mine.boxesFromS + BOXES_S) return;
  mine.boxesFromS = timeS - 5;
  const paths = await get(`recordings/${footage.recording}/boxes`, { start_s: timeS - 5, end_s: timeS + BOXES_S });
  mine.paths = paths.filter((path) => path.label === "person");
  overlay.replaceChildren();
}

video.ontimeupdate = video.onloadeddata = follow;
video.onplaying = video.onseeked = () => say("");
video.onresize = () => video.videoWidth && root.style.setProperty("--shape", video.videoWidth / video.videoHeight);
video.onended = () => {
  const { item, title, actions, footage } = now;
  if (!footage.next) return;
  const rest = { ...item, recording: footage.next, start_s: item.start_s - footage.duration_s };
  play({ ...rest, end_s: item.end_s - footage.duration_s }, title, actions);
};
$(".picture").onpointermove = ({ clientY }) => {
  // Someone's box must not get in the way of the seek bar.
  root.classList.toggle("near-controls", video.getBoundingClientRect().bottom - clientY < CONTROLS_PIXELS);
};
$(".close", root).onclick = close;
drawBoxes();
