// The reader's choices, and the filters and search that an evaluation and a training step share.

const section = document.getElementById("explorer");
const part = (name) => section.querySelector(`.x-${name}`);
const form = section.querySelector("form");
const field = (name) => form.querySelector(`[name=${name}]`);
const catalogueIn = (node) => JSON.parse(node.querySelector('[type="application/json"]').text);
const SEARCH_PAUSE_MILLISECONDS = 200;

let catalogue = catalogueIn(section);
const source = new Source(catalogue.files);
const typesetter = new Typesetter(catalogue.katex);
/** An unset choice takes the value that tells the most. */
const choice = { kind: "evaluation", beside: "" };
let updates = 0;
let drawn = null;

const evaluationsOf = (run) =>
  run.evaluations.map(([place, steps]) => ({ benchmark: catalogue.benchmarks[place], steps }));

function heldSteps(run, { benchmark, steps }) {
  return steps.filter((step) => source.holds(sideOf(run, benchmark, step).address));
}

/** Offers the options, or hides the field if there are none. Gives the value. */
function offer(name, options, value) {
  field(name).parentElement.hidden = !options.length;
  fill(field(name), options, value);
  return value;
}

/** The runs whose text the file holds come first. */
function runOptions(runs, evaluationsIn) {
  const hasStudies = catalogue.runs[0].study !== catalogue.runs.at(-1).study;
  const isHeld = (run) =>
    !source.files || evaluationsIn(run).some((each) => heldSteps(run, each).at(-1) > 0);
  const option = (lack) => (run) => [run.key, run.label, dotted(hasStudies && run.study, lack)];
  return [
    ...runs.filter(isHeld).map(option("")),
    ...runs.filter((run) => !isHeld(run)).map(option("No completions in this file")),
  ];
}

function offerSteps(name, run, evaluation, step) {
  const held = heldSteps(run, evaluation);
  const label = (each) => dotted(stepName(run, each), !held.includes(each) && "not in this file");
  return offer(name, evaluation.steps.map((each) => [each, label(each)]), step);
}

/** The step that tells the most, or the nearest to the wanted one. A baseline has only its own. */
function stepOf(run, steps, wanted) {
  return nearest(steps, run.baseline && wanted !== 0 ? 1 : (wanted ?? run.onset ?? steps.at(-1)));
}

function chosenEvaluation(run, pattern, say) {
  const evaluations = evaluationsOf(run);
  if (!evaluations.length) throw new Error(`${run.label} has no finished evaluation.`);
  const own = evaluations.find((e) => e.benchmark.name === choice.benchmark) ?? evaluations[0];
  const { benchmark } = own;
  const titles = evaluations.map((each) => [each.benchmark.name, each.benchmark.title]);
  offer("benchmark", titles, benchmark.name);
  const step = offerSteps("step", run, own, stepOf(run, own.steps, choice.step));
  if (choice.isExact && step !== choice.step) {
    say(`Step ${number(choice.step)} has no finished evaluation. This is the nearest that has.`);
  }
  // Only the same problems can be paired.
  const sameOf = (each) => {
    const same = evaluationsOf(each).filter((e) => e.benchmark.problems === benchmark.problems);
    return same.find((e) => e.benchmark.name === benchmark.name) ?? same[0];
  };
  const rivals = catalogue.runs.filter(sameOf);
  const rival = rivals.find((each) => each.key === choice.beside);
  const options = runOptions(rivals, (each) => [sameOf(each)]);
  offer("beside", [["", benchmark.baseName], ...options], rival?.key ?? "");
  let other = sideOf(run, benchmark, 0);
  if (rival) {
    const theirs = sameOf(rival);
    const earlier = own.steps.findLast((each) => each < step) ?? 0;
    const alike = rival === run ? earlier : run.baseline ? undefined : step;
    const theirStep = stepOf(rival, theirs.steps, choice.besideStep ?? alike);
    other = sideOf(rival, theirs.benchmark, offerSteps("besideStep", rival, theirs, theirStep));
  } else offer("besideStep", []);
  const side = sideOf(run, benchmark, step);
  return evaluationView(source, benchmark, side, other.address === side.address ? null : other, pattern);
}

async function chosenTraining(run, say, isCurrent) {
  for (const name of ["benchmark", "beside", "besideStep"]) offer(name, []);
  const isPushing = await source.keptSteps(run);
  if (!isCurrent()) return null;
  const kept = Object.keys(isPushing).map(Number);
  const telling = kept.filter((each) => isPushing[each] && choice.step === undefined);
  const step = nearest(telling.length ? telling : kept, choice.step ?? run.onset ?? kept.at(-1));
  const label = (each) => dotted(number(each), isPushing[each] && "wrong pushed up");
  offer("step", kept.map((each) => [each, label(each)]), step);
  if (!kept.length) {
    const hint = "A run keeps training groups unless run.rollouts_mb is 0.";
    throw new Error(
      source.files
        ? `This file has no training step of ${run.label}. ${hint} ${HOW_TO_READ_ALL}`
        : `${run.label} has kept no training step. ${hint}`,
    );
  }
  if (choice.isExact && step !== choice.step) {
    const wanted = `Step ${number(choice.step)}`;
    say(
      source.files
        ? `${wanted} is not in this file. Step ${number(step)} is the nearest. ${HOW_TO_READ_ALL}`
        : `${wanted} was not kept. Step ${number(step)} is the nearest that was.`,
    );
  }
  return trainingView(source, run, step);
}

function chosenView(pattern, say, isCurrent) {
  if (!catalogue.runs.length) throw new Error("There are no completions yet.");
  let run = catalogue.runs.find((each) => each.key === (choice.run ?? catalogue.first));
  run ??= catalogue.runs[0];
  const isTraining = choice.kind === "training" && !run.baseline;
  const parentOf = (each) => catalogue.runs.find((p) => p.name.split("@")[0] === each.parent.id);
  while (isTraining && choice.isExact && choice.step <= run.parent?.step) {
    say(`${run.label} has its steps up to ${number(run.parent.step)} from its parent.`);
    if (!parentOf(run)) break;
    run = parentOf(run);
  }
  offer("run", runOptions(catalogue.runs, evaluationsOf), run.key);
  if (run.lacks || !(isTraining || run.evaluations.length)) {
    for (const name of ["kind", "benchmark", "step", "beside", "besideStep"]) offer(name, []);
    if (run.lacks) throw new Error(run.lacks);
  }
  const kinds = [["evaluation", "Evaluation"], ["training", "Training"]];
  offer("kind", run.baseline ? [] : kinds, choice.kind);
  return isTraining ? chosenTraining(run, say, isCurrent) : chosenEvaluation(run, pattern, say);
}

function offerFilters(view, found) {
  const count = (name) => found.filter((item) => name === "all" || item.is[name]).length;
  const filters = { all: "All", ...view.filters };
  const fallback = view.preferred in filters && count(view.preferred) ? view.preferred : "all";
  const filter = choice.filter in filters ? choice.filter : fallback;
  const names = Object.keys(filters);
  if (part("filters").dataset.names !== names.join()) {
    const radio = (value) => element("input", { type: "radio", name: "filter", value });
    part("filters").replaceChildren(...names.map((n) => element("label", {}, radio(n), element("span"))));
    part("filters").dataset.names = names.join();
  }
  for (const radio of part("filters").querySelectorAll("input")) {
    radio.checked = radio.value === filter;
    radio.nextSibling.textContent = `${filters[radio.value]} (${number(count(radio.value))})`;
  }
  return filter;
}

async function show(view, pattern, isCurrent) {
  const isFound = (item) => !pattern || item.texts.some((text) => mentions(text, pattern));
  const found = view.items.filter(isFound);
  const filter = offerFilters(view, found);
  const items = found.filter((item) => filter === "all" || item.is[filter]);
  items.sort((a, b) => b.isWhole - a.isWhole);
  const place = Math.max(0, items.findIndex((item) => item.id === choice.item));
  const id = items[place]?.id;
  const whole = view.items.filter((item) => item.isWhole).length;
  const isExcerpt = whole < view.items.length;
  const group = (item) => (!isExcerpt ? "" : item.isWhole ? "With text" : "Grades and lengths only");
  fill(field("item"), items.map((item) => [item.id, item.label, group(item)]), id);
  field("item").ariaLabel = `The ${view.noun}s`;
  part("count").textContent = dotted(
    items.length ? `${number(place + 1)} of ${counted(items.length, view.noun)}` : `No ${view.noun} fits.`,
    isExcerpt && `This file has, and searches, the completions of ${whole} of ${number(view.items.length)}.`,
  );
  part("legend").textContent = view.legend;
  const isTypeset = field("typeset").checked;
  const key = JSON.stringify([view.key, id, filter, pattern?.source, isTypeset]);
  if (key === drawn) return;
  drawn = null;
  typesetter.forget();
  const style = { pattern, filter, typesetter: isTypeset ? typesetter : null };
  const nodes = items.length ? await view.draw(id, style) : [];
  if (!isCurrent()) return;
  part("item").replaceChildren(...nodes);
  showFirstMatch(part("item"));
  drawn = key;
}

async function update() {
  const own = ++updates;
  const isCurrent = () => own === updates;
  const notices = [];
  const pattern = searchPattern(field("search").value.trim());
  let view = null;
  section.ariaBusy = "true";
  try {
    view = await chosenView(pattern, (notice) => notices.push(notice), isCurrent);
    if (!isCurrent()) return;
    notices.push(...view.notices);
    await show(view, pattern, isCurrent);
  } catch (error) {
    if (!isCurrent()) return;
    notices.push(error.message);
    part("item").replaceChildren();
    part("legend").textContent = drawn = null;
  }
  if (!isCurrent()) return;
  part("reader").hidden = !view;
  part("notice").textContent = notices.join(" ");
  part("notice").hidden = !notices.length;
  section.ariaBusy = "false";
}

function describeContents() {
  const every = catalogue.runs.flatMap((run) =>
    evaluationsOf(run).flatMap((e) => e.steps.map((step) => sideOf(run, e.benchmark, step).address)),
  );
  const stored = [...new Set(every)];
  if (!source.files || !stored.length) return;
  const held = stored.filter((address) => source.files[address]?.content).length;
  const steps = Object.keys(source.files).filter((address) => address.startsWith("rollouts/"));
  const evaluations = stored.every((address) => source.files[address]?.is_whole)
    ? "This file has the completions of every evaluation."
    : `This file has text from ${number(held)} of ${counted(stored.length, "evaluation")}. To stay ` +
      "small, it prefers collapses and lost problems, so it is no fair sample.";
  const training = `It has groups from ${counted(steps.length, "training step")}.`;
  part("contents").textContent = `${evaluations} ${training} ${HOW_TO_READ_ALL}`;
}

function choose(changes) {
  Object.assign(choice, changes);
  section.classList.add("x-used");
  return update();
}

/** What is on the screen stays there when new results arrive. */
function keepChoices() {
  if (!drawn || (field("step").value === "0" && choice.item === undefined)) return;
  choice.run ??= field("run").value;
  choice.step ??= Number(field("step").value);
  if (choice.beside) choice.besideStep ??= Number(field("besideStep").value);
}

const CHANGES = {
  run: (run) => ({ run, step: undefined, isExact: false }),
  kind: (kind) => ({ kind, filter: undefined, item: undefined, isExact: false }),
  benchmark: (benchmark) => ({ benchmark, item: undefined, isExact: false }),
  step: (step) => ({ run: field("run").value, step: Number(step), isExact: false }),
  beside: (beside) => ({ beside, besideStep: undefined }),
  besideStep: (step) => ({ besideStep: Number(step) }),
  filter: (filter) => ({ filter }),
  item: (item) => ({ item: Number(item) }),
  typeset: () => ({}),
};

form.onsubmit = (event) => event.preventDefault();
form.onchange = ({ target }) => target.name in CHANGES && choose(CHANGES[target.name](target.value));

let searchTimer;
field("search").oninput = () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(update, SEARCH_PAUSE_MILLISECONDS);
};

for (const [name, move] of [["previous", -1], ["next", 1]]) {
  field(name).onclick = () => {
    const { options, selectedIndex } = field("item");
    const option = options[(selectedIndex + move + options.length) % options.length];
    if (option) choose({ item: Number(option.value) });
  };
}

document.addEventListener("sweeper:select", ({ detail }) => {
  const run = catalogue.runs.find((each) => each.key === detail.run);
  if (!run) return;
  const [origin, top] = [document.activeElement, scrollY];
  field("back").hidden = false;
  field("back").onclick = () => {
    origin?.focus({ preventScroll: true });
    scrollTo({ top });
  };
  field("search").value = "";
  section.querySelector("h2").focus({ preventScroll: true });
  section.scrollIntoView();
  const unset = { benchmark: undefined, besideStep: undefined, filter: undefined, item: undefined };
  choose({ ...unset, run: run.key, step: detail.step, kind: detail.kind, isExact: true });
});

// `detail` is the explorer of a newer page.
section.addEventListener("sweeper:catalogue", ({ detail }) => {
  keepChoices();
  catalogue = catalogueIn(detail);
  update();
});

form.hidden = false;
describeContents();
update();
