// Talking to the server, and what every view shares.

import { $, el } from "./dom.js";

export const shared = { status: { cameras: [], kinds: [] }, events: new EventTarget() };

export const announce = (name, detail) => shared.events.dispatchEvent(new CustomEvent(name, { detail }));
export const on = (name, act) => shared.events.addEventListener(name, (event) => act(event.detail));

export const filters = () => Object.fromEntries(new FormData($("#filters")));

export async function request(method, path, { query = {}, body, signal } = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const given = new URLSearchParams(pairs.filter(([, value]) => value !== "" && value != null));
  const options = { method, signal, body };
  if (body && !(body instanceof Blob)) {
    Object.assign(options, { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } });
  }
  const response = await fetch(`/api/${path}?${given}`, options).catch((error) => {
    throw signal?.aborted ? error : new Error("vedette does not answer. Is “vedette serve” still running?");
  });
  if (response.ok) return response;
  if (response.status === 401) announce("logged-out");
  const { detail } = await response.json().catch(() => ({ detail: "The server failed. Its terminal says why." }));
  throw new Error(detail[0].toUpperCase() + detail.slice(1));
}

export const get = async (path, query, signal) => (await request("GET", path, { query, signal })).json();

export async function send(method, path, body) {
  const response = await request(method, path, { body });
  announce("sent");
  return response.status === 204 ? null : response.json();
}

export async function download(path, body, method = "POST") {
  const response = await request(method, path, { body });
  const name = response.headers.get("Content-Disposition").split('"')[1];
  const href = URL.createObjectURL(await response.blob());
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
