// The lane, the arm and the box in perspective. The solids are convex, and are painted far to near.
// Lengths are in metres, in the lane's frame. A pose is the upper three rows of its matrix.

import { begin, colour, ticks, trace } from "./canvas.js";

const IDENTITY = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0];
const BOX = [0.94, 0.57, 0.23];
const MARGIN = 26; // pixels

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const minus = (a, b) => a.map((value, axis) => value - b[axis]);
const moved = (pose, [x, y, z], w = 1) =>
  [0, 4, 8].map((row) => pose[row] * x + pose[row + 1] * y + pose[row + 2] * z + pose[row + 3] * w);
const planar = ([x, y, yaw]) => [Math.cos(yaw), -Math.sin(yaw), 0, x, Math.sin(yaw), Math.cos(yaw), 0, y, 0, 0, 1, 0];
const rectangle = ([near, far], [right, left]) => [[near, right, 0], [far, right, 0], [far, left, 0], [near, left, 0]];
const range = (points, axis) => [Math.min, Math.max].map((end) => points.map((p) => p[axis]).reduce((a, b) => end(a, b)));
const middle = ([low, high]) => (low + high) / 2;

export class Scene {
  #canvas; #rig; #lane; #framed; #azimuth; #elevation = 0.55;
  #shown = {}; #camera; #context; #due = false;

  constructor(canvas, rig) {
    [this.#canvas, this.#rig] = [canvas, rig];
    const { length, width } = rig.lane;
    this.#lane = { along: [-0.15 * rig.framed, length], across: [-width / 2, width / 2] };
    const arm = this.#arm(rig.contact_pose).flatMap((solid) => solid.points);
    const near = arm.map(([x, y, z]) => [Math.min(x, rig.framed), y, z]);
    this.#framed = [...rectangle([this.#lane.along[0], rig.framed], this.#lane.across), ...near];
    this.#azimuth = (rig.base[1] < -0.01 ? 1 : -1) * 1.25; // from across the lane, facing the arm
    new ResizeObserver(() => this.#look()).observe(canvas);
    this.#orbitOnDrag();
  }

  /** Takes any of joints, box, box_seen, target, prediction and results. */
  show(changes) {
    const before = JSON.stringify(this.#shown);
    if (JSON.stringify(Object.assign(this.#shown, changes)) !== before) this.#redraw();
  }

  #orbitOnDrag() {
    let last;
    this.#canvas.onpointerdown = (event) => {
      this.#canvas.setPointerCapture(event.pointerId);
      last = event;
    };
    this.#canvas.onpointermove = (event) => {
      if (!this.#canvas.hasPointerCapture(event.pointerId)) return;
      this.#azimuth -= (event.clientX - last.clientX) / 200;
      this.#elevation = Math.min(Math.max(this.#elevation + (event.clientY - last.clientY) / 200, 0.1), Math.PI / 2);
      last = event;
      this.#look();
    };
  }

  /** Places the camera so that the rig fills the canvas. */
  #look() {
    const [a, e] = [this.#azimuth, this.#elevation];
    const back = [Math.cos(a) * Math.cos(e), Math.sin(a) * Math.cos(e), Math.sin(e)];
    const right = [-Math.sin(a), Math.cos(a), 0];
    const up = [-Math.cos(a) * Math.sin(e), -Math.sin(a) * Math.sin(e), Math.cos(e)];
    const extent = [0, 1, 2].map((axis) => range(this.#framed, axis));
    const diagonal = Math.hypot(...extent.map(([low, high]) => high - low));
    const distance = Math.max(2.2 * diagonal, 1.2 * this.#rig.lane.length); // nothing is behind the eye
    const eye = extent.map((span, axis) => middle(span) + distance * back[axis]);
    const seen = (point) => {
      const ray = minus(point, eye);
      const depth = -dot(ray, back);
      return [dot(ray, right) / depth, -dot(ray, up) / depth, depth];
    };
    const size = [this.#canvas.clientWidth, this.#canvas.clientHeight];
    const spans = [0, 1].map((axis) => range(this.#framed.map(seen), axis));
    const zoom = Math.min(...spans.map(([low, high], axis) => (0.94 * size[axis] - 2 * MARGIN) / (high - low)));
    const project = (point) => seen(point).map((value, axis) => (axis < 2 ? size[axis] / 2 + zoom * (value - middle(spans[axis])) : value));
    const light = back.map((value, axis) => 0.45 * value - 0.4 * right[axis] + 0.6 * (axis === 2));
    this.#camera = { eye, light, project };
    this.#redraw();
  }

  #redraw() {
    if (this.#due || !this.#camera) return;
    this.#due = true;
    requestAnimationFrame(() => {
      this.#due = false;
      this.#draw();
    });
  }

  #draw() {
    const { joints, box, box_seen: seen, target, prediction, results = [] } = this.#shown;
    this.#context = begin(this.#canvas).context;
    const solids = joints ? this.#arm(joints) : [];
    if (box) solids.push(transformed({ ...this.#rig.box, colour: BOX, alpha: seen ? 1 : 0.3 }, planar(box)));
    this.#drawLane();
    if (target) this.#drawRegion(target, colour("green"));
    if (prediction) this.#drawRegion(prediction, colour("blue"));
    results.forEach((one, index) => one.stop && this.#drawStop(one, 0.25 + (0.75 * (index + 1)) / results.length));
    this.#drawShadows(solids);
    this.#drawSolids(solids);
  }

  #arm(joints) {
    return this.#rig.arm.map((solid) => transformed(solid, joints[solid.joint] ?? IDENTITY));
  }

  #paint(points, { fill, stroke, alpha = 1, width = 1 }) {
    const context = Object.assign(this.#context, { fillStyle: fill, strokeStyle: stroke, globalAlpha: alpha, lineWidth: width });
    context.beginPath();
    trace(context, points.map(this.#camera.project));
    context.closePath();
    if (fill) context.fill();
    if (stroke) context.stroke();
  }

  #drawLane() {
    const { along, across } = this.#lane;
    const nearSide = across[+(this.#camera.eye[1] > 0)];
    this.#paint(rectangle(along, across), { fill: "#364252", stroke: "#56657a" });
    for (const x of ticks(0, along[1], ((this.#canvas.clientWidth / 400 + 3) * along[1]) / this.#rig.framed)) {
      this.#paint(across.map((y) => [x, y, 0]), { stroke: x ? "#4a586b" : "#8593a6" });
      const [column, row] = this.#camera.project([x, nearSide, 0]);
      Object.assign(this.#context, { fillStyle: colour("faint"), textAlign: "center" });
      this.#context.fillText(x ? `${x} m` : "0", column - 4, row + 18);
    }
  }

  #drawRegion({ x, along, across }, shade) {
    this.#paint(rectangle(along, across), { fill: shade, alpha: 0.3 });
    this.#paint(rectangle(along, across), { stroke: shade, alpha: 0.8 });
    this.#paint(across.map((y) => [x, y, 0]), { stroke: shade, width: 2 });
  }

  #drawStop({ stop: [x, y], hit }, alpha) {
    const radius = this.#rig.framed / 130;
    const rim = Array.from({ length: 10 }, (_, n) => [x + radius * Math.cos(0.2 * Math.PI * n), y + radius * Math.sin(0.2 * Math.PI * n), 0]);
    this.#paint(rim, hit ? { fill: colour("green"), alpha } : { stroke: colour("red"), alpha, width: 1.5 });
  }

  /** Straight down, so that they show where each part is above the table. */
  #drawShadows(solids) {
    const context = Object.assign(this.#context, { fillStyle: "#000", globalAlpha: 0.28 });
    context.beginPath();
    for (const { points, faces } of solids) {
      const below = points.map(([x, y]) => this.#camera.project([x, y, 0]));
      for (const face of faces) if (face.normal[2] > 0) trace(context, face.corners.map((index) => below[index]));
    }
    context.fill();
  }

  #drawSolids(solids) {
    const { eye, light } = this.#camera;
    const distance = ({ points }) => Math.hypot(...minus([0, 1, 2].map((axis) => middle(range(points, axis))), eye));
    const ordered = solids.map((solid) => [distance(solid), solid]).sort(([a], [b]) => b - a);
    for (const [, { points, faces, colour: own, alpha }] of ordered) {
      for (const { normal, corners } of faces) {
        if (dot(normal, minus(eye, points[corners[0]])) <= 0) continue;
        const brightness = 0.55 + 0.45 * Math.max(dot(normal, light), 0);
        const shade = `rgb(${own.map((part) => Math.round((45 + 210 * part) * brightness))})`;
        this.#paint(corners.map((index) => points[index]), { fill: shade, stroke: shade, alpha, width: 0.6 });
      }
    }
  }
}

function transformed(solid, pose) {
  const faces = solid.faces.map(({ normal, corners }) => ({ normal: moved(pose, normal, 0), corners }));
  return { ...solid, faces, points: solid.points.map((point) => moved(pose, point)) };
}
