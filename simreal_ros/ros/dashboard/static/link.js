// The connection to the run, and whether what it last brought is still true.

// Milliseconds.
const FRAME = 33;
const STALE_AFTER = 1500;
const RETRY = 1000;
const GIVE_UP = 6000;

const token = new URLSearchParams(location.search).get("token") ?? "";
const sleep = (time) => new Promise((resolve) => setTimeout(resolve, time));

export const signed = (path) => new URL(`${path}?${new URLSearchParams({ token })}`, location).href;
export const ask = (path, options) => fetch(signed(path), { signal: AbortSignal.timeout(GIVE_UP), ...options });

export class Link {
  status = {};
  closed; // resolves when the present connection ends
  #time = 0; // the run's own, of the last frame
  #trueAt; // this page's time, at which that frame was asked for
  #refused = false;

  /** One of connecting, live, stale, ended and refused. */
  get state() {
    if (this.status.conclusion) return "ended";
    if (this.#refused) return "refused";
    if (this.#trueAt === undefined) return "connecting";
    return this.age < STALE_AFTER ? "live" : "stale";
  }

  get age() {
    return Math.abs(Date.now() - this.#trueAt); // a sleeping phone's performance.now() stands still
  }

  /** Goes with a command, for the run to tell what the operator was looking at. */
  get ticket() {
    return { revision: this.status.revision, time: this.#time };
  }

  /** Connects again and again, until the run ends or its token is not this page's. */
  async follow(onAbout, onFrame) {
    while (!this.status.conclusion && !this.#refused) {
      const response = await ask("about").catch(() => null);
      const about = response?.ok && (await response.json().catch(() => null));
      this.#refused = response?.status === 403;
      if (about) {
        await onAbout(about);
        await (this.closed = this.#stream(onFrame));
      }
      await sleep(RETRY);
    }
  }

  #stream(onFrame) {
    const socket = new WebSocket(signed("live").replace(/^http/, "ws"));
    return new Promise((resolve) => {
      let asked, patience;
      const end = () => {
        socket.onmessage = null;
        socket.close();
        resolve();
      };
      const next = () => {
        if (socket.readyState !== WebSocket.OPEN) return;
        asked = Date.now();
        patience = setTimeout(end, GIVE_UP);
        socket.send("");
      };
      socket.onopen = next;
      socket.onclose = end;
      socket.onmessage = ({ data }) => {
        clearTimeout(patience);
        const frame = JSON.parse(data);
        // A frame is no newer than the request for it, and no news if the node's time stands still.
        if (frame.time > this.#time) [this.#time, this.#trueAt] = [frame.time, asked];
        Object.assign(this.status, frame.status);
        if (!this.status.conclusion) setTimeout(next, FRAME);
        onFrame(frame);
      };
    });
  }
}
