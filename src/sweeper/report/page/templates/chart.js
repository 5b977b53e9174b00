// One of a study's charts. uPlot draws it, and it turns the pointer and the keys into a point.

const HEIGHT = 290, REACH = 40, MANY_RUNS = 30;
/** uPlot's JoinNullMode.Expand: a missing evaluation breaks its line up to the next ones. */
const WHOLE_GAPS = 2;
const WHOLE_STEPS = [...Array(16).keys()].flatMap((power) => [1, 2, 5].map((k) => k * 10 ** power));
const MOVES = {
  ArrowLeft: [0, -1], ArrowRight: [0, 1], Home: [0, -Infinity], End: [0, Infinity],
  ArrowUp: [-1, 0], ArrowDown: [1, 0],
};
const formatted = new Intl.NumberFormat("en-US", { maximumFractionDigits: 3 }).format;
const parsed = (text) => (text == null ? null : Number(text.replaceAll(",", "")));
const least = (items, cost) => items.reduce((a, b) => (cost(b) < cost(a) ? b : a), items[0]);

class Chart {
  constructor(curves, { name, kind }, box) {
    Object.assign(this, { curves, name, kind, box });
    let wasChosen = false;
    const pointAt = (event) => {
      const point = this.nearest(event);
      const { run, step } = curves.point ?? {};
      const isSame = point?.run === run && point?.step === step;
      if (!isSame || curves.point?.chart !== this) curves.choose(point);
      return isSame;
    };
    // Opening the text scrolls the charts away, so a finger's first tap only shows the values.
    box.onpointerdown = (event) => (wasChosen = pointAt(event) || event.pointerType === "mouse");
    box.onpointermove = pointAt;
    box.onclick = () => wasChosen && curves.open();
    box.onkeydown = (event) => this.press(event);
  }

  draw() {
    const { curves, name, box } = this;
    const { data, colours } = curves;
    const style = getComputedStyle(box);
    const [soft, grid, paper] = ["--soft", "--grid", "--paper"].map((v) => style.getPropertyValue(v));
    const runs = curves.shown.filter((run) => curves.line(run, name));
    const tables = runs.map((run) => curves.line(run, name)).map(([xs, ys]) => [xs, ys.map(parsed)]);
    /** Each shown run's points, as [step, value], without the gaps. */
    this.points = new Map(
      tables.map(([xs, ys], i) => [runs[i], xs.map((x, j) => [x, ys[j]]).filter(([, y]) => y !== null)]),
    );
    const level = [[0, curves.lastStep], Array(2).fill(parsed(data.base[name]))];
    const width = runs.length > MANY_RUNS ? 1 : 1.6;
    const series = runs.map(({ condition }) => ({
      stroke: colours[condition],
      dash: data.conditions[condition].dashes.map((length) => length * uPlot.pxRatio),
      width,
    }));
    const dotted = { stroke: soft, dash: [1.5, 3].map((length) => length * uPlot.pxRatio), width: 1.2 };
    const axis = { stroke: soft, font: "11px system-ui, sans-serif", values: (_, ticks) => ticks.map(formatted) };
    const events = ["mousedown", "mousemove", "mouseleave", "dblclick"];
    const unbound = Object.fromEntries(events.map((event) => [event, () => null]));
    this.plot?.destroy();
    this.plot = new uPlot(
      {
        width: box.clientWidth,
        height: HEIGHT,
        padding: [10, 16, 0, 0],
        legend: { show: false },
        series: [{}, ...[dotted, ...series].map((own) => ({ ...own, pxAlign: 0, points: { show: false } }))],
        scales: { x: { time: false, range: [0, curves.lastStep] }, y: { range: (_, ...ends) => this.range(...ends) } },
        axes: [
          {
            ...axis, label: "Training step", labelFont: axis.font, labelSize: 16, size: 26,
            incrs: WHOLE_STEPS,
            grid: { show: false }, ticks: { stroke: grid, width: 1, size: 4 },
          },
          { ...axis, size: name === "accuracy" ? 36 : 46, space: 40, grid: { stroke: grid, width: 1 }, ticks: { show: false } },
        ],
        // `Curves.choose` moves the cursors, so that they stay on a point and in step with each other.
        cursor: { y: false, points: { show: false }, bind: unbound },
        hooks: { draw: [(plot) => this.drawMarkers(plot, paper)] },
      },
      uPlot.join([level, ...tables], [level, ...tables].map(() => [WHOLE_GAPS, WHOLE_GAPS])),
      box,
    );
    this.overlay = this.plot.over.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "svg"));
    // This draws it at once, so that its scales can be used and it can be printed.
    this.plot.batch(() => {});
  }

  range(low, high) {
    if (low === null) return [0, 100];
    if (this.name !== "accuracy") return [0, 1.05 * high || 1];
    const margin = Math.max(1, 0.06 * (high - low));
    return [Math.max(0, low - margin), Math.min(100, high + margin)];
  }

  fit() {
    if (this.plot.width === this.box.clientWidth) return;
    this.plot.batch(() => this.plot.setSize({ width: this.box.clientWidth, height: HEIGHT }));
    this.curves.choose(this.curves.point);
  }

  drawMarkers(plot, paper) {
    const { ctx } = plot;
    const { data, colours } = this.curves;
    const size = this.points.size > MANY_RUNS ? 2 : 2.8;
    const ring = new Path2D("M-1,0a1,1 0 1,0 2,0a1,1 0 1,0 -2,0Z"), cross = new Path2D("M-1,-1L1,1M-1,1L1,-1");
    const stamp = (path, [step, value], radius, fill) => {
      const scale = radius * uPlot.pxRatio;
      ctx.setTransform(scale, 0, 0, scale, plot.valToPos(step, "x", true), plot.valToPos(value, "y", true));
      ctx.lineWidth = 1.2 / radius;
      if (fill) ctx.fill(path);
      ctx.stroke(path);
    };
    ctx.save();
    ctx.setLineDash([]);
    for (const [run, points] of this.points) {
      if (run.levels || run.isMean) continue;
      const seed = data.seeds[run.seed], marker = seed ? new Path2D(seed.path) : ring;
      ctx.strokeStyle = colours[run.condition];
      ctx.fillStyle = seed?.hollow ? paper : ctx.strokeStyle;
      // A dense line has only a few markers, counted from its end.
      const every = Math.ceil(points.length / (this.kind === "training" ? 1 : 13));
      points.forEach((point, i) => {
        const fromEnd = points.length - 1 - i;
        if (run.unfinished && !fromEnd) stamp(cross, point, 4);
        else if (fromEnd % every === 0) stamp(marker, point, size, true);
        if (point[0] === run.onset && this.kind === "evaluation") stamp(ring, point, 2.5 * size);
      });
    }
    ctx.restore();
  }

  place([step, value]) {
    return [this.plot.valToPos(step, "x"), this.plot.valToPos(value, "y")];
  }

  /** Lays these runs over the others, which stay as they are, and puts the cursor at the step. */
  mark(runs, step) {
    const shape = (className, d, colour) => {
      const path = this.overlay.appendChild(document.createElementNS(this.overlay.namespaceURI, "path"));
      for (const [name, value] of Object.entries({ class: className, d, color: colour })) path.setAttribute(name, value);
    };
    this.overlay.replaceChildren();
    for (const run of runs.filter((each) => this.points.has(each))) {
      const colour = this.curves.colours[run.condition];
      const [steps, texts] = this.curves.line(run, this.name);
      const at = (i) => this.place([steps[i], parsed(texts[i])]);
      const d = texts.map((text, i) => (text ? `${texts[i - 1] ? "L" : "M"}${at(i)}` : "")).join("");
      shape("halo", d, colour);
      shape("chosen", d, colour);
      const text = step !== undefined && this.curves.text(run, this.name, step);
      if (text) shape("dot", `M${this.place([step, parsed(text)])}h0`, colour);
    }
    this.plot.setCursor({ left: step === undefined ? -10 : this.plot.valToPos(step, "x"), top: 0 });
  }

  /** The line that passes nearest to the pointer, and its nearest point. */
  nearest({ clientX, clientY }) {
    const area = this.plot.over.getBoundingClientRect();
    const [x, y] = [clientX - area.left, clientY - area.top];
    const step = this.plot.posToVal(x, "x");
    const found = [...this.points].map(([run, points]) => {
      const next = points.findIndex((point) => point[0] >= step);
      const ends = next < 0 ? [points.at(-1), points.at(-1)] : [points[Math.max(0, next - 1)], points[next]];
      const [[x1, y1], [x2, y2]] = ends.map((point) => this.place(point));
      const [dx, dy] = [x2 - x1, y2 - y1];
      const along = Math.max(0, Math.min(1, ((x - x1) * dx + (y - y1) * dy) / (dx * dx + dy * dy) || 0));
      const distance = Math.hypot(x1 + along * dx - x, y1 + along * dy - y);
      return { run, step: ends[along < 0.5 ? 0 : 1][0], chart: this, distance };
    });
    const best = least(found, (point) => point.distance);
    return best?.distance < REACH ? best : null;
  }

  press(event) {
    const { curves } = this;
    if (event.key === "Escape") curves.choose(null);
    if (event.key === "Enter") curves.open();
    if (!MOVES[event.key] || !this.points.size || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const runs = [...this.points.keys()];
    const isKnown = this.points.has(curves.point?.run);
    const [down, right] = isKnown ? MOVES[event.key] : [0, event.key === "End" ? Infinity : 0];
    const run = isKnown ? runs.at((runs.indexOf(curves.point.run) + down) % runs.length) : runs[0];
    const steps = this.points.get(run).map(([step]) => step);
    const now = steps.indexOf(least(steps, (step) => Math.abs(step - (curves.point?.step ?? 0))));
    curves.choose({ run, step: steps[Math.max(0, Math.min(steps.length - 1, now + right))], chart: this });
  }
}
