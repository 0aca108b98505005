// Draws a drive from above. Rows begin with their time; lengths are metres. reports/animation.py writes the data.
(() => {
  const root = document.getElementById("drive"), drive = JSON.parse(root.dataset.drive);
  const canvas = root.querySelector("canvas"), pen = canvas.getContext("2d");
  const slider = root.querySelector("input"), pace = root.querySelector("select");
  const [playButton, viewButton] = root.querySelectorAll("button");
  const WIDTH = 1100, HEIGHT = WIDTH * 9 / 16;  // of the picture, in its own units
  const SPAN = 84, LOOK_AHEAD = 14, STALE = 0.5;  // m across the view; m; s after which a sketch is no longer drawn
  const COLOUR = {
    ground: "#e8eee4", verge: "#d3d8d6", road: "#4b5361", paint: "#e9edf2", goal: "#34d399", car: "#3b82f6",
    estimate: "#0ff0e0", plan: "#7cb8ff", forecast: "#ffa94d", blind: "#f5c52e", failure: "#e11d48", ink: "#1c2430",
    VEHICLE: "#f1f3f6", UNKNOWN: "#b9c0ca", CYCLIST: "#c084fc", PEDESTRIAN: "#f472b6",
    RED: "#ff3b30", AMBER: "#ffb300", GREEN: "#22e06b",
  };
  const KEY = {
    car: "the car", estimate: "its own estimate", plan: "plan", forecast: "forecasts, bolder if likelier",
    PEDESTRIAN: "pedestrian", CYCLIST: "cyclist", blind: "driven without GNSS", goal: "goal",
    RED: "a stop line, in its light's colour",
  };
  const end = drive.ego.at(-1)[0];
  let time = 0, playing = false, whole = false;

  function lastBefore(rows, moment) {
    let [low, high] = [-1, rows.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (rows[middle][0] <= moment + 1e-6) low = middle; else high = middle;
    }
    return low;
  }

  // A row's values after its time, of which the third is an angle. Null outside the rows' span.
  function sample(rows, grace = 1e-6) {
    const place = lastBefore(rows, time), [a, b] = [rows[place], rows[place + 1]];
    if (!a || !b) return a && time - a[0] <= grace ? a.slice(1) : null;
    const share = (time - a[0]) / (b[0] - a[0]), turn = Math.atan2(Math.sin(b[3] - a[3]), Math.cos(b[3] - a[3]));
    return a.map((value, column) => value + share * (column === 3 ? turn : b[column] - value)).slice(1);
  }

  function sketchLines(sketches) {
    const [stamp, ...lines] = sketches[lastBefore(sketches, time)] ?? [-Infinity];
    return time - stamp > STALE ? [] : lines.map(([weight, ...steps]) => {
      const points = [];
      for (let k = 0, x = 0, y = 0; k < steps.length; k += 2) points.push([x += steps[k] / 10, y += steps[k + 1] / 10]);
      return {weight: weight / 100, points};
    });
  }

  // Canvas paths are single precision, so every point is taken from the start of the drive.
  const [, x0, y0] = drive.ego[0];
  function path(lines, closed = false) {
    const shape = new Path2D();
    for (const line of lines) {
      line.forEach(([x, y], k) => k ? shape.lineTo(x - x0, y - y0) : shape.moveTo(x - x0, y - y0));
      if (closed) shape.closePath();
    }
    return shape;
  }

  function stroke(shape, colour, width, {alpha = 1, dash = [], cap = "round"} = {}) {
    pen.setLineDash(dash);
    Object.assign(pen, {strokeStyle: colour, lineWidth: width, globalAlpha: alpha, lineCap: cap, lineJoin: "round"});
    pen.stroke(shape);
    pen.globalAlpha = 1;
  }

  function fill(shape, colour, alpha = 1) {
    Object.assign(pen, {fillStyle: colour, globalAlpha: alpha});
    pen.fill(shape, "evenodd");
    pen.globalAlpha = 1;
  }

  function rounded(x, y, width, height, radius) {
    const shape = new Path2D();
    shape.roundRect(x, y, width, height, radius);
    return shape;
  }

  function posed([x, y, yaw], draw) {
    pen.save();
    pen.translate(x - x0, y - y0);
    pen.rotate(yaw);
    draw();
    pen.restore();
  }

  const body = (length, width) => rounded(-length / 2, -width / 2, length, width, Math.min(0.4, width / 2));
  const track = (from, to) => drive.ego.filter(([t]) => from <= t && t <= to).map(([, x, y]) => [x, y]);
  const road = path(drive.road, true), goal = path(drive.goal, true);
  const solid = path(drive.solid), dashed = path(drive.dashed);

  function drawZebra(corners) {
    const length = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]), middle = (a, b) => a.map((v, k) => (v + b[k]) / 2);
    const [a, b, c, d] = length(corners[0], corners[1]) < length(corners[1], corners[2])
      ? corners : [...corners.slice(1), corners[0]];
    stroke(path([[middle(a, b), middle(c, d)]]), COLOUR.road, length(a, b) + 1, {cap: "butt"});
    stroke(path([[middle(a, b), middle(c, d)]]), COLOUR.paint, length(a, b), {dash: [0, .25, .5, .25], cap: "butt"});
  }

  const latest = changes => changes?.[lastBefore(changes, time)]?.[1];

  function drawStopLine({ends, light, sign}) {
    const colour = light ? COLOUR[latest(drive.lights[light]) ?? "UNKNOWN"] : COLOUR.paint;
    stroke(path([ends]), colour, light ? 0.7 : 0.4, {dash: !light && sign === "YIELD" ? [0.5, 0.3] : [], cap: "butt"});
  }

  function drawMap() {
    stroke(road, COLOUR.verge, 5.5);
    fill(road, COLOUR.road);
    stroke(solid, COLOUR.paint, 0.13, {alpha: 0.8});
    stroke(dashed, COLOUR.paint, 0.13, {alpha: 0.8, dash: [2, 3], cap: "butt"});
    drive.crosswalks.filter(corners => corners.length === 4).forEach(drawZebra);
    drive.stop_lines.forEach(drawStopLine);
    stroke(road, "#ffffff", 0.25);
    fill(goal, COLOUR.goal, 0.35);
    stroke(goal, COLOUR.goal, 0.2);
  }

  function drawTrail(width) {
    stroke(path([track(0, time)]), COLOUR.car, width, {alpha: 0.75});
    stroke(path(drive.outages.map(([from, to]) => track(from, Math.min(to, time)))), COLOUR.blind, width * 1.4);
  }

  function drawBody(pose, length, width, colour) {
    posed(pose, () => {
      fill(body(length, width), colour);
      stroke(body(length, width), COLOUR.ink, 0.08);
      // Someone small gets a ring, to be seen; anything larger gets windows, to show its heading.
      if (width < 1.2) return stroke(rounded(-length / 2 - 0.6, -width / 2 - 0.6, length + 1.2, width + 1.2, 1), colour, 0.25);
      fill(rounded(length * 0.08, -width * 0.39, length * 0.16, width * 0.78, 0.18), COLOUR.ink, 0.7);
      fill(rounded(-length * 0.37, -width * 0.36, length * 0.08, width * 0.72, 0.12), COLOUR.ink, 0.5);
    });
  }

  function drawScene(car, estimate) {
    drawMap();
    drawTrail(0.25);
    for (const {points} of sketchLines(drive.plans)) {
      stroke(path([points]), COLOUR.plan, drive.size[1], {alpha: 0.35});
      stroke(path([points]), COLOUR.plan, 0.22);
    }
    for (const {weight, points} of sketchLines(drive.forecasts)) {
      const alpha = Math.min(1, 0.25 + weight);
      stroke(path([points]), COLOUR.forecast, 0.1 + 0.35 * weight, {alpha});
      stroke(path([[points.at(-1), points.at(-1).map(v => v + 0.01)]]), COLOUR.forecast, 0.45 + 0.5 * weight, {alpha});
    }
    for (const {rows, kind, hit} of drive.agents) {
      const box = sample(rows, rows.at(-1)[0] > end - 0.3 ? Infinity : 1e-6);
      if (box) drawBody(box, box[3], box[4], hit ? COLOUR.failure : COLOUR[kind]);
    }
    drawBody(car, ...drive.size, COLOUR.car);
    if (estimate) posed(estimate, () => stroke(body(...drive.size), COLOUR.estimate, 0.13, {dash: [0.4, 0.3]}));
    if (drive.failure && time >= end) posed(car, () => stroke(rounded(-5, -5, 10, 10, 5), COLOUR.failure, 0.25));
  }

  // Draws in metres, within a rectangle of the picture that is centred on a place.
  function inView([left, top, width, height], [x, y, scale], draw) {
    pen.save();
    pen.clip(rounded(left, top, width, height, 10));
    fill(rounded(left, top, width, height, 0), COLOUR.ground);
    pen.translate(left + width / 2, top + height / 2);
    pen.scale(scale, -scale);
    pen.translate(x0 - x, y0 - y);
    draw();
    pen.restore();
  }

  const extent = [0, 1].map(axis => [...track(0, end), ...drive.goal.flat()]
    .reduce(([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])], [Infinity, -Infinity]));
  function fitted([, , width, height], margin = 40) {
    const [[west, east], [south, north]] = extent;
    const scale = Math.min(width / (east - west + margin), height / (north - south + margin));
    return [(west + east) / 2, (south + north) / 2, scale];
  }

  function drawOverview(car) {
    const frame = [WIDTH - 232, HEIGHT - 162, 220, 150], view = fitted(frame), unit = 1 / view[2];
    inView(frame, view, () => {
      fill(road, "#9aa3b0");
      stroke(goal, COLOUR.goal, 5 * unit);
      drawTrail(2 * unit);
      posed(car, () => fill(rounded(-4.5 * unit, -4.5 * unit, 9 * unit, 9 * unit, 5 * unit), COLOUR.car));
    });
    stroke(rounded(...frame, 10), "#ffffff", 3);
  }

  // Returns where the next label of the row may start.
  function label(text, left, top, ground = "#ffffff", ink = COLOUR.ink) {
    pen.font = "600 15px system-ui, sans-serif";
    const width = Math.min(pen.measureText(text).width, WIDTH - 48);
    fill(rounded(left, top, width + 24, 32, 8), ground, 0.94);
    pen.fillStyle = ink;
    pen.fillText(text, left + 12, top + 21, width);
    return left + width + 32;
  }

  function draw() {
    const pixels = Math.round(canvas.clientWidth * devicePixelRatio), frame = [0, 0, WIDTH, HEIGHT];
    Object.assign(canvas, {width: pixels, height: pixels * HEIGHT / WIDTH});
    pen.scale(pixels / WIDTH, pixels / WIDTH);
    const car = sample(drive.ego), estimate = sample(drive.estimates, STALE), [x, y, yaw, speed] = car;
    const chase = [x + LOOK_AHEAD * Math.cos(yaw), y + LOOK_AHEAD * Math.sin(yaw) * HEIGHT / WIDTH, WIDTH / SPAN];
    inView(frame, whole ? fitted(frame) : chase, () => drawScene(car, estimate));
    if (!whole) drawOverview(car);
    let left = label(`${time.toFixed(1)} s`, 12, 12);
    left = label(`${(speed * 3.6).toFixed(0)} km/h`, left, 12);
    left = label(estimate ? `position error ${(estimate[3] * 100).toFixed(0)} cm` : "not localised", left, 12);
    if (latest(drive.stops)) left = label(`stopping for ${latest(drive.stops)}`, left, 12);
    if (drive.outages.some(([from, to]) => from <= time && time < to)) label("no GNSS", left, 12, COLOUR.blind);
    if (time >= end && drive.failure) label(drive.failure, 12, 52, COLOUR.failure, "#ffffff");
    if (time >= end && !drive.failure) label("goal reached", 12, 52, COLOUR.goal);
  }

  function show(moment, play) {
    time = Math.min(Math.max(moment, 0), end);
    playing = play && time < end;
    slider.value = time;
    playButton.textContent = playing ? "Pause" : "Play";
    draw();
  }

  function open() {
    const asked = parseFloat(new URLSearchParams(location.hash.slice(1)).get("t"));
    if (Number.isFinite(asked)) show(asked, false); else show(drive.failure ? end : 0, true);
  }

  let lastFrame;
  function animate(clock) {
    if (playing) show(time + Math.min((clock - (lastFrame ?? clock)) / 1000, 0.1) * pace.value, true);
    lastFrame = clock;
    requestAnimationFrame(animate);
  }

  root.querySelector(".key").innerHTML = Object.entries(KEY)
    .map(([name, text]) => `<span><i style="background: ${COLOUR[name]}"></i>${text}</span>`).join("");
  slider.max = end;
  slider.oninput = () => show(Number(slider.value), false);
  playButton.onclick = () => show(time < end ? time : 0, !playing);
  viewButton.onclick = () => {
    whole = !whole;
    viewButton.textContent = whole ? "Follow the car" : "Whole drive";
    draw();
  };
  addEventListener("hashchange", open);
  addEventListener("resize", draw);
  open();
  requestAnimationFrame(animate);
})();
