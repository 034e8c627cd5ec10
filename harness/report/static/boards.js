// A board's table: its metric, its order and the rows that are found.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const shownIn = (cell) => cell.querySelector("[data-for][data-value]:not([hidden])") ?? cell;

function showMetric(board, metric) {
  for (const cell of all("[data-metric]", board)) cell.classList.toggle("chosen", cell.dataset.metric === metric);
  for (const part of all("[data-for]", board)) part.hidden = part.dataset.for !== metric;
  const table = board.querySelector(".leaderboard");
  const start = JSON.parse(table.dataset.starts)[metric];
  table.style.setProperty("--start", start);
  table.querySelector(".ticks span").textContent = start.toFixed(1);
  showRanks(table, metric);
  const figureOf = (row) => row?.querySelector(`[data-metric="${metric}"]`).dataset ?? {};
  const floor = figureOf(table.tFoot?.rows[0]);
  for (const row of all("tbody tr, tfoot tr", table)) {
    const { value, low, high } = figureOf(row);
    place(row.querySelector(".track .ours"), { value });
    place(row.querySelector(".range"), { low, high });
    place(row.querySelector(".rule"), { value: floor.value });
    place(row.querySelector(".mark.published"), { value: shownIn(row.querySelector(".printed") ?? row).dataset.value });
  }
}

function showRanks(table, metric) {
  const heads = all("thead [data-metric]", table);
  const index = heads.findIndex((head) => head.dataset.metric === metric);
  for (const cell of all("[data-ranks]", table)) {
    const [rank, best, worst] = cell.dataset.ranks.split(" ")[index].split("-");
    cell.querySelector("b").textContent = rank || "–";
    cell.querySelector("small").textContent = best === worst ? "" : `${best}–${worst}`;
    rank ? (cell.dataset.value = rank) : delete cell.dataset.value;
    table.querySelector(".ranked-by").textContent = `by ${heads[index].textContent}`;
  }
}

function place(mark, positions) {
  if (!mark) return;
  mark.hidden = Object.values(positions).includes(undefined);
  for (const [name, position] of Object.entries(positions)) mark.style.setProperty(`--${name}`, position ?? 0);
}

function sortRows(table, column, ascending) {
  const heads = [...table.tHead.rows[0].cells];
  const index = heads.findIndex((head) => head.dataset.sort === column);
  heads.forEach((head, i) => (head.ariaSort = i === index ? (ascending ? "ascending" : "descending") : null));
  const valueOf = (row) => (index < 0 ? undefined : shownIn(row.cells[index]).dataset.value);
  const compare = (a, b) => (column === "model" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  // Unranked rows and undefined values stay last, whichever way the column is sorted.
  const rows = [...table.tBodies[0].rows].sort((a, b) => {
    const [x, y] = [valueOf(a), valueOf(b)];
    const last = ("unranked" in a.dataset) - ("unranked" in b.dataset) || (x === undefined) - (y === undefined);
    return last || (x === undefined ? 0 : compare(x, y) * (ascending ? 1 : -1)) || a.dataset.order - b.dataset.order;
  });
  if (rows.some((row, i) => row !== table.tBodies[0].rows[i])) table.tBodies[0].append(...rows);
}

function filterRows(board, view) {
  const words = (view.get("find") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const fits = ["study", "protocol", "profile"].every((name) => [null, board.dataset[name]].includes(view.get(name)));
  const rows = all(".leaderboard tbody tr", board);
  for (const row of rows) {
    const parts = [board.querySelector(".about"), ...all(".model > :is(.tag, small), .pill", row)];
    const tags = ` ${parts.map((part) => part.textContent).join(" ")}`.toLowerCase().replace(/[\s(]/g, " ");
    // A tag matches from the start of a word, or "net" would find every board with ImageNet weights.
    const names = `${row.dataset.name} ${board.dataset.name}`.toLowerCase();
    row.hidden = !words.every((word) => names.includes(word) || tags.includes(` ${word.replace("(", "")}`));
  }
  board.hidden = !fits || rows.every((row) => row.hidden);
}

function showBoard(board, view) {
  const metric = view.get("metric") ?? board.dataset.primary;
  if (metric !== (board.dataset.showing ?? board.dataset.primary)) showMetric(board, metric);
  board.dataset.showing = metric;
  sortRows(board.querySelector(".leaderboard"), view.get("sort") ?? metric, view.get("order") === "up");
  filterRows(board, view);
}
