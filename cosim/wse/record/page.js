// Draws the mesh and the timeline of page.html. Only what is in view is drawn.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const SIDES = [["west", -1, 0], ["east", 1, 0], ["south", 0, 1], ["north", 0, -1]]; // as in a route word
const RAMP = 4, RX = 5;
const HUES = { busy: 145, stalled: 8, load: 215 };
const percent = (count) => `${(100 * count / data.cycles).toFixed(1)}%`;

function cleared(canvas) {
  const ratio = devicePixelRatio, pen = canvas.getContext("2d");
  canvas.width = canvas.clientWidth * ratio;
  canvas.height = canvas.clientHeight * ratio;
  pen.scale(ratio, ratio);
  pen.font = "12px system-ui";
  pen.textBaseline = "middle";
  return pen;
}

// A point (u, v) of the picture is at (view.x + u * view.scale, view.y + v * view.scale).
function explorable(canvas, { fit, draw, point, needsCtrl }) {
  let view;
  const reset = () => draw(view = fit());
  canvas.addEventListener("wheel", (event) => {
    if (needsCtrl && !event.ctrlKey) return;
    event.preventDefault();
    const scale = Math.min(Math.max(view.scale * 1.002 ** -event.deltaY, fit().scale), Math.max(200, fit().scale));
    const moved = (at, origin) => at - (at - origin) * scale / view.scale;
    draw(view = { scale, x: moved(event.offsetX, view.x), y: moved(event.offsetY, view.y) });
  }, { passive: false });
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons) draw(view = { ...view, x: view.x + event.movementX, y: view.y + event.movementY });
    point(view, event.offsetX, event.offsetY);
  });
  canvas.addEventListener("dblclick", reset);
  addEventListener("resize", reset);
  reset();
  return () => draw(view);
}

function showMesh() {
  const canvas = byId("mesh"), { width, height } = data;
  data.load = data.busy.map((_, pe) => Math.max(...data.links.map((side) => side[pe])));
  const shade = (share) => `hsl(${HUES[byId("metric").value]} 65% ${97 - 45 * share}%)`;
  const route = (pe) => data.routes[byId("color").value]?.[pe] ?? 0;
  const ways = (bits) => [...SIDES.map(([name]) => name), "ramp"].filter((_, at) => bits >> at & 1).join(", ") || "nowhere";

  function fit() {
    const scale = Math.min((canvas.clientWidth - 20) / width, (canvas.clientHeight - 20) / height, 120);
    return { scale, x: (canvas.clientWidth - scale * width) / 2, y: (canvas.clientHeight - scale * height) / 2 };
  }

  function addRoute(path, word, x, y, size) {
    SIDES.forEach(([, dx, dy], side) => {
      if (!(word >> side & 1 || word >> RX + side & 1)) return;
      const [endX, endY, barb] = [x + dx * size / 2, y + dy * size / 2, size / 8];
      path.moveTo(x, y);
      path.lineTo(endX, endY);
      if (!(word >> side & 1) || size < 12) return;
      path.moveTo(endX - barb * (dx + dy), endY - barb * (dy + dx));
      path.lineTo(endX, endY);
      path.lineTo(endX - barb * (dx - dy), endY - barb * (dy - dx));
    });
    for (const [bit, radius] of [[RAMP, size / 6], [RX + RAMP, size / 24]]) {
      if (!(word >> bit & 1) || size < 12) continue;
      path.moveTo(x + radius, y);
      path.arc(x, y, radius, 0, 2 * Math.PI);
    }
  }

  function draw({ scale, x: left, y: top }) {
    const pen = cleared(canvas), counts = data[byId("metric").value], routes = new Path2D();
    const [least, most] = [Math.min, Math.max].map((pick) => counts.reduce((a, b) => pick(a, b)));
    const gap = scale > 8 ? 1 : -0.5;
    const visible = (origin, pixels, count) =>
      [Math.max(0, Math.floor(-origin / scale)), Math.min(count, Math.ceil((pixels - origin) / scale))];
    const [[firstX, endX], [firstY, endY]] = [visible(left, canvas.clientWidth, width), visible(top, canvas.clientHeight, height)];
    for (let y = firstY; y < endY; y++) {
      for (let x = firstX; x < endX; x++) {
        const pe = y * width + x, [atX, atY] = [left + x * scale, top + y * scale];
        pen.fillStyle = shade((counts[pe] - least) / Math.max(most - least, 1));
        pen.fillRect(atX, atY, scale - gap, scale - gap);
        addRoute(routes, route(pe), atX + scale / 2, atY + scale / 2, scale);
        if (scale < 56) continue;
        pen.fillStyle = "#000";
        pen.fillText(`${x}, ${y}`, atX + 4, atY + 10);
        pen.fillText(percent(counts[pe]), atX + 4, atY + scale - 10);
      }
    }
    pen.lineWidth = Math.min(Math.max(scale / 12, 0.6), 4);
    pen.stroke(routes);
    byId("scale").style.background = `linear-gradient(to right, ${shade(0)}, ${shade(1)})`;
    byId("least").textContent = percent(least);
    byId("most").textContent = percent(most);
  }

  function point(view, atX, atY) {
    const [x, y] = [atX - view.x, atY - view.y].map((each) => Math.floor(each / view.scale));
    if (x < 0 || y < 0 || x >= width || y >= height) return;
    const pe = y * width + x, color = byId("color").value;
    const links = SIDES.map(([name], side) => `${name} ${data.links[side][pe]}`).join(", ");
    byId("pe").textContent = `PE (${x}, ${y}): busy ${percent(data.busy[pe])}, stalled ${percent(data.stalled[pe])}. `
      + `Wavelets to the ${links}.`
      + (color && ` Color ${color} is routed from ${ways(route(pe) >> RX)} to ${ways(route(pe))}.`);
  }

  const redraw = explorable(canvas, { fit, draw, point });
  for (const id of ["metric", "color"]) byId(id).addEventListener("change", redraw);
}

function showTimeline() {
  const ROW = 18, LABELS = 170, canvas = byId("timeline"), box = byId("lanes"), { lanes, texts } = data;
  const first = lanes.reduce((at, lane) => Math.min(at, lane.spans[0][0]), Infinity);
  const end = lanes.reduce((at, lane) => Math.max(at, lane.spans.at(-1)[1]), 0);
  if (!lanes.length) return void (byId("span").textContent = "No task ran.");
  // The canvas stays in view while the box scrolls, since all the lanes may be too tall for one.
  const spacer = box.appendChild(document.createElement("div"));
  const shown = Math.min(lanes.length, 26);
  Object.assign(canvas.style, { height: `${shown * ROW}px`, position: "sticky", top: 0 });
  spacer.style.height = `${(lanes.length - shown) * ROW}px`;
  box.style.maxHeight = canvas.style.height;

  function fit() {
    const scale = (canvas.clientWidth - LABELS - 10) / (end - first);
    return { scale, x: LABELS - first * scale, y: 0 };
  }

  function drawAxis({ scale, x: left }) {
    const pen = cleared(byId("axis")), power = 10 ** Math.floor(Math.log10(90 / scale));
    const step = Math.max(1, [1, 2, 5, 10].find((each) => each * power * scale >= 90) * power);
    pen.fillText("cycle", 4, 10);
    for (let at = Math.ceil((LABELS - left) / scale / step) * step; left + at * scale < canvas.clientWidth; at += step) {
      pen.fillRect(left + at * scale + 1, 4, 1, 18);
      pen.fillText(at.toLocaleString("en"), left + at * scale + 5, 10);
    }
  }

  function draw(view) {
    const pen = cleared(canvas), { scale, x: left } = view, right = canvas.clientWidth;
    const topLane = Math.floor(box.scrollTop / ROW);
    lanes.slice(topLane, topLane + shown + 1).forEach(({ label, spans }, row) => {
      const y = (topLane + row) * ROW - box.scrollTop;
      let painted = LABELS;
      for (const [start, stop, text] of spans) {
        const from = Math.max(left + start * scale, painted), to = Math.min(left + stop * scale, right);
        if (to <= from) continue;
        painted = Math.max(to, from + 1);
        pen.fillStyle = `hsl(${text * 137 % 360} 55% 75%)`;
        pen.fillRect(from, y + 1, Math.max(to - from - (to - from > 4), 1), ROW - 2);
        pen.fillStyle = "#000";
        if (to - from > 30) pen.fillText(texts[text].slice(0, (to - from - 6) / 6.5), from + 3, y + ROW / 2, to - from - 6);
      }
      pen.fillStyle = "#000";
      pen.fillText(label, 4, y + ROW / 2);
    });
    drawAxis(view);
  }

  function point(view, atX, atY) {
    const lane = lanes[Math.floor((atY + box.scrollTop) / ROW)], cycle = (atX - view.x) / view.scale;
    const span = lane?.spans.find(([start, stop]) => start <= cycle + 1 / view.scale && cycle < stop);
    if (span) byId("span").textContent = `PE ${lane.label}, cycles ${span[0]} to ${span[1] - 1}: ${texts[span[2]]}`;
  }

  box.addEventListener("scroll", explorable(canvas, { fit, draw, point, needsCtrl: true }));
}

showMesh();
showTimeline();
