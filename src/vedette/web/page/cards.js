// A grid of pictures, of which one is selected.

import { el, empty } from "./dom.js";
import { fileName, length, when } from "./format.js";

export function card(item, { title, score, badges = [], action }) {
  const note = (...parts) => el("p", { className: "note" }, ...parts.map((part) => el("span", {}, part)));
  const tags = badges.filter(Boolean).map((text) => el("span", { className: `badge ${text}` }, text));
  return el(
    "div",
    { className: "card", role: "option", tabIndex: 0, title: [item.why, fileName(item.file)].filter(Boolean).join("\n") },
    el("img", { src: `/api/thumbnails/${fileName(item.thumbnail)}`, alt: "", loading: "lazy" }),
    el("p", {}, el("span", {}, title), score != null && el("span", {}, score.toFixed(2))),
    note(item.camera, length(item.end_s - item.start_s)),
    note(when(item)),
    el("div", { className: "badges" }, ...tags),
    action,
  );
}

export class Cards {
  items = [];
  selected = null;
  #loading = null;

  constructor(root, describe, open) {
    Object.assign(this, { root, describe, open });
  }

  /** `fetchItems` gets a signal. A later load cancels this one, so answers never arrive out of turn. */
  async load(fetchItems, whenEmpty, isQuiet = false) {
    this.#loading?.abort();
    const { signal } = (this.#loading = new AbortController());
    this.root.ariaBusy = !isQuiet;
    if (!this.items.length && !isQuiet) this.root.replaceChildren(el("p", { className: "empty busy" }, "Looking…"));
    try {
      this.show(await fetchItems(signal), whenEmpty);
    } catch (error) {
      if (!signal.aborted) this.show([], () => empty("That did not work", error.message, "error"));
    }
  }

  show(items, whenEmpty) {
    const isSame = items.length && JSON.stringify(items) === JSON.stringify(this.items);
    this.items = items;
    this.root.ariaBusy = false;
    if (isSame) return;
    this.root.replaceChildren(...(items.length ? items.map((item) => this.#card(item)) : [whenEmpty()]));
    this.select(items.find((item) => item.id === this.selected?.id) ?? this.selected, false);
  }

  select(item, scroll = true) {
    this.selected = item;
    this.items.forEach((each, n) => {
      this.root.children[n].ariaSelected = each.id === item?.id;
      if (scroll && each.id === item?.id) this.root.children[n].scrollIntoView({ block: "nearest" });
    });
  }

  choose(item) {
    if (!item) return;
    this.select(item);
    this.open(item);
  }

  move(by) {
    const at = this.items.findIndex((item) => item.id === this.selected?.id);
    this.choose(this.items[at < 0 ? 0 : at + by]);
  }

  #card(item) {
    const made = card(item, this.describe(item));
    made.onclick = (event) => event.target.closest("button") || this.choose(item);
    made.onkeydown = (event) => event.key === "Enter" && event.target === made && this.choose(item);
    return made;
  }
}
