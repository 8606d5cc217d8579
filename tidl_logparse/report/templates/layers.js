const table = document.getElementById("layers");
const filter = document.getElementById("filter");
const headers = [...table.tHead.rows[0].cells];
const rows = [...table.tBodies[0].rows];
const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent.toLowerCase()).join("\n"));
const collator = new Intl.Collator("en", { numeric: true });

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/);
  rows.forEach((row, at) => (row.hidden = !words.every((word) => texts[at].includes(word))));
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("count").textContent = `${shown} of ${rows.length} layers`;
}

// Numbers start with the largest, text with A. Empty cells stay last either way.
function sortBy(header) {
  const numeric = header.classList.contains("r");
  const before = header.getAttribute("aria-sort");
  const sign = (before ? before === "ascending" : numeric) ? -1 : 1;
  headers.forEach((other) => other.removeAttribute("aria-sort"));
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = (a, b) =>
    !a.textContent - !b.textContent ||
    sign * (numeric ? a.dataset.value - b.dataset.value || 0 : collator.compare(a.textContent, b.textContent));
  const sorted = [...rows].sort((a, b) => compare(a.cells[header.cellIndex], b.cells[header.cellIndex]));
  table.tBodies[0].replaceChildren(...sorted);
}

headers.forEach((header) => header.addEventListener("click", () => sortBy(header)));
filter.addEventListener("input", applyFilter);
applyFilter();
