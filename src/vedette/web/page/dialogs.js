// The questions before something leaves the archive.

import { announce, download, send } from "./api.js";
import { ask, el, toast } from "./dom.js";
import { counted, length } from "./format.js";

/** `getItems` gives the ids, when the user has agreed. */
export function askExport(what, getItems) {
  const option = (value, label) => el("option", { value }, label);
  const format = el("select", { name: "format" }, option("zip", "Clips, hashes and a report (zip)"), option("csv", "A table only (CSV)"));
  const blur = el("input", { type: "checkbox", name: "blur" });
  const contents = [
    el("label", {}, "Format", format),
    el("label", { className: "check" }, blur, "Add copies with bystanders blurred"),
    el("p", { className: "note" }, "Clips are cut from the originals without re-encoding. Exports are logged."),
  ];
  ask(`Export ${what}`, contents, "Export", async () => {
    await download("export", { items: await getItems(), format: format.value, blur: blur.checked });
  });
}

export function askForget(what, order) {
  const text = "Its incidents, pictures, tracks and your verdicts leave the archive for good, and scans pass it over. Your own video files are not touched; what vedette recorded of it is deleted.";
  ask(`Forget ${what}?`, [el("p", {}, text)], "Forget", async () => {
    const { moments, tracks, alerts, video_s } = await send("POST", "forget", order);
    announce("forgot");
    const live = video_s ? `, ${counted(alerts, "alert")} and ${length(video_s)} of live video` : "";
    toast(`Forgot ${counted(moments, "moment")}${live ? "," : " and"} ${counted(tracks, "track")}${live}.`);
  }, "bad");
}
