// Shows the run's status.

import { Controls } from "./controls.js";
import { $, element, percent, write } from "./dom.js";
import { Link, ask, signed } from "./link.js";
import { showPanels } from "./panels.js";

const CAMERA_PERIOD = 200; // ms

const link = new Link();
const controls = new Controls(link);
let about, showTask;

const healthOf = ({ level, message }) => (level === "silent" && message !== "starting" ? `silent, after: ${message}` : message);

/** A task's script exports `start`, which adds to the page, and returns what shows each frame. */
async function onAbout(described) {
  if (about) return;
  if (described.script) showTask = (await import(`./${described.script}`)).start(described);
  about = described;
  write("name", about.name);
  $("camera-card").hidden = !about.camera;
  if (about.camera) showCamera();
  $("share").hidden = about.private;
  $("share").ontoggle = () => ($("qr").src = signed("link.png"));
}

function onFrame(frame) {
  const { status } = link;
  const changed = frame.status;
  showTask?.(frame, status);
  if (!Object.keys(changed).length) return;
  showTrials(status);
  showState();
  if (changed.conclusion?.report) showReport(changed.conclusion.report);
  if (changed.panels) showPanels(changed.panels);
  if (changed.nodes || changed.prompts) showNodes(status);
}

/** What to do, unless the page can no longer know. */
function showState() {
  const { state, status } = link;
  const seconds = Math.round(link.age / 1000);
  const { tone, headline, instruction } = {
    connecting: { tone: "idle", headline: "Connecting", instruction: "" },
    refused: { tone: "stale", headline: "Wrong link", instruction: "Open the link that this run printed, with its token." },
    stale: { tone: "stale", headline: "Out of date", instruction: `Nothing has been heard for ${seconds} s. The run may be going on, and the robot moving.` },
  }[state] ?? status.guidance;
  document.body.dataset.link = state;
  $("guidance").dataset.tone = tone;
  $("alerts").hidden = state === "ended" ? !status.conclusion.failure : state !== "live" || status.closing;
  write("link", state);
  write("headline", headline);
  write("instruction", instruction.replaceAll("`", ""));
  write(document.querySelector("title"), `${headline} · ${about?.name ?? "simreal"}`);
  controls.render();
}

function showTrials({ backend, policy, trial, tally, planned, last_trial, recent, gate, has_trials }) {
  write("about", [about.namespace !== "/" && about.namespace, backend, policy].filter(Boolean).join(" · "));
  $("trials-card").hidden = !has_trials;
  write("trial", trial && link.state !== "ended" ? `Trial ${trial}${planned && !gate ? ` of ${planned}` : ""}` : "Trials");
  write("hits", tally.hits || "–");
  write("count", [tally.hits && tally.word, tally.apart && backend !== "replay" && `practice: ${tally.apart}`].filter(Boolean).join("; "));
  write("last", last_trial && `Last: ${last_trial}`);
  $("recent").replaceChildren(...recent.map((result) => element("li", { className: result, title: result })));
  $("gate").hidden = !gate;
  if (gate) showGate(gate);
}

function showGate({ require, verdict, explanation, progress }) {
  write("gate-title", `Gate at ${percent(require)}: ${verdict.toUpperCase()}`);
  $("gate-progress").value = progress;
  write("gate-text", explanation);
}

/** The server outlives the run only briefly, so the page keeps a copy of the report. */
async function showReport(file) {
  $("report").hidden = false;
  write("report-file", file);
  $("report-link").href = signed("report.html");
  const copy = await ask("report.html").then((response) => response.ok && response.blob()).catch(() => null);
  await link.closed;
  if (copy) $("report-link").href = URL.createObjectURL(copy);
}

function showNodes({ nodes, prompts, arm, conclusion }) {
  const row = (node) => [element("b", {}, node.name), element("span", {}, healthOf(node))];
  $("nodes").replaceChildren(...nodes.map((node) => element("li", { className: node.level, title: `${node.level}: ${node.message}` }, ...row(node))));
  // A stop is the headline already, and a node that is starting is no cause for alarm.
  const expected = ({ level, message }) => (level === "error" && arm && message.startsWith("stopped: ")) || /^(starting$|waiting for \/)/.test(message);
  const concluded = ({ level, message }) => level === "ended" || message === "died" || conclusion?.failure.includes(message);
  const unhealthy = nodes.filter((node) => node.level !== "ok" && !expected(node) && !concluded(node)).slice(0, 3);
  $("alerts").replaceChildren(...unhealthy.map((node) => element("li", {}, `${node.name}: ${healthOf(node)}`)));
  $("prompts-box").hidden = !prompts.length;
  $("prompts").replaceChildren(...prompts.map((text) => element("li", {}, text)).reverse());
}

async function showCamera() {
  if (link.state === "live" && !document.hidden) {
    const image = await ask("camera.jpg").then((response) => response.blob()).then(createImageBitmap).catch(() => null);
    $("no-image").hidden = !!image;
    if (image) {
      Object.assign($("camera"), { width: image.width, height: image.height }).getContext("2d").drawImage(image, 0, 0);
      image.close();
    }
  }
  setTimeout(showCamera, CAMERA_PERIOD);
}

setInterval(showState, 200);
link.follow(onAbout, onFrame);
