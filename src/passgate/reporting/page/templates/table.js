
// The table of tasks.

const PAGE = 100;
const BLAMED = ["broken", "violation", "failed"];
const MOST_BLAMED = 20;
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

function taskCell(row) {
  return [link("", { task: row.task }, row.task), row.reason && element("div", "reason", row.reason)];
}

const numberColumn = (name, of) => ({
  name,
  kind: "number",
  value: (row) => of(row)?.[0],
  cell: (row) => of(row)?.[1],
});

const COLUMNS = [
  { name: "Task", kind: "name", value: (row) => row.task, cell: taskCell },
  { name: "Result", kind: "result", value: (row) => rank.get(row), cell: (row) => row.tags.map(tagLabel) },
  ...data.sides.map((name, index) => ({
    name,
    kind: "side",
    value: (row) => row.sides[index]?.percents?.[1],
    cell: (row) => rateCell(row.sides[index], index === data.sides.length - 1 ? "after" : "before"),
  })),
  ...(data.sides.length > 1 ? [numberColumn("Points", (row) => row.change)] : []),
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
  const sort = () => {
    const [current, sign] = sorting();
    location.hash = address({ sort: (current === column && sign > 0 ? "-" : "") + column.name });
  };
  return element("th", column.kind, button("", column.name, sort));
}

function taskRow(row) {
  const cells = COLUMNS.map((column) => {
    const cell = element("td", column.kind, column.cell(row));
    cell.dataset.name = column.name;
    return cell;
  });
  const line = element("tr", "row", cells);
  line.addEventListener("click", (event) => {
    if (!event.target.closest("a") && getSelection().isCollapsed) line.querySelector("a").click();
  });
  return line;
}

function showMore() {
  const body = byId("tasks").tBodies[0];
  body.append(...matching.slice(body.rows.length, body.rows.length + PAGE).map(taskRow));
  byId("count").textContent = `Showing ${body.rows.length} of ${matching.length}`;
  byId("more").hidden = body.rows.length === matching.length;
}

function drawTable() {
  // Coming back from a task finds the table as it was left.
  const view = address({ task: "", trial: "", alone: "" });
  if (view === drawnFor) return;
  drawnFor = view;
  for (const [id, name] of Object.entries(FILTERS)) {
    if (byId(id).value !== wanted(name)) byId(id).value = wanted(name);
    if (byId(id).selectedIndex < 0) byId(id).value = "";
  }
  const [search, tag, split] = Object.keys(FILTERS).map((id) => byId(id).value.toLowerCase());
  const words = (row) => [row.task, row.reason, ...(row.ways ?? []).map((way) => way.reason)].join("\n");
  matching = sorted(
    data.tasks.filter(
      (row) =>
        (!tag || row.tags.includes(tag)) &&
        (!split || row.split === split) &&
        (!search || words(row).toLowerCase().includes(search)),
    ),
  );
  const [current, sign] = sorting();
  COLUMNS.forEach((column, index) => {
    const order = sign > 0 ? "ascending" : "descending";
    byId("tasks").rows[0].cells[index].setAttribute("aria-sort", column === current ? order : "none");
  });
  byId("tasks").tBodies[0].replaceChildren();
  showMore();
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

// However long the findings are, the first screen names the tasks.
function nameBlamed() {
  const blamed = data.tasks.filter((row) => row.tags.some((tag) => BLAMED.includes(tag)));
  const chips = blamed.slice(0, MOST_BLAMED).map((row) => {
    const chip = element("a", "chip fail", `✗ ${row.task}`);
    chip.href = `#${new URLSearchParams({ task: row.task })}`;
    return chip;
  });
  const more = blamed.length - chips.length;
  byId("blamed").append(...chips);
  const toTable = () => byId("search").scrollIntoView();
  if (chips.length) byId("blamed").append(button("jump", `${more ? `and ${more} more` : "All tasks"} ↓`, toTable));
}

function setUpTable() {
  nameBlamed();
  byId("tasks").rows[0].append(...COLUMNS.map(headCell));
  offer("tag", data.tasks.flatMap((row) => row.tags));
  offer("split", data.tasks.flatMap((row) => row.split ?? []));
  byId("search").addEventListener("input", () => {
    history.replaceState(null, "", address({ q: byId("search").value }));
    drawTable();
  });
  byId("more").addEventListener("click", showMore);
  if (data.withoutSteps && !data.imported) {
    byId("left-out").textContent =
      `The steps of ${data.withoutSteps.toLocaleString("en")} of ${plural(data.trials, "trial")} ` +
      "are left out. The failed trials of the worst tasks are the first to keep theirs.";
  }
}
