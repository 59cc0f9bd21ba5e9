// The buttons. The run says which of them apply, and checks each command again when it arrives.

import { $, write } from "./dom.js";
import { ask } from "./link.js";

const QUESTIONS = {
  clear: ["Is the cause of the stop mended, and everyone clear? The arm moves again only after a Go.", "Yes, clear it"],
  park: ["The arm will move to where it first lay or, if it never has, sink where it is. It then goes limp. Is its way clear?", "Yes, park"],
  release: ["The arm will go limp and fall. Are you supporting it?", "Yes, let go"],
};
const OTHER_STOPS = "If the arm still moves, use its emergency stop. Without power, an arm of servos falls.";
const SHOWN_FOR = 6000; // ms

export class Controls {
  #link; #fading;
  #asking; // the command that waits to be confirmed, and the revision in which it was chosen

  constructor(link) {
    this.#link = link;
    // A stop does not wait for the finger to lift. A click without detail is from the keyboard.
    $("stop").onpointerdown = () => $("stop").disabled || this.#send("stop");
    $("stop").onclick = (event) => event.detail || this.#send("stop");
    this.#onPress("go", () => "go");
    this.#onPress("pause", () => this.#pauseOrResume);
    for (const command of Object.keys(QUESTIONS)) {
      $(command).onclick = () => this.#confirm({ command, revision: link.status.revision });
    }
    $("cancel").onclick = () => this.#confirm(undefined);
    $("confirmed").onclick = (event) => {
      if (event.detail > 1) return; // the second half of a double click is no decision
      this.#send(this.#asking.command, { revision: this.#asking.revision });
      this.#confirm(undefined);
    };
    $("reading").onsubmit = (event) => {
      event.preventDefault();
      this.#send("reading", { text: $("typed").value });
      $("typed").value = "";
    };
  }

  get #pauseOrResume() {
    return (this.#link.status.paused ?? "no") === "no" ? "pause" : "resume";
  }

  /** A press means what the button did when the finger came down, and a double click is one press. */
  #onPress(id, command) {
    const meaning = () => [command(), { revision: this.#link.status.revision }];
    let meant;
    $(id).onpointerdown = () => (meant = meaning());
    $(id).onclick = ({ detail }) => detail > 1 || this.#send(...((detail && meant) || meaning()));
  }

  render() {
    const { state, status } = this.#link;
    const offered = (command) => state === "live" && status.offered.includes(command);
    if (this.#asking && !(offered(this.#asking.command) && this.#asking.revision === status.revision)) this.#asking = undefined;
    for (const [id, command] of [["go", "go"], ["pause", this.#pauseOrResume], ["stop", "stop"]]) {
      // Stop is worth trying even on a page that has lost touch.
      $(id).disabled = !(offered(command) || (command === "stop" && ["connecting", "stale"].includes(state)));
      $(id).hidden = !!status.captions && !(command in status.captions);
      write($(id).firstChild, command[0].toUpperCase() + command.slice(1));
      write($(id).lastChild, status.captions?.[command] ?? "");
    }
    for (const command of Object.keys(QUESTIONS)) $(command).hidden = !offered(command) || !!this.#asking;
    $("controls").hidden = ["go", "pause", "stop"].every((id) => $(id).hidden);
    $("confirm").hidden = !this.#asking;
    $("reading").hidden = !(state === "live" && status.takes_readings);
  }

  #confirm(asking) {
    this.#asking = asking;
    if (asking) ["question", "confirmed"].forEach((id, index) => write(id, QUESTIONS[asking.command][index]));
    this.render();
  }

  async #send(command, more = {}) {
    const body = JSON.stringify({ ...this.#link.ticket, ...more });
    this.#answer("");
    try {
      const response = await ask(`command/${command}`, { method: "POST", body });
      const { message } = await response.json();
      if (response.status === 504) throw new Error(message);
      if (!response.ok) this.#answer(`Refused: ${message}.`, true);
      // The arm's state answers the others.
      else if (["pause", "resume"].includes(command) && this.#link.status.driven) this.#answer(message);
    } catch {
      const { driven, arm, farewell, conclusion } = this.#link.status;
      // The run has answered in its own way, or there is nobody left to.
      if (command === "stop" && (farewell || conclusion || (arm === "stopped" && this.#link.state === "live"))) return;
      const advice = command === "stop" && driven ? ` ${OTHER_STOPS}` : "";
      this.#answer(`No answer: the ${command} may not have arrived.${advice}`, true);
    }
  }

  #answer(text, failed = false) {
    write("answer", text);
    $("answer").classList.toggle("failed", failed);
    clearTimeout(this.#fading);
    this.#fading = setTimeout(() => write("answer", ""), SHOWN_FOR);
  }
}
