
// One task, and the switch between it and the overview.

const TITLE = document.title;
const VERDICT = document.querySelector(".verdict");
const tasksByName = new Map(data.tasks.map((row) => [row.task, row]));
let open = "";
let left = { scrolled: 0, focused: null };

// The parts are HTML that the page's templates have written, and in which they escaped all text.
function assembled(numbers) {
  const box = element("div");
  box.innerHTML = numbers.map((number) => data.parts[number]).join("");
  return box;
}

function drawTask(name) {
  const row = tasksByName.get(name);
  const back = link("", { task: "", trial: "" }, "← All tasks");
  const nav = element("nav", "", back, element("span", VERDICT.classList[1], VERDICT.querySelector("strong").cloneNode(true)));
  const missing = element("h1", "notice", "This report has no task called ", element("code", "", name), ".");
  missing.tabIndex = -1;
  byId("task").replaceChildren(nav, row ? assembled(row.view) : missing, element("div"));
  makeLinks(byId("task"));
}

// Only the trial is drawn anew, so the link that chose it keeps the focus.
function drawTrial(row) {
  const id = Object.hasOwn(row.trials, wanted("trial")) ? wanted("trial") : row.opens;
  if (id === null) return;
  const toggle = () => byId("task").querySelector(".toggle input") ?? {};
  const alone = Boolean(toggle().checked);
  byId("task").lastChild.replaceWith(assembled(row.trials[id]));
  toggle().checked = alone;
  for (const link of byId("task").querySelectorAll("[data-trials]")) {
    link.setAttribute("aria-current", link.dataset.trials.split(" ").includes(id));
  }
}

function draw() {
  const [before, name] = [open, wanted("task")];
  const focused = document.activeElement;
  if (name && !before) left = { scrolled: scrollY, focused };
  open = name;
  byId("overview").hidden = Boolean(name);
  byId("task").hidden = !name;
  document.title = name ? `${name} · ${TITLE}` : TITLE;
  if (name && name !== before) drawTask(name);
  if (tasksByName.has(name)) drawTrial(tasksByName.get(name));
  if (!name) {
    byId("task").replaceChildren();
    drawTable();
  }
  if (name !== before) scrollTo(0, name ? 0 : left.scrolled);
  // What had the focus may be hidden or gone by now. The first that can take it does.
  if (name === before && focused === document.body) return;
  const heirs = [focused, left.focused, byId("task").querySelector("h1"), VERDICT];
  heirs.find((node) => node !== document.body && node?.getClientRects().length).focus({ preventScroll: true });
}

history.scrollRestoration = "manual";
for (const node of document.querySelectorAll(".without-scripts")) node.remove();
setUpTable();
addEventListener("hashchange", draw);
draw();
