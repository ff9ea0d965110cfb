
// The table of tasks.

const PAGE = 100;
const FILTERS = { search: "q", tag: "result", split: "split" };
const rank = new Map(data.tasks.map((row, place) => [row, place]));
let matching = [];
let drawnFor = null;

function rateCell(side, tone) {
  if (!side?.percents) return element("span", "muted", side?.score ?? "n/a");
  const [low, rate, high] = side.percents;
  const interval = element("span", "interval");
  interval.style.left = `${low}%`;
  interval.style.width = `${high - low}%`;
  const dot = element("span", "dot");
  dot.style.left = `${rate}%`;
  const cell = element("span", "rate", element("span", `track ${tone}`, interval, dot), side.score);
  cell.title = `${rate}% (${low}% to ${high}%)`;
  return cell;
}

const squeezed = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();

// The first reason that the search finds, with the id of a trial that shows it.
function foundReason(row) {
  const search = squeezed(wanted("q"));
  return row.reasons.find(([text]) => squeezed(text).includes(search));
}

function taskCell(row) {
  const [text, trial] = foundReason(row) ?? row.reasons[0] ?? [];
  const more = row.ways > 1 && element("span", "", `and ${plural(row.ways - 1, "more reason")}`);
  const view = trial === undefined || trial === row.opens ? { task: row.task } : { task: row.task, trial };
  return [link("", view, row.task), text && element("div", "reason", element("span", "", text), more)];
}

function tagLabel(tag) {
  const label = element("span", "tag", tag);
  label.dataset.tag = tag;
  return label;
}

const numberColumn = (name, of) => ({
  name,
  kind: "number",
  value: (row) => of(row)?.[0],
  cell: (row) => of(row)?.[1],
});

const POINTS = numberColumn("Points", (row) => row.change);
const FLAKY = { ...numberColumn("Flaky", (row) => row.flakiness), worstIsHighest: true };
const COLUMNS = [
  { name: "Task", kind: "name", value: (row) => row.task, cell: taskCell },
  { name: "Result", kind: "result", value: (row) => rank.get(row), cell: (row) => row.tags.map(tagLabel) },
  ...data.sides.map((name, index) => ({
    name,
    kind: "side",
    value: (row) => row.sides[index]?.percents?.[1],
    cell: (row) => rateCell(row.sides[index], index === data.sides.length - 1 ? "after" : "before"),
  })),
  ...(data.tasks.some((row) => row.change) ? [POINTS] : []),
  ...(data.tasks.some(FLAKY.value) ? [FLAKY] : []),
  ...data.columns.map((name) => numberColumn(name, (row) => row.means[name])),
];

function sorting() {
  const name = wanted("sort").replace(/^-/, "");
  const column = COLUMNS.find((each) => each.name === name) ?? COLUMNS[1];
  return [column, wanted("sort").startsWith("-") ? -1 : 1];
}

function sorted(rows) {
  const [column, sign] = sorting();
  const words = new Intl.Collator("en", { numeric: true });
  return rows.sort((one, other) => {
    const [a, b] = [column.value(one), column.value(other)];
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    return sign * (typeof a === "string" ? words.compare(a, b) : a - b);
  });
}

function headCell(column) {
  const button = element("button", "", column.name);
  button.addEventListener("click", () => {
    const [current, sign] = sorting();
    const descending = current === column ? sign > 0 : column.worstIsHighest;
    location.hash = address({ sort: (descending ? "-" : "") + column.name });
  });
  return element("th", column.kind, button);
}

function taskRow(row) {
  const cells = COLUMNS.map((column) => {
    const cell = element("td", column.kind, column.cell(row));
    cell.dataset.name = column.name;
    return cell;
  });
  const line = element("tr", row.tags.includes("blocked") ? "row blocked" : "row", cells);
  makeLinks(line);
  line.addEventListener("click", (event) => {
    if (event.target.closest("a") || !getSelection().isCollapsed) return;
    line.querySelector("a").focus();
    line.querySelector("a").click();
  });
  return line;
}

function showMore() {
  const body = byId("tasks").tBodies[0];
  const rows = matching.slice(body.rows.length, body.rows.length + PAGE).map(taskRow);
  body.append(...rows);
  byId("count").textContent = `Showing ${body.rows.length} of ${plural(matching.length, "task")}`;
  byId("more").hidden = body.rows.length === matching.length;
  return rows;
}

function drawTable() {
  // Coming back from a task finds the table as it was left.
  const view = address({ task: "", trial: "" });
  if (view === drawnFor) return;
  drawnFor = view;
  for (const [id, name] of Object.entries(FILTERS)) {
    if (byId(id).value !== wanted(name)) byId(id).value = wanted(name);
    if (byId(id).selectedIndex < 0) byId(id).value = "";
  }
  const [search, tag, split] = Object.keys(FILTERS).map((id) => squeezed(byId(id).value));
  matching = sorted(
    data.tasks.filter(
      (row) =>
        (!tag || row.tags.includes(tag)) &&
        (!split || row.split === split) &&
        (squeezed(row.task).includes(search) || foundReason(row)),
    ),
  );
  const [current, sign] = sorting();
  COLUMNS.forEach((column, index) => {
    const order = sign > 0 ? "ascending" : "descending";
    byId("tasks").rows[0].cells[index].setAttribute("aria-sort", column === current ? order : "none");
  });
  byId("tasks").tBodies[0].replaceChildren();
  showMore();
  makeLinks(byId("overview"));
}

function offer(id, values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  for (const [value, count] of counts) byId(id).add(new Option(`${value} (${count})`, value));
  byId(id).hidden = counts.size < 2;
  byId(id).addEventListener("change", () => {
    location.hash = address({ [FILTERS[id]]: byId(id).value });
  });
}

function setUpTable() {
  byId("listing").hidden = false;
  byId("flaky-means").hidden = !COLUMNS.includes(FLAKY);
  byId("tasks").rows[0].append(...COLUMNS.map(headCell));
  offer("tag", data.tasks.flatMap((row) => row.tags));
  offer("split", data.tasks.flatMap((row) => row.split ?? []));
  byId("search").addEventListener("input", () => {
    history.replaceState(null, "", address({ q: byId("search").value }));
    drawTable();
  });
  byId("more").addEventListener("click", () => showMore()[0].querySelector("a").focus());
}
