// Times and names as people read them.

export const fileName = (path) => path.split("/").pop();
export const kindName = (kind) => kind[0].toUpperCase() + kind.slice(1).replaceAll("_", " ");
export const counted = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;

const formats = new Map();
export function inZone(unix, timeZone, options, locale = "en-GB") {
  const key = JSON.stringify([timeZone, options, locale]);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(locale, { timeZone, ...options }));
  return formats.get(key).format(unix * 1000);
}

/** As a datetime-local field holds it. */
export const localText = (unix, zone) =>
  inZone(unix, zone, { dateStyle: "short", timeStyle: "medium" }, "sv-SE").replace(" ", "T");

/** The camera's own wall-clock time, whatever the browser's zone. A tilde marks an estimate. */
export function when({ start, time_source }) {
  const asUtc = Date.parse(`${start.slice(0, 19)}Z`) / 1000;
  const day = inZone(asUtc, "UTC", { day: "numeric", month: "short" });
  return `${time_source === "modified" ? "~" : ""}${day}, ${start.slice(11, 19)}`;
}

export function length(seconds) {
  if (seconds < 90) return `${Math.max(1, Math.round(seconds))} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
