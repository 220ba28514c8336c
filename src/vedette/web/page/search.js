// Search by words, or by likeness to something found.

import { announce, filters, get, on } from "./api.js";
import { Cards } from "./cards.js";
import { askExport } from "./dialogs.js";
import { $, button, empty } from "./dom.js";
import { when } from "./format.js";
import { play } from "./player.js";

const form = $("#search form"), note = $("#search .note");
let question = null;

export const cards = new Cards($("#search .cards"), (hit) => ({ title: `Hit ${cards.items.indexOf(hit) + 1}`, score: hit.score }), open);

function open(hit) {
  play(hit, question.text ?? "Similar footage", [
    button("More like this", () => announce("find-like", hit)),
    button("Export…", () => askExport("this clip", () => [hit.id])),
  ]);
}

export function refresh(isQuiet) {
  if (!question) {
    note.textContent = "";
    return cards.show([], () => empty("Describe what you are looking for", "An action or an appearance, in your own language. Actions work best in English."));
  }
  if (isQuiet) return; // Hits stay put while the user goes through them.
  const whenEmpty = () => empty("No activity to search", "Nothing moved in what was read here. Try other cameras or times.");
  return cards.load((signal) => get("search", { ...question, ...filters() }, signal), whenEmpty);
}

form.onsubmit = (event) => {
  event.preventDefault();
  const text = form.elements.text.value.trim();
  question = text ? { text } : null;
  note.textContent = "The closest footage comes first, whether or not it matches.";
  form.elements.text.blur();
  refresh(false);
};
on("find-like", (item) => {
  question = { like: item.id };
  form.reset();
  note.textContent = `Footage like that of ${item.camera}, ${when(item)}.`;
  announce("go", "search");
});
on("forgot", () => (question = null));
