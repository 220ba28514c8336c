// Paints the timeline's axis and lanes. A view is { start, end } in Unix seconds.

import { inZone, localText } from "./format.js";

const STEPS_S = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200, 86400, 172800, 604800, 2419200, 31449600];
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function prepare(canvas, view) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return { pen, width, height, x: (time) => ((time - view.start) / (view.end - view.start)) * width };
}

export function drawAxis(canvas, view, zone) {
  const { pen, width, height, x } = prepare(canvas, view);
  const stepS = STEPS_S.find((step) => x(view.start + step) > 74) ?? 10 * STEPS_S.at(-1);
  const offsetS = (time) => Date.parse(`${localText(time, zone)}Z`) / 1000 - Math.floor(time);
  pen.font = "11px Inter, system-ui, sans-serif";
  pen.fillStyle = colour("faint");
  for (let local = Math.ceil((view.start + offsetS(view.start)) / stepS) * stepS; ; local += stepS) {
    const left = x(local - offsetS(local - offsetS(view.start)));
    if (!(left <= width - 54)) break;
    const day = { day: "numeric", month: "short", year: stepS > 604800 ? "numeric" : undefined };
    pen.fillRect(left, height - 14, 1, 12);
    pen.fillText(inZone(local, "UTC", local % 86400 ? { timeStyle: stepS < 60 ? "medium" : "short" } : day), left + 4, height - 5);
  }
}

/** `lane.view` is the one that its buckets were fetched for. Spans are [start, end]. */
export function drawLane(canvas, view, lane, spans, playhead) {
  const { pen, width, height, x } = prepare(canvas, view);
  pen.strokeStyle = colour("line");
  for (let left = -height; left < width; left += 7) {
    pen.moveTo(left, height);
    pen.lineTo(left + height, 0);
  }
  pen.stroke();
  const edge = (n) => Math.round(x(lane.view.start + (n * (lane.view.end - lane.view.start)) / lane.read.length));
  const paint = (name, values, top, bottom) => {
    pen.fillStyle = colour(name);
    values.forEach((value, n) => {
      if (value > 0) pen.fillRect(edge(n), top(value), Math.max(edge(n + 1) - edge(n), 1), bottom(value) - top(value));
    });
  };
  const scoreTop = (score) => 5 + (height - 7) * (1 - score);
  paint("read", lane.read, () => 0, () => height);
  paint("active", lane.active, (share) => height * (0.8 - 0.5 * share), () => height);
  paint("score", lane.score, scoreTop, (score) => scoreTop(score) + 2);
  paint("unread", lane.unread, (share) => height * 0.6 * (1 - share), () => height);
  paint("bad", lane.alerts, () => 0, () => 8);
  pen.fillStyle = colour("marked");
  for (const [start, end] of spans) {
    const across = Math.max(x(end) - x(start), 2);
    pen.fillRect(x(start), height - 4, across, 4);
    pen.globalAlpha = 0.25;
    pen.fillRect(x(start), 0, across, height);
    pen.globalAlpha = 1;
  }
  pen.fillStyle = colour("text");
  if (playhead) pen.fillRect(x(playhead) - 1, 0, 2, height);
}
