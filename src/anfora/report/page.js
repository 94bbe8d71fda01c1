
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const rows = data.rows.map(
  ([text, lines, graph, name, op, operands, isOrdered]) =>
    ({ text, lines, graph, name, op, operands, isOrdered }));
const state = { step: 0, view: "ir", line: null, graph: null };

function element(parent, tag, text = "", className = "") {
  const node = Object.assign(document.createElement(tag), { textContent: text, className });
  return parent.appendChild(node);
}

function tableRow(parent, cells, tag = "td") {
  const row = element(parent, "tr");
  for (const cell of cells) element(row, tag, cell, /^[\d.]+$/.test(cell) ? "number" : "");
  return row;
}

function codeLine(parent, gutter, text, className = "") {
  const line = element(parent, "div", "", `line ${className}`);
  element(line, "span", gutter, "gutter");
  const indent = text.length - text.trimStart().length;
  element(line, "span", text, "text").style.setProperty("--indent", `${indent}ch`);
  return line;
}

// Linking: whatever comes from source lines is lit with any of them, and selects the first.

function link(node, lines) {
  if (!lines.length) return;
  node.sourceLines = lines;
  node.classList.add("clickable");
  node.addEventListener("click", () => {
    state.line = state.line === lines[0] ? null : lines[0];
    highlight();
    const other = byId("source").contains(node) ? byId(state.view) : byId("source");
    reveal(other, ".linked:not(path)");
  });
}

// Scrolls just this pane: `scrollIntoView` would move the notebook around the page too.
function reveal(pane, selector) {
  const target = pane.querySelector(selector)?.getBoundingClientRect();
  const { top, bottom, height } = pane.getBoundingClientRect();
  if (target && (target.top < top || target.bottom > bottom)) {
    pane.scrollTop += target.top - top - height / 3;
  }
}

function highlight() {
  for (const node of document.querySelectorAll(".clickable")) {
    node.classList.toggle("linked", node.sourceLines.includes(state.line));
  }
}

// The views

function showIr(view) {
  const now = data.steps[state.step].rows, before = data.steps[state.step - 1]?.rows ?? now;
  const isNow = new Set(now), wasBefore = new Set(before);
  // A line that goes and comes back with the same content has moved. A graph's frame is its own.
  const content = (id) => {
    const { text, graph, op } = rows[id];
    return (["", "return"].includes(op) ? graph : "") + text.trim();
  };
  const left = new Set(before.filter((id) => !isNow.has(id)).map(content));
  const entered = new Set(now.filter((id) => !wasBefore.has(id)).map(content));
  const removedAfter = new Map();
  let anchor = null;
  for (const id of before) {
    if (isNow.has(id)) anchor = id;
    else if (!entered.has(content(id))) {
      if (!removedAfter.has(anchor)) removedAfter.set(anchor, []);
      removedAfter.get(anchor).push(id);
    }
  }
  const show = (id, mark, className) =>
    link(codeLine(view, mark, rows[id].text, className), rows[id].lines);
  const showRemoved = (after) => {
    for (const id of removedAfter.get(after) ?? []) show(id, "\u2212", "removed");
    removedAfter.delete(after);
  };
  now.forEach((id, place) => {
    if (wasBefore.has(id)) show(id, "", "");
    else if (left.has(content(id))) show(id, "\u2195", "moved");
    else show(id, "+", "added");
    showRemoved(place ? id : null);
  });
  reveal(view, ".added, .removed, .moved");
}

function showDrawing(view) {
  const statements = data.steps[state.step].rows.map((id) => rows[id]).filter((row) => row.op);
  const graphs = Map.groupBy(statements, (row) => row.graph);
  if (!graphs.has(state.graph)) {
    [state.graph] = [...graphs].reduce((a, b) => (b[1].length > a[1].length ? b : a));
  }
  const choice = element(element(view, "label", "Graph "), "select");
  for (const [name, own] of graphs) {
    const option = element(choice, "option", `${name} (${own.length - 1} nodes)`);
    Object.assign(option, { value: name, selected: name === state.graph });
  }
  choice.addEventListener("change", () => update({ graph: choice.value }));
  const own = graphs.get(state.graph);
  if (own.length > MOST_BOXES) element(view, "p", `The first ${MOST_BOXES} nodes are drawn.`, "faint");
  draw(view, own, link);
}

function showRules(view) {
  const totals = new Map(), here = data.steps[state.step].fired;
  for (const step of data.steps) {
    for (const [name, count] of Object.entries(step.fired)) {
      totals.set(name, (totals.get(name) ?? 0) + count);
    }
  }
  const table = element(view, "table");
  tableRow(table, ["Rule or pass", "In this pass", "In all"], "th");
  for (const [name, total] of [...totals].sort((a, b) => b[1] - a[1])) {
    tableRow(table, [name, Object.hasOwn(here, name) ? here[name] : "", total]);
  }
}

function showSpeed(view) {
  for (const [topic, heading] of Object.entries(data.topics)) {
    const remarks = data.remarks.filter(([own]) => own === topic);
    remarks.sort(([, a], [, b]) => (a[0] ?? -1) - (b[0] ?? -1));
    element(view, "h2", `${heading} (${remarks.length})`);
    const table = element(view, "table");
    for (const [, lines, text] of remarks) {
      const where = lines.length ? `line\u00a0${data.source[lines[0]][1]}` : "";
      link(tableRow(table, [where, text]), lines);
    }
  }
}

const VIEWS = { ir: showIr, drawing: showDrawing, rules: showRules, speed: showSpeed };

function update(change) {
  Object.assign(state, change);
  for (const tab of document.querySelectorAll("#tabs button")) {
    const isShown = tab.dataset.view === state.view;
    tab.setAttribute("aria-selected", isShown);
    byId(tab.dataset.view).hidden = !isShown;
    byId(tab.dataset.view).replaceChildren();
  }
  document.querySelectorAll(".step").forEach((row, n) => row.setAttribute("aria-current", n === state.step));
  byId("caption").textContent =
    state.view === "speed" ? "in the final code" : `after ${data.steps[state.step].name}`;
  VIEWS[state.view](byId(state.view));
  highlight();
}

// The fixed parts

function showSource() {
  data.source.forEach(([file, number, text], n) => {
    const [earlierFile, earlierNumber] = data.source[n - 1] ?? [];
    if (file !== earlierFile) element(byId("source"), "div", file, "file");
    const isAfterGap = file === earlierFile && number > earlierNumber + 1;
    link(codeLine(byId("source"), number, text, isAfterGap ? "gap" : ""), [n]);
  });
}

function showSteps() {
  const milliseconds = (seconds) => (1000 * seconds).toFixed(1);
  data.steps.forEach((step, n) => {
    const row = tableRow(byId("steps"), [step.name, step.nodes, milliseconds(step.seconds)]);
    const isIdle = n > 0 && String(step.rows) === String(data.steps[n - 1].rows);
    Object.assign(row, { className: isIdle ? "step idle" : "step", tabIndex: 0 });
    row.addEventListener("click", () => update({ step: n }));
    row.addEventListener("focus", () => update({ step: n }));
    if (step.stage) tableRow(byId("steps"), [`= ${step.stage}`, "", ""]).className = "stage";
  });
  tableRow(byId("steps"), ["LLVM", "", milliseconds(data.llvmSeconds)]);
  const seconds = data.steps.reduce((sum, step) => sum + step.seconds, data.llvmSeconds);
  byId("summary").textContent =
    `compiled in ${seconds.toFixed(2)} s. Click a pass, or a line on either side.`;
}

document.title = byId("title").textContent = data.title;
for (const tab of document.querySelectorAll("#tabs button")) {
  tab.addEventListener("click", () => update({ view: tab.dataset.view }));
}
showSource();
showSteps();
update({});
