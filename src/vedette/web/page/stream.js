// Feeds a video element with any part of a recording, as the server converts it.

import { request } from "./api.js";

const TYPE = 'video/mp4; codecs="avc1.42C01F"';
const STRETCH_S = 12, AHEAD_S = 6, KEPT_S = 90;

const once = (target, name) => new Promise((resolve) => target.addEventListener(name, resolve, { once: true }));

export class Stream {
  #ended = new AbortController();
  #fetching = null;

  constructor(video, { recording, duration_s }, startS, onError) {
    Object.assign(this, { video, recording, duration_s });
    this.#run(startS).catch((error) => this.#ended.signal.aborted || onError(error));
  }

  stop() {
    this.#ended.abort();
    this.#fetching?.abort();
  }

  async #run(startS) {
    const { video } = this;
    const Source = window.MediaSource ?? window.ManagedMediaSource;
    if (!Source?.isTypeSupported(TYPE)) throw new Error("This browser cannot play H.264 video.");
    const source = new Source();
    video.disableRemotePlayback = true; // Safari asks for this.
    video.src = URL.createObjectURL(source);
    await once(source, "sourceopen");
    URL.revokeObjectURL(video.src);
    this.buffer = source.addSourceBuffer(TYPE);
    source.duration = this.duration_s;
    video.currentTime = this.nextS = this.fromS = startS;
    video.addEventListener("seeking", () => this.#onSeek(), { signal: this.#ended.signal });
    while (!this.#ended.signal.aborted) {
      if (this.nextS < Math.min(video.currentTime + AHEAD_S, this.duration_s - 0.05)) {
        await this.#feed(source);
      } else {
        if (this.nextS >= this.duration_s - 0.05 && source.readyState === "open") source.endOfStream();
        await new Promise((resolve) => setTimeout(resolve, 50));
      }
      this.#stepOverHole();
    }
  }

  #onSeek() {
    const timeS = this.video.currentTime;
    if (timeS >= this.fromS - 0.01 && timeS <= this.nextS) return;
    this.nextS = this.fromS = Math.min(timeS, Math.max(this.duration_s - 0.2, 0));
    this.#fetching?.abort();
  }

  async #feed(source) {
    const { buffer } = this, { signal } = (this.#fetching = new AbortController());
    const query = { start_s: this.nextS, end_s: Math.min(this.nextS + STRETCH_S, this.duration_s) };
    this.nextS = query.end_s;
    if (source.readyState === "open") buffer.abort(); // A stretch that was cut off may have left half a frame.
    buffer.timestampOffset = query.start_s;
    if (query.start_s > KEPT_S) {
      this.fromS = Math.max(this.fromS, query.start_s - KEPT_S + STRETCH_S);
      buffer.remove(0, query.start_s - KEPT_S);
      await once(buffer, "updateend");
    }
    try {
      const reader = (await request("GET", `recordings/${this.recording}/video`, { query, signal })).body.getReader();
      for (let piece; !(piece = await reader.read()).done; ) {
        buffer.appendBuffer(piece.value);
        await once(buffer, "updateend");
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  #stepOverHole() {
    const { buffered, currentTime, readyState, paused } = this.video;
    if (paused || readyState > 2) return;
    for (let n = 0; n < buffered.length; n++) {
      const startS = buffered.start(n);
      if (startS > currentTime && startS < Math.min(currentTime + 1, this.nextS)) this.video.currentTime = startS;
    }
  }
}
