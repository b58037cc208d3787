"use strict";

const filter = document.getElementById("filter");
const items = Array.from(document.querySelectorAll("[data-filtered]"), (element) => {
  const parts = Array.from(element.childNodes, (part) => part.textContent);
  return { element, text: ` ${parts.join(" ")} ${element.dataset.words || ""} `.toLowerCase() };
});
const nodeNames = new Set(Array.from(document.querySelectorAll(".node"), (node) => node.dataset.node.toLowerCase()));

// A node's whole name means that node: n1 does not bring up n10.
function matches(text, word) {
  return nodeNames.has(word) ? text.includes(` ${word} `) || text.includes(` ${word}:`) : text.includes(word);
}

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const { element, text } of items) {
    element.hidden = !words.every((word) => matches(text, word));
  }
}

filter.addEventListener("input", applyFilter);

// A link to a finding opens its evidence.
function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}
addEventListener("hashchange", openTarget);
openTarget();

// Paper cannot be clicked, so it gets all that is folded away.
let folded = [];
addEventListener("beforeprint", () => {
  folded = Array.from(document.querySelectorAll("details:not([open])"));
  for (const each of folded) each.open = true;
});
addEventListener("afterprint", () => {
  for (const each of folded) each.open = false;
});

document.querySelector(".heat-map")?.addEventListener("click", (event) => {
  const name = event.target.closest(".node")?.dataset.node;
  if (name !== undefined) {
    filter.value = filter.value === name ? "" : name;
    applyFilter();
  }
});

const unitScales = new Map([["us", 1e-6], ["ms", 1e-3]]);
const collator = new Intl.Collator("en", { numeric: true });

function numberIn(text) {
  const length = text.match(/^(\d+) (h|min) (\d+) /);
  if (length) return (60 * length[1] + Number(length[3])) * (length[2] === "h" ? 60 : 1);
  const power = text.match(/^2\^(\d+)$/);
  const [, digits, unit] = text.match(/([-+]?\d[\d.]*) ?([a-z]*)[^\d]*$/) || [];
  return power ? 2 ** power[1] : digits === undefined ? -Infinity : digits * (unitScales.get(unit) || 1);
}

for (const header of document.querySelectorAll("th")) {
  header.addEventListener("click", () => {
    const numeric = header.classList.contains("r");
    const before = header.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numeric;
    for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");

    const body = header.closest("table").tBodies[0];
    const rows = Array.from(body.rows, (row) => {
      const text = row.cells[header.cellIndex].textContent.trim();
      return { row, key: numeric ? numberIn(text.replace(/ \(.*/, "")) : text };
    });
    const order = numeric ? (a, b) => (a > b) - (a < b) : collator.compare;
    rows.sort((a, b) => (descending ? -1 : 1) * order(a.key, b.key));
    body.replaceChildren();
    for (const { row } of rows) body.append(row);
  });
}
