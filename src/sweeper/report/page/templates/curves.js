// A study's charts with their legend and their table, from the data of charts.py. They share one
// chosen point, which is a run and a step.

const MOST_COLUMNS = 100;

function add(parent, tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

class Curves {
  /** `choices` outlives a refresh. It has the legend's `hidden` entries, and whether `means` are on. */
  constructor(section, data, choices) {
    Object.assign(this, { section, data, choices, hidden: choices.hidden, point: null });
    const ends = data.runs.flatMap((run) => Object.values(run.lines).map(([steps]) => steps.at(-1)));
    this.lastStep = Math.max(1, ...ends);
    this.entries = [...section.querySelectorAll(".legend [data-kind]")];
    const boxes = section.querySelectorAll(".chart");
    this.charts = data.charts.map((chart, i) => new Chart(this, chart, boxes[i]));
    this.listen();
    this.draw();
    this.observer = new ResizeObserver(() => this.charts.forEach((chart) => chart.fit()));
    this.observer.observe(section);
  }

  /** The steps of a run's line, and its values as text. */
  line(run, name) {
    const level = run.levels?.[name];
    return level ? [[0, this.lastStep], [level, level]] : run.lines[name];
  }

  text(run, name, step) {
    const [steps, texts] = run.lines[name] ?? [[], []];
    return run.levels?.[name] ?? texts[steps.indexOf(step)];
  }

  keysOf(run) {
    const { conditions, seeds } = this.data;
    return [`condition ${conditions[run.condition].label}`, `seed ${seeds[run.seed]?.label}`];
  }

  listen() {
    const on = (selector, parent, action) => {
      parent.querySelector(selector)?.addEventListener("click", () => {
        action();
        this.draw();
      });
    };
    for (const entry of this.entries) {
      entry.key = `${entry.dataset.kind} ${entry.dataset.label}`;
      on(".toggle", entry, () => this.hidden.delete(entry.key) || this.hidden.add(entry.key));
      on(".only", entry, () => {
        for (const other of this.entries) {
          if (other.dataset.kind === entry.dataset.kind) this.hidden.add(other.key);
        }
        this.hidden.delete(entry.key);
      });
      entry.onpointerenter = ({ pointerType }) => {
        if (pointerType !== "mouse") return;
        const runs = this.shown.filter((run) => this.keysOf(run).includes(entry.key));
        for (const chart of this.charts) chart.mark(runs);
      };
      entry.onpointerleave = () => this.choose(this.point);
    }
    on(".means", this.section, () => (this.choices.means = !this.choices.means));
    on(".all", this.section, () => this.hidden.clear());
    this.section.querySelector(".reading button").onclick = () => this.open();
    this.section.querySelector(".values")?.addEventListener("toggle", () => this.tabulate());
  }

  draw() {
    const { runs, means } = this.data;
    const lines = this.choices.means ? [...means, ...runs.filter((run) => run.levels)] : runs;
    this.shown = lines.filter((run) => !this.keysOf(run).some((key) => this.hidden.has(key)));
    this.section.querySelector(".means")?.setAttribute("aria-pressed", this.choices.means);
    for (const entry of this.entries) {
      entry.querySelector(".toggle").ariaPressed = String(!this.hidden.has(entry.key));
    }
    // The style sheet adapts the colours to the dark theme.
    const samples = this.section.querySelectorAll(".legend .line");
    this.colours = [...samples].map((sample) => getComputedStyle(sample).color);
    for (const chart of this.charts) chart.draw();
    this.choose(this.shown.includes(this.point?.run) ? this.point : null);
    this.tabulate();
  }

  /** A point is {run, step, chart}, or null. */
  choose(point) {
    this.point = point;
    const { run, step } = point ?? {};
    for (const chart of this.charts) chart.mark(point ? [run] : [], step);
    const status = this.section.querySelector(".reading [role=status]");
    this.section.querySelector(".reading button").hidden = !run?.key;
    status.replaceChildren();
    if (!point) return;
    const values = this.data.charts.flatMap(({ name, unit }) => {
      const text = this.text(run, name, step);
      return text ? [text + unit] : [];
    });
    add(status, "b", run.label);
    status.append(` ${run.outcome}. `);
    add(status, "span", (run.levels ? "" : `Step ${formatted(step)}: `) + values.join(", "));
  }

  open() {
    const { run, step, chart } = this.point ?? {};
    if (!run?.key) return;
    const detail = { run: run.key, step: run.step ?? step, kind: chart.kind };
    document.dispatchEvent(new CustomEvent("sweeper:select", { detail }));
  }

  /** The table is built when it is opened, as it may have a thousand rows. */
  tabulate() {
    const table = this.section.querySelector(".values[open] table");
    if (!table) return;
    const runs = this.shown.filter((run) => run.lines.accuracy);
    const all = [...new Set(runs.flatMap((run) => run.lines.accuracy[0]))].sort((a, b) => a - b);
    const every = Math.ceil(all.length / MOST_COLUMNS);
    const steps = all.filter((_, i) => (all.length - 1 - i) % every === 0);
    table.replaceChildren();
    if (every > 1) add(table, "caption", `One evaluation in ${every} is shown. The CSV file has all.`);
    const head = add(add(table, "thead"), "tr");
    add(head, "th", "Run").className = "prose";
    for (const step of steps) add(head, "th", `Step ${formatted(step)}`);
    const body = add(table, "tbody");
    for (const run of runs) {
      const row = add(body, "tr");
      Object.assign(add(row, "th", run.label), { scope: "row", className: "prose" });
      for (const step of steps) {
        const [accuracy, tokens] = ["accuracy", "tokens"].map((name) => this.text(run, name, step));
        const cell = add(row, "td", accuracy ? `${accuracy}% ` : "–");
        if (tokens) add(cell, "small", `${tokens} tokens`);
      }
    }
  }

  destroy() {
    this.observer.disconnect();
    for (const chart of this.charts) chart.plot.destroy();
  }
}
