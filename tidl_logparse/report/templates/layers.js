const [table, form, count, tip] = ["layers", "filters", "count", "tip"].map((id) => document.getElementById(id));
const details = JSON.parse(document.getElementById("details").textContent);
const [headers, rows] = [[...table.tHead.rows[0].cells], [...table.tBodies[0].rows]];
const scroller = table.parentElement;
const detail = make("tr");
detail.id = "detail";

// Strings become text nodes, so that a name is never read as markup.
function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function titleOf(id) {
  const [before, after] = details.layers[id].figures[details.titles.indexOf("Name")];
  return `${document.getElementById(id).cells[0].textContent}: ${after || before || "no name"}`;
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
form.addEventListener("input", () => (applyFilters(), (scroller.scrollTop = 0)));
addEventListener("pageshow", applyFilters);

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

// Selecting. The address holds the selected layer, so Back and bookmarks work.

function figuresOf(id) {
  return details.layers[id].figures.flatMap(([before, after, change], at) => {
    const value = before && after && before !== after ? `${before} → ${after}` : after || before;
    return value ? [[details.titles[at], change && change !== "0" ? `${value} (${change})` : value]] : [];
  });
}

function links(label, ids) {
  const link = (id) => Object.assign(make("a", titleOf(id)), { href: `#${id}` });
  return ids.length ? make("p", make("strong", `${label}: `), ...ids.map(link)) : "";
}

function select() {
  const id = location.hash.slice(1);
  document.querySelectorAll(".selected").forEach((element) => element.classList.remove("selected"));
  detail.remove();
  if (!Object.hasOwn(details.layers, id)) return;
  const [row, { producers, readers }] = [document.getElementById(id), details.layers[id]];
  const figures = figuresOf(id).map(([title, value]) => make("div", make("dt", title), make("dd", value)));
  const content = make("div", links("Reads from", producers), links("Is read by", readers), make("dl", ...figures));
  detail.replaceChildren(Object.assign(make("td", content), { colSpan: headers.length }));
  row.after(detail);
  if (row.hidden) form.reset();
  applyFilters();
  [row, ...document.querySelectorAll(`[data-layer="${id}"]`)].forEach((element) => element.classList.add("selected"));
  row.querySelector("a").focus({ preventScroll: true });
  scroller.scrollTop = row.offsetTop - table.tHead.offsetHeight;
  form.scrollIntoView({ block: "start" });
}

addEventListener("hashchange", select);
addEventListener("click", ({ target }) => {
  const id = target.closest("[data-layer]")?.dataset.layer ?? target.closest("#layers tr[id^=layer]")?.id;
  if (id && location.hash === `#${id}`) select();
  else if (id && !target.closest("a[href]")) location.hash = id;
});

// Pointing at a bar

const POINTED = ["Type", "Output shape", "Element type", "MACs", "Output size", "Output lies in", "Estimated time", "Measured time"];

addEventListener("pointermove", ({ target, clientX, clientY }) => {
  const id = target.closest?.("[data-layer]")?.dataset.layer;
  tip.hidden = !id;
  if (!id) return;
  const figures = figuresOf(id).filter(([title]) => POINTED.includes(title));
  tip.textContent = [`Layer ${titleOf(id)}`, ...figures.map((figure) => figure.join(": "))].join("\n");
  tip.style.left = `${Math.max(Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${clientY > innerHeight / 2 ? clientY - tip.offsetHeight - 10 : clientY + 18}px`;
});
addEventListener("scroll", () => (tip.hidden = true), true);
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((fold) => (fold.open = true)));

// A graph that is wider than the page starts at its first layer.
const [graph, first] = ["#graph figure", "#graph [data-layer]"].map((selector) => document.querySelector(selector));
if (first) graph.scrollLeft = first.getBoundingClientRect().x + first.getBoundingClientRect().width / 2 - innerWidth / 2;

applyFilters();
addEventListener("load", select);
