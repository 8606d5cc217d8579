const [table, form, count, tip] = ["layers", "filters", "count", "tip"].map((id) => document.getElementById(id));
const details = JSON.parse(document.getElementById("details").textContent);
const [headers, rows] = [[...table.tHead.rows[0].cells], [...table.tBodies[0].rows]];
const scroller = table.parentElement;
const graph = document.querySelector("#graph figure");
const detail = make("tr");
detail.id = "detail";

// Strings become text nodes, so that a name is never read as markup.
function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function titleOf(id) {
  const name = details.layers[id].figures[details.keys.indexOf("name")];
  return `${document.getElementById(id).cells[0].textContent}: ${name || "no name"}`;
}

// Searching and filtering

const simplified = (text) => text.toLowerCase().replaceAll("×", "x").replaceAll(",", "");
const texts = rows.map((row) => simplified([...row.cells].map((cell) => cell.textContent).join("\n")));
const types = new Set(rows.map((row) => row.dataset.type?.toLowerCase()));

// A word that is a layer type means that type, since many names hold the type of another layer.
function applyFilters() {
  const { words: typed, ...chosen } = Object.fromEntries(new FormData(form));
  const words = simplified(typed).split(/\s+/);
  const has = (row, text, word) =>
    types.has(word) ? row.dataset.type?.toLowerCase() === word : text.includes(word.replaceAll('"', ""));
  rows.forEach((row, at) => {
    const isChosen = Object.entries(chosen).every(([key, value]) => !value || row.dataset[key] === value);
    row.hidden = !(isChosen && words.every((word) => has(row, texts[at], word)));
  });
  detail.hidden = detail.previousElementSibling?.hidden;
  const byType = words.some((word) => types.has(word)) ? ", by type. Put the word in quotes to search the names too." : "";
  count.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} layers${byType}`;
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  applyFilters();
  remember();
  scroller.scrollTop = 0;
});

// Sorting. Numbers start with the largest, text with A. Empty cells stay last either way.

const collator = new Intl.Collator("en", { numeric: true });

function sortBy(header) {
  const [isNumeric, before] = [header.classList.contains("r"), header.getAttribute("aria-sort")];
  const sign = (before ? before === "ascending" : isNumeric && header.cellIndex) ? -1 : 1;
  headers.forEach((other) => other.removeAttribute("aria-sort"));
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = (a, b) =>
    !a.textContent - !b.textContent ||
    sign * (isNumeric ? a.dataset.value - b.dataset.value || 0 : collator.compare(a.textContent, b.textContent));
  table.tBodies[0].replaceChildren(...[...rows].sort((a, b) => compare(a.cells[header.cellIndex], b.cells[header.cellIndex])));
  table.querySelector(".selected")?.after(detail);
  scroller.scrollTop = 0;
}

headers.forEach((header) => header.addEventListener("click", () => sortBy(header)));

// The graph

function centreInGraph(node) {
  if (!node) return;
  const [inner, outer] = [node.getBoundingClientRect(), graph.getBoundingClientRect()];
  const middle = (box) => [box.x + box.width / 2, box.y + box.height / 2];
  graph.scrollBy(...middle(inner).map((place, axis) => place - middle(outer)[axis]));
}

function zoom(factor) {
  const svg = graph.querySelector("svg");
  const { width, height } = svg.getBoundingClientRect();
  if (width * factor < 60 || width * factor > 4 * svg.viewBox.baseVal.width) return;
  const [left, top] = [graph.scrollLeft + graph.clientWidth / 2, graph.scrollTop + graph.clientHeight / 2];
  Object.assign(svg.style, { width: `${width * factor}px`, height: `${height * factor}px` });
  graph.scrollTo(left * factor - graph.clientWidth / 2, top * factor - graph.clientHeight / 2);
  centreInGraph(graph.querySelector(".selected"));
}

function graphButton(id) {
  const node = graph?.querySelector(`[data-layer="${id}"]`);
  const onclick = () => (centreInGraph(node), graph.closest("section").scrollIntoView(), graph.focus({ preventScroll: true }));
  return node ? make("p", Object.assign(make("button", "Show in the graph"), { type: "button", onclick })) : "";
}

// Selecting. The address holds the selected layer for bookmarks. The history holds it too, with the filters, for Back.

function remember() {
  history.replaceState({ filters: Object.fromEntries(new FormData(form)), id: table.querySelector(".selected")?.id }, "");
}

function figuresOf(id, keys = details.keys) {
  const { figures } = details.layers[id];
  return details.keys.flatMap((key, at) => (figures[at] && keys.includes(key) ? [[details.titles[at], figures[at]]] : []));
}

function links(label, ids) {
  const link = (id) => Object.assign(make("a", titleOf(id)), { href: `#${id}` });
  return ids.length ? make("p", make("strong", `${label}: `), ...ids.map(link)) : "";
}

function showDetails(row) {
  const { producers, readers } = details.layers[row.id];
  const figures = figuresOf(row.id).map(([title, value]) => make("div", make("dt", title), make("dd", value)));
  const neighbours = [links("Reads from", producers), links("Is read by", readers)];
  const content = make("div", graphButton(row.id), ...neighbours, make("dl", ...figures));
  detail.replaceChildren(Object.assign(make("td", content), { colSpan: headers.length }));
  row.after(detail);
}

function isInView(row) {
  const [{ top, bottom }, frame] = [row.getBoundingClientRect(), scroller.getBoundingClientRect()];
  const highest = Math.max(frame.top + table.tHead.offsetHeight, 0);
  return !row.hidden && bottom > highest && top < Math.min(frame.bottom, innerHeight);
}

// A row that is in view stays where it is, though the details above it may close.
function keepInPlace(row, change) {
  const before = row.getBoundingClientRect().top;
  change();
  scroller.scrollTop += row.getBoundingClientRect().top - before;
  scrollBy(0, row.getBoundingClientRect().top - before);
}

function mark(row) {
  document.querySelectorAll(".selected").forEach((element) => element.classList.remove("selected"));
  detail.remove();
  if (!row) return;
  showDetails(row);
  applyFilters();
  [row, ...document.querySelectorAll(`[data-layer="${row.id}"]`)].forEach((part) => part.classList.add("selected"));
  centreInGraph(graph?.querySelector(".selected"));
}

// The row wins where there is no room for both it and its details.
function show(row) {
  if (isInView(row)) {
    keepInPlace(row, () => mark(row));
  } else {
    mark(row);
    scroller.scrollTop = row.offsetTop - table.tHead.offsetHeight;
    form.scrollIntoView({ block: "start" });
  }
  scroller.style.scrollPaddingTop = `${table.tHead.offsetHeight}px`;
  [detail, row].forEach((part) => part.scrollIntoView({ block: "nearest" }));
  row.querySelector("a").focus({ preventScroll: true });
}

const rowOf = (id) => (Object.hasOwn(details.layers, id) ? document.getElementById(id) : null);

function followAddress() {
  const row = rowOf(location.hash.slice(1));
  if (row?.hidden) form.reset();
  applyFilters();
  if (row) show(row);
  else if (!location.hash) mark(null);
  remember();
}

function select(id) {
  history.pushState(null, "", `#${id}`);
  followAddress();
}

function restore(state) {
  if (!state) return followAddress();
  Object.entries(state.filters).forEach(([name, value]) => (form.elements[name].value = value));
  applyFilters();
  const row = rowOf(state.id);
  if (row && !row.hidden && location.hash === `#${row.id}`) show(row);
  else mark(row);
}

addEventListener("popstate", ({ state }) => restore(state));
addEventListener("keydown", ({ key }) => key === "Escape" && detail.isConnected && select(""));
addEventListener("click", (event) => {
  const { target } = event;
  const row = target.closest("#layers tr[id^=layer]");
  const id = row?.id ?? target.closest('a[href^="#layer-"]')?.hash.slice(1) ?? pointedAt(event);
  if (target.dataset.zoom) zoom(Number(target.dataset.zoom));
  if (!id || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  // The first click of a double click has moved the page, so the second lands on another layer.
  if (event.detail < 2) select(row?.classList.contains("selected") ? "" : id);
});

// Pointing at a bar

// A bar can be too low to hit, so its whole column counts.
function pointedAt({ target, clientX }) {
  const hit = target.closest?.("[data-layer]");
  const figure = target.closest?.("figure.columns");
  if (hit || !figure) return hit?.dataset.layer;
  let nearest = { distance: Infinity };
  for (const bar of figure.querySelectorAll("[data-layer]")) {
    if (bar.querySelector("text")) continue;
    const { left, right, width } = bar.getBoundingClientRect();
    const distance = Math.max(left - clientX, clientX - right);
    if (distance < Math.min(nearest.distance, width / 2 + 8)) nearest = { distance, id: bar.dataset.layer };
  }
  return nearest.id;
}

const IN_THE_GRAPH = "element_type macs out_bytes memory_space est_time_us device_time_us reason";

addEventListener("pointermove", (event) => {
  const [id, { clientX, clientY }] = [pointedAt(event), event];
  tip.hidden = !id;
  if (!id) return;
  const drawn = event.target.closest("figure")?.dataset.figures ?? IN_THE_GRAPH;
  const figures = figuresOf(id, ["layer_type", "out_dims", ...drawn.split(" ")]);
  tip.textContent = [`Layer ${titleOf(id)}`, ...figures.map((figure) => figure.join(": "))].join("\n");
  tip.style.left = `${Math.max(Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${clientY > innerHeight / 2 ? clientY - tip.offsetHeight - 10 : clientY + 18}px`;
});
addEventListener("scroll", () => (tip.hidden = true), true);
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((fold) => (fold.open = true)));

// A graph that is wider than the page starts at its first layer.
centreInGraph(graph?.querySelector('[data-layer^="layer-0-"]'));

applyFilters();
addEventListener("pageshow", () => restore(history.state));
