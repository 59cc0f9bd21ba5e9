// Whatever comes from the run goes into the page through these, and so stays text.

export const $ = (id) => document.getElementById(id);

export function write(target, text) {
  const node = typeof target === "string" ? $(target) : target;
  if (node.textContent !== text) node.textContent = text;
}

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const percent = (fraction) => `${+(100 * fraction).toFixed(4)}%`;
