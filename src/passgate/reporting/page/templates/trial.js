
// One trial: its checks, its files and its steps.

const MARKS = { held: "✓", pass: "✓", failed: "✗", fail: "✗", skipped: "–", error: "!" };
const ENDINGS = { pass: "passed", fail: "failed", error: "ended in an error" };
const LEAD_IN = { lines: 3, characters: 240 };
const STEPS_BEFORE = 2;
const LINES_BEFORE = 6;

function checkRow({ state, name, reason, score }) {
  const mark = element("span", "sign", MARKS[state]);
  mark.title = state;
  const title = element("span", "check-name", name, score !== null && ` · score ${score}`);
  return element("li", state, mark, title, element("span", "why", reason || (state !== "held" && state)));
}

function checkList(trial) {
  if (trial.grade === undefined) return element("p", "muted", "The page had no room for its checks.");
  const { troubles, checks } = data.parts[trial.grade];
  const state = trial.status === "fail" ? "failed" : "error";
  const own = troubles.map((reason) => ({ state, name: "trial", reason, score: null }));
  return own.length + checks.length ? element("ul", "checks", [...own, ...checks].map(checkRow)) : null;
}

// Two boxes, each with its caption, which a narrow screen puts one above the other.
function facing(trial, boxes) {
  if (boxes.length === 1) return boxes[0];
  const captions = [trial.against, "This trial"];
  const sides = boxes.map((box, index) =>
    element("div", index ? "ours" : "theirs", element("div", "caption", captions[index]), box),
  );
  return element("div", "facing", sides);
}

function diffLine(line) {
  if (!line) return element("div", "gap", "⋯");
  const [sign, number, text, own] = line;
  const kind = { "+": "added", "-": "removed", " ": "" }[sign];
  const parts = [element("span", "number", number), element("span", "sign", sign)];
  return element("div", `line ${kind}`, parts, element("code", "", own ? element("mark", "", text) : text));
}

function diffBox(diff) {
  if (!diff) return element("div", "absent", "It did not touch this file.");
  const gap = (lines) => lines > 0 && element("div", "gap", `${plural(lines, "line")} left out`);
  const far = diff.lines.findIndex((line) => line?.[3]) - LINES_BEFORE;
  const hidden = diff.lines.slice(0, far > LINES_BEFORE ? far : 0);
  return element(
    "div",
    "diff",
    element("div", "gap", `The file was ${diff.change}. ${diff.note ?? ""}`),
    gap(diff.before),
    hidden.length > 0 && folded(`Show ${plural(hidden.length, "line")} above`, () => hidden.map(diffLine)),
    diff.lines.slice(hidden.length).map(diffLine),
    gap(diff.after),
  );
}

function fileList(trial, alone) {
  const files = trial.files.map((number) => data.parts[number]);
  const boxes = files.map((file, place) => {
    if (file.leftOut) return element("p", "muted", `${plural(file.leftOut, "more file")} left out.`);
    const sides = alone ? file.sides.slice(-1) : file.sides;
    if (!sides.some(Boolean)) return null;
    const alike = trial.against && !alone && sides.length === 1;
    const title = element("summary", "", element("code", "", file.name), alike && " is the same in both");
    const box = element("details", "file", title, facing(trial, sides.map(diffBox)));
    box.open = !alike && place < 5;
    return box;
  });
  return boxes.some(Boolean) ? [element("h3", "", "Changed files"), boxes] : [];
}

// What comes long before the mark is folded, so that the mark is in sight.
function markedText([start, differing, end = ""]) {
  if (differing === undefined) return start;
  const near = start.split("\n").slice(-LEAD_IN.lines).join("\n").slice(-LEAD_IN.characters);
  const far = start.slice(0, start.length - near.length);
  const lead = far.length > LEAD_IN.characters / 2 ? folded("Show the start", () => far) : far;
  return [lead, near, differing && element("mark", "", differing), end];
}

function stepBox(step) {
  if (!step) return element("div", "absent", "It has no such step.");
  const text = element("pre", "", markedText(step.text));
  return element("div", `step ${step.role}`, element("div", "speaker", step.label), text);
}

function stepRow(trial, { leftOut, turn, failed, marker, steps }) {
  if (leftOut) return element("p", "gap", `${plural(leftOut, "step")} left out`);
  if (!steps) {
    const name = turn ? `Turn ${turn}` : "History";
    return element("h4", failed ? "turn failed" : "turn", name, failed && " · a check failed here");
  }
  const boxes = facing(trial, steps.map(stepBox));
  return marker ? element("div", "first", element("div", "marker", marker), boxes) : boxes;
}

function withoutPassing(rows) {
  const own = (step) => [{ ...step, text: [step.text.join("")] }];
  return rows.flatMap((row) => {
    if (!row.steps) return [row];
    return row.steps.at(-1) ? [{ steps: own(row.steps.at(-1)) }] : [];
  });
}

// The steps before the failed turn, or else before the first difference, are folded.
function stepList(trial, alone) {
  const unpacked = (row) => ({ ...row, steps: row.steps?.map((number) => data.parts[number]) });
  const all = trial.steps.map((number) => unpacked(data.parts[number]));
  const rows = alone ? withoutPassing(all) : all;
  if (!rows.length) return element("p", "muted", "The agent said nothing, and no call was seen.");
  const draw = (some) => some.map((row) => stepRow(trial, row));
  const failed = rows.findIndex((row) => row.failed);
  const focus = failed >= 0 ? failed : rows.findIndex((row) => row.marker === "First difference") - STEPS_BEFORE;
  const told = rows.findIndex((row) => row.marker && row.marker !== "First difference");
  const fold = (some) => {
    const steps = some.reduce((sum, row) => sum + (row.leftOut ?? (row.steps ? 1 : 0)), 0);
    return steps > STEPS_BEFORE + 1 ? folded(`Show ${plural(steps, "earlier step")}`, () => draw(some)) : draw(some);
  };
  const early = rows.slice(0, Math.max(focus, 0));
  const start = told >= 0 && told < focus ? told + 1 : 0;
  const list = [draw(early.slice(0, start)), fold(early.slice(start)), draw(rows.slice(early.length))];
  const title = rows.some((row) => "turn" in row) ? "Conversation" : "Steps";
  const same = trial.against && !alone && !rows.some((row) => row.marker);
  const remark = same && element("p", "muted", "The passing trial took the same steps.");
  return [element("h3", "", title), remark, element("div", "steps", list)];
}

function whyNoSteps(run) {
  if (data.imported) return "The imported results hold no steps for this trial.";
  if (!run.own) {
    return "The page does not have this trial's steps, and may lack its checks that held. A stored baseline keeps those for one passing and one failed trial of each task.";
  }
  return [
    "The page had no room for this trial's steps, or the run did not keep them. To see all that were kept, run ",
    element("code", "", "passgate view RUN --task ID"),
    " with the run file and this task.",
  ];
}

function trialView(run, trial) {
  const alone = Boolean(wanted("alone"));
  const title = `${run.own ? "Trial" : `${run.name}: trial`} ${trial.id.split("-").at(-1)} ${ENDINGS[trial.status]}`;
  const toggle = link("toggle", { alone: alone ? "" : "1" }, alone ? "Compare with a passing trial" : "Show this trial alone");
  return element(
    "section",
    "trial",
    element("header", "", element("h2", trial.status, title), trial.against && toggle),
    checkList(trial),
    trial.facts !== undefined && factList(data.parts[trial.facts].pairs),
    trial.steps ? [fileList(trial, alone), stepList(trial, alone)] : element("p", "muted no-steps", whyNoSteps(run)),
  );
}
