// The box task's part of the page: the view of the lane, and its legend.

import { $, element, percent, write } from "./dom.js";
import { Scene } from "./scene.js";

const metres = (value) => `${value.toFixed(3)} m`;
const roughly = (fraction) => percent(fraction > 0.99 ? Math.floor(1e4 * fraction) / 1e4 : +fraction.toFixed(2));

export function start(rig) {
  const canvas = element("canvas", { id: "scene", role: "img", ariaLabel: "The arm, the box and the lane. Drag to turn." });
  const entry = ([id, label]) => element("li", { className: id }, `${label} `, element("b", { id }));
  const legend = Object.entries({ target: "target", predicted: "predicted stop", box: "box" }).map(entry);
  $("wide").prepend(element("section", { id: "view", className: "card live" }, canvas, element("ul", { id: "legend" }, ...legend)));
  $("typed").placeholder = $("typed").ariaLabel = "A distance or a speed";
  const scene = new Scene(canvas, rig);
  return ({ joints, box, box_seen }, { target, prediction, results, chance }) => {
    scene.show({ joints, box, box_seen, target, prediction, results });
    write("box", box_seen ? metres(Math.abs(box[0]) < 5e-4 ? 0 : box[0]) : "not seen");
    write("target", target ? metres(target.x) : "–");
    write("predicted", prediction ? metres(prediction.x) + (chance === null ? "" : `, ${roughly(chance)} to hit`) : "–");
  };
}
