// Shows the run's status.

import { Controls } from "./controls.js";
import { $, element, write } from "./dom.js";
import { drawHistory } from "./history.js";
import { Link, ask, signed } from "./link.js";
import { Scene } from "./scene.js";

const CAMERA_PERIOD = 200; // ms

const link = new Link();
const controls = new Controls(link);
let rig, scene;

const metres = (value) => `${value.toFixed(3)} m`;
const percent = (fraction) => `${+(100 * fraction).toFixed(4)}%`;
const roughly = (fraction) => percent(fraction > 0.99 ? Math.floor(1e4 * fraction) / 1e4 : +fraction.toFixed(2));
const healthOf = ({ level, message }) => (level === "silent" && message !== "starting" ? `silent, after: ${message}` : message);

function onRig(described) {
  if (rig) return;
  rig = described;
  scene = new Scene($("scene"), rig);
  write("name", rig.name);
  $("camera-card").hidden = !rig.camera;
  if (rig.camera) showCamera();
  $("share").hidden = rig.private;
  $("share").ontoggle = () => ($("qr").src = signed("link.png"));
}

function onFrame({ joints, box, box_seen, status: changed }) {
  const { status } = link;
  scene.show({ joints, box, box_seen, target: status.target, prediction: status.prediction, results: status.results });
  write("box", box_seen ? metres(Math.abs(box[0]) < 5e-4 ? 0 : box[0]) : "not seen");
  if (!Object.keys(changed).length) return;
  showTrials(status);
  showState();
  if (changed.conclusion?.report) showReport(changed.conclusion.report);
  if (changed.friction) showFriction();
  if (changed.nodes || changed.prompts) showNodes(status);
}

/** What to do, unless the page can no longer know. */
function showState() {
  const { state, status } = link;
  const seconds = Math.round(link.age / 1000);
  const { tone, headline, instruction } = {
    connecting: { tone: "idle", headline: "Connecting", instruction: "" },
    refused: { tone: "stale", headline: "Wrong link", instruction: "Open the link that this run printed, with its token." },
    stale: { tone: "stale", headline: "Out of date", instruction: `Nothing has been heard for ${seconds} s. The run may be going on, and the arm moving.` },
  }[state] ?? status.guidance;
  document.body.dataset.link = state;
  $("guidance").dataset.tone = tone;
  $("alerts").hidden = state === "ended" ? !status.conclusion.failure : state !== "live" || status.closing;
  write("link", state);
  write("headline", headline);
  write("instruction", instruction.replaceAll("`", ""));
  write(document.querySelector("title"), `${headline} · ${rig?.name ?? "simreal"}`);
  controls.render();
}

function showTrials({ backend, policy, trial, tally, planned, last_trial, results, gate, target, prediction, chance }) {
  write("about", [rig.namespace !== "/" && rig.namespace, backend, policy].filter(Boolean).join(" · "));
  write("target", target ? metres(target.x) : "–");
  write("predicted", prediction ? metres(prediction.x) + (chance === null ? "" : `, ${roughly(chance)} to hit`) : "–");
  write("trial", trial && link.state !== "ended" ? `Trial ${trial}${planned && !gate ? ` of ${planned}` : ""}` : "Trials");
  write("hits", tally.hits || "–");
  write("count", [tally.hits && "hit", tally.apart && backend !== "replay" && `practice: ${tally.apart}`].filter(Boolean).join("; "));
  write("last", last_trial && `Last: ${last_trial}`);
  $("recent").replaceChildren(...results.map(({ hit }) => element("li", { className: hit ? "hit" : "", title: hit ? "hit" : "miss" })));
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

function showFriction() {
  const { friction: samples = [], effective } = link.status;
  drawHistory($("history"), samples);
  if (!samples.length) return;
  const { mean, low, high } = samples.at(-1).friction;
  const digits = high - low < 0.002 ? 4 : 3;
  write("friction-title", effective ? "Effective friction" : "Friction");
  write("friction", mean.toFixed(digits));
  write("interval", `${low.toFixed(digits)} to ${high.toFixed(digits)} (95%)`);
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

new ResizeObserver(showFriction).observe($("history"));
setInterval(showState, 200);
link.follow(onRig, onFrame);
