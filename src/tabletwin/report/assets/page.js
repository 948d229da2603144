"use strict";
// What the page does: draws charts as they come into view, follows links into folds, and sorts.

const CHARTS = JSON.parse(document.getElementById("chart-data").textContent);
const PRINT_WIDTHS = { heatmaps: 960, other: 310 };
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function draw(figure) {
  const drawing = figure.querySelector(".drawing");
  if (drawing.hasChildNodes()) return;
  const chart = CHARTS[figure.id];
  const width = drawing.clientWidth || (PRINT_WIDTHS[chart.kind] ?? PRINT_WIDTHS.other);
  drawing.append(...DRAW[chart.kind](chart, width));
}

const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => draw(entry.target)),
  { rootMargin: "400px" },
);
all(".chart").forEach((figure) => watcher.observe(figure));

const unfoldedCharts = (within) => all(".chart", within).filter((figure) => !figure.closest("details:not([open])"));

function choose(article) {
  all("article").forEach((other) => other.classList.toggle("unchosen", other !== article));
  all(".tabs a").forEach((tab) => tab.setAttribute("aria-current", tab.hash === `#${article.id}`));
}

function reveal(id) {
  const target = document.getElementById(id);
  if (!target) return;
  const article = target.closest("article");
  if (article) choose(article);
  target.hidden = false;
  target.closest("details")?.setAttribute("open", "");
  // Charts near the target are drawn now. Drawn later, they would push it out of view.
  const section = target.closest(".check");
  for (const near of [section?.previousElementSibling, section]) if (near) unfoldedCharts(near).forEach(draw);
  target.scrollIntoView();
}

function sortBy(heading) {
  const table = heading.closest("table");
  const isDescending = heading.getAttribute("aria-sort") !== "descending";
  const words = new Intl.Collator(undefined, { numeric: true });
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const value = (row) => parseFloat(text(row).replaceAll(",", ""));
  const order = isDescending ? d3.descending : d3.ascending;
  const rows = [...table.tBodies[0].rows];
  const sorted = heading.matches(".number")
    ? d3.sort(rows, (one, other) => order(value(one), value(other)) || isNaN(value(one)) - isNaN(value(other)))
    : rows.sort((one, other) => order(words.compare(text(one), text(other)), 0));
  table.tBodies[0].append(...sorted);
  all("th", table).forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
}

document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (link) {
    // In a notebook's frame, a plain link would lead to the notebook's own address.
    event.preventDefault();
    location.hash = link.hash;
    reveal(link.hash.slice(1));
  }
  const heading = event.target.closest(".sortable th");
  if (heading) sortBy(heading);
});

document.addEventListener("input", ({ target }) => {
  for (const figure of all(".chart", target.parentElement)) {
    figure.hidden = !CHARTS[figure.id].title.toLowerCase().includes(target.value.toLowerCase());
  }
});

addEventListener("beforeprint", () => {
  const folds = all("details.prints:not([open])");
  folds.forEach((fold) => (fold.open = true));
  unfoldedCharts(document).forEach(draw);
  addEventListener("afterprint", () => folds.forEach((fold) => (fold.open = false)), { once: true });
});

addEventListener("hashchange", () => reveal(location.hash.slice(1)));
if (document.querySelector(".tabs")) choose(document.querySelector("article"));
reveal(location.hash.slice(1));
