// The cards that a run adds to the page: each a figure, a curve and a table, or some of those.

import { $, element, write } from "./dom.js";
import { drawHistory } from "./history.js";

const SHORT = 12; // characters of a cell that is never broken

const cards = new Map();

class Card {
  #title = element("h2", {});
  #figure;
  #text = element("span", { className: "faint" });
  #chart = element("canvas", { className: "history", role: "img" });
  #table = element("table", {});
  #panel;

  constructor(name) {
    this.#figure = element("span", { id: name, className: "figure" });
    const line = element("p", {}, this.#figure, " ", this.#text);
    this.section = element("section", { className: "card live" }, this.#title, line, this.#chart, this.#table);
    $("camera-card").before(this.section);
    new ResizeObserver(() => this.#draw()).observe(this.#chart);
  }

  show(panel) {
    const { title, figure, text, curve, rows } = (this.#panel = panel);
    write(this.#title, title);
    write(this.#figure, figure);
    write(this.#text, text);
    this.#figure.hidden = !figure;
    Object.assign(this.#chart, { hidden: !curve.length, ariaLabel: `${title}, as a chart` });
    this.#table.replaceChildren(...rows.map((row, index) => element("tr", {}, ...row.map((cell) => element(index ? "td" : "th", { className: cell.length > SHORT ? "" : "short" }, cell)))));
    this.#draw();
  }

  #draw() {
    drawHistory(this.#chart, this.#panel.curve, this.#panel.axis);
  }
}

export function showPanels(panels) {
  for (const panel of panels) {
    if (!cards.has(panel.name)) cards.set(panel.name, new Card(panel.name));
    cards.get(panel.name).show(panel);
  }
  for (const [name, card] of cards) card.section.hidden = !panels.some((panel) => panel.name === name);
}
