
// One task, and the switch between it and the overview.

const MOST_WAYS = 5;
const TITLE = document.title;
const tasksByName = new Map(data.tasks.map((row) => [row.task, row]));
let scrolled = 0;

function chosenTrial(row) {
  const trials = row.runs.flatMap((run) => run.trials.map((trial) => [run, trial]));
  const commonest = trials.filter(([, trial]) => row.ways?.[0]?.trials.includes(trial.id));
  const asked = trials.find(([, trial]) => trial.id === wanted("trial"));
  const usual = commonest.length ? commonest : trials.filter(([run]) => run === row.runs[0]);
  return asked ?? usual.find(([, trial]) => trial.steps) ?? usual[0] ?? [];
}

function chip(trial, current) {
  const number = trial.id.split("-").at(-1);
  const node = link(`chip ${trial.status}`, { trial: trial.id }, `${MARKS[trial.status]} ${number}`);
  node.title = `Trial ${number} ${ENDINGS[trial.status]}`;
  if (trial === current) node.setAttribute("aria-current", "true");
  return node;
}

function strip(run, current) {
  const chips = element("div", "chips", run.trials.map((trial) => chip(trial, current)));
  return element("div", "strip", element("span", "muted", run.name), chips);
}

function wayList(row, current) {
  if ((row.ways?.length ?? 0) < 2) return null;
  const items = row.ways.map(({ reason, trials }) => {
    const withSteps = row.runs[0].trials.find((trial) => trial.steps && trials.includes(trial.id));
    const item = link("", { trial: withSteps?.id ?? trials[0] }, element("strong", "", plural(trials.length, "trial")), element("span", "why", reason));
    if (trials.includes(current?.id)) item.setAttribute("aria-current", "true");
    return item;
  });
  const rest = items.splice(MOST_WAYS);
  return element("div", "ways", items, rest.length > 0 && folded(`Show ${plural(rest.length, "more reason")}`, () => rest));
}

function taskView(row) {
  const [run, trial] = chosenTrial(row);
  const passed = row.sides.map((side) => side?.score ?? "n/a").join(" → ");
  const means = Object.entries(row.means).map(([name, [, now, before]]) => [name, before && before !== now ? `${before} → ${now}` : now]);
  const command = row.command ? [["Reproduce", element("code", "", row.command)]] : [];
  const nothing = row.withheld ? "This task is held out, so its trials and reasons are withheld." : "No trial was run.";
  return [
    element("h1", "", element("span", "", row.task), row.tags.map(tagLabel)),
    factList([["Passed", passed], ...means, ...(row.facts ?? []), ...command]),
    row.runs.map((each) => strip(each, trial)),
    wayList(row, trial),
    trial ? trialView(run, trial) : element("p", "muted", nothing),
  ];
}

function draw() {
  const name = wanted("task");
  const row = tasksByName.get(name);
  const wasOpen = !byId("task").hidden;
  if (name && !wasOpen) scrolled = scrollY;
  byId("overview").hidden = Boolean(name);
  byId("task").hidden = !name;
  document.title = name ? `${name} · ${TITLE}` : TITLE;
  if (!name) {
    byId("task").replaceChildren();
    drawTable();
    if (wasOpen) scrollTo(0, scrolled);
    return;
  }
  const verdict = document.querySelector("#overview h1");
  const back = link("", { task: "", trial: "", alone: "" }, "← All tasks");
  const nav = element("nav", verdict.className, back, element("span", "", verdict.querySelector("strong").cloneNode(true)));
  const view = row ? taskView(row) : element("p", "notice", "This report has no task called ", element("code", "", name), ".");
  byId("task").replaceChildren(element("div", "", nav, view));
  if (!wasOpen) scrollTo(0, 0);
}

history.scrollRestoration = "manual";
setUpTable();
addEventListener("hashchange", draw);
draw();
