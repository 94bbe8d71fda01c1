"use strict";

// Draws the data flow of one graph from top to bottom. Dashed boxes come from outside it, and
// nodes with effects keep their order.
const MOST_BOXES = 400, LEAST_WIDTH = 280;
const BOX_HEIGHT = 22, LAYER_HEIGHT = 44, GAP = 12, LETTER_WIDTH = 6.7;

function shape(parent, tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return parent.appendChild(node);
}

function layersOf(rows) {
  const byName = new Map(), boxes = [];
  const add = (name, box) => { byName.set(name, box); boxes.push(box); return box; };
  let lastEffect = 0;
  for (const row of rows) {
    const inputs = row.operands.map(
      (name) => byName.get(name) ?? add(name, { label: name, inputs: [], layer: 0 }));
    const layer = 1 + Math.max(row.isOrdered ? lastEffect : 0, ...inputs.map((input) => input.layer));
    if (row.isOrdered) lastEffect = layer;
    add(row.name, { label: `${row.name} ${row.op}`.trim(), row, inputs, layer });
  }
  // Each box sinks to just above its first user, which keeps the edges short.
  for (const box of boxes.toReversed()) {
    if (!box.row?.isOrdered) box.layer = box.lowest ?? box.layer;
    for (const input of box.inputs) input.lowest = Math.min(input.lowest ?? Infinity, box.layer - 1);
  }
  const layers = [];
  for (const box of boxes) (layers[box.layer] ??= []).push(box);
  return layers.filter(Boolean);
}

// Splits a layer into lines that are no wider than `room`.
function wrapped(layer, room) {
  const lines = [];
  let used = Infinity;
  for (const box of layer) {
    box.width = 14 + LETTER_WIDTH * box.label.length;
    used += box.width + GAP;
    if (used > room) {
      lines.push([]);
      used = box.width + GAP;
    }
    lines.at(-1).push(box);
  }
  return lines;
}

// Puts each box under its inputs, as far as its neighbours allow. Gives the height.
function place(layers, room) {
  const middle = (box) =>
    box.inputs.length ? box.inputs.reduce((sum, input) => sum + input.x, 0) / box.inputs.length : 0;
  let y = GAP;
  for (const layer of layers) {
    for (const line of wrapped(layer.sort((a, b) => middle(a) - middle(b)), room)) {
      let left = -room / 2, rest = line.reduce((sum, box) => sum + box.width + GAP, 0);
      for (const box of line) {
        const span = box.width + GAP;
        left = Math.max(left, Math.min(middle(box) - (box.inputs.length ? span : rest) / 2, room / 2 - rest));
        Object.assign(box, { x: left + span / 2, y });
        left += span;
        rest -= span;
      }
      y += LAYER_HEIGHT;
    }
  }
  return y;
}

// An edge that skips layers bows to one side, or it would seem to join the boxes between.
function edge(from, to, room) {
  const top = from.y + BOX_HEIGHT, drop = to.y - top;
  const bow = drop < LAYER_HEIGHT ? 0 : Math.min(60 + drop / 6, room / 2) * (from.x + to.x > 0 ? -1 : 1);
  return `M${from.x},${top} C${from.x + bow},${top + drop / 3} ${to.x + bow},${to.y - drop / 3} ${to.x},${to.y}`;
}

function draw(parent, rows, link) {
  const width = Math.max(parent.clientWidth - 2 * GAP, LEAST_WIDTH);
  const layers = layersOf(rows.slice(0, MOST_BOXES)), height = place(layers, width);
  const svg = shape(parent, "svg", { width, height, viewBox: `${-width / 2} 0 ${width} ${height}` });
  for (const box of layers.flat()) {
    for (const from of box.inputs) link(shape(svg, "path", { d: edge(from, box, width) }), box.row.lines);
  }
  for (const { x, y, width, label, row } of layers.flat()) {
    const group = shape(svg, "g", { class: row ? "node" : "input" });
    shape(group, "rect", { x: x - width / 2, y, width, height: BOX_HEIGHT, rx: 4 });
    shape(group, "text", { x, y: y + 15 }).textContent = label;
    if (row) {
      shape(group, "title", {}).textContent = row.text.trim();
      link(group, row.lines);
    }
  }
}
