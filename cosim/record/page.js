// What every machine's report has: the timeline, and canvases that zoom. Only what is in view is drawn.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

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

// An axis along the top, to the right of a column of labels.
function drawCycles(pen, labels, { scale, x: left }) {
  const power = 10 ** Math.floor(Math.log10(90 / scale));
  const step = Math.max(1, [1, 2, 5, 10].find((each) => each * power * scale >= 90) * power);
  pen.fillText("cycle", 4, 10);
  for (let at = Math.ceil((labels - left) / scale / step) * step; left + at * scale < pen.canvas.clientWidth; at += step) {
    pen.fillRect(left + at * scale + 1, 4, 1, 18);
    pen.fillText(at.toLocaleString("en"), left + at * scale + 5, 10);
  }
}

function showTimeline() {
  const ROW = 18, LABELS = 170, canvas = byId("timeline"), box = byId("lanes"), { lanes, texts, shades } = data;
  const first = lanes.reduce((at, lane) => Math.min(at, lane.spans[0][0]), Infinity);
  const end = lanes.reduce((at, lane) => Math.max(at, lane.spans.at(-1)[1]), 0);
  if (!lanes.length) return void (byId("span").textContent = "Nothing ran.");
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

  function draw(view) {
    const pen = cleared(canvas), { scale, x: left } = view, right = canvas.clientWidth;
    const topLane = Math.floor(box.scrollTop / ROW);
    lanes.slice(topLane, topLane + shown + 1).forEach(({ label, spans }, row) => {
      const y = (topLane + row) * ROW - box.scrollTop;
      let painted = LABELS;
      for (const [start, stop, text, level] of spans) {
        const from = Math.max(left + start * scale, painted), to = Math.min(left + stop * scale, right);
        if (to <= from) continue;
        painted = Math.max(to, from + 1);
        pen.fillStyle = shades?.[text] ?? `hsl(${text * 137 % 360} 55% 75%)`;
        if (level !== undefined) {
          pen.fillRect(from, y + ROW - 1, Math.max(to - from, 1), -level * (ROW - 2));
          continue;
        }
        pen.fillRect(from, y + 1, Math.max(to - from - (to - from > 4), 1), ROW - 2);
        pen.fillStyle = "#000";
        if (to - from > 30) pen.fillText(texts[text].slice(0, (to - from - 6) / 6.5), from + 3, y + ROW / 2, to - from - 6);
      }
      pen.fillStyle = "#000";
      pen.fillText(label, 4, y + ROW / 2);
    });
    drawCycles(cleared(byId("axis")), LABELS, view);
  }

  function point(view, atX, atY) {
    const lane = lanes[Math.floor((atY + box.scrollTop) / ROW)], cycle = (atX - view.x) / view.scale;
    const span = lane?.spans.find(([start, stop]) => start <= cycle + 1 / view.scale && cycle < stop);
    if (span) byId("span").textContent = `${lane.label.replace(/^\(/, "PE (")}, cycles ${span[0]} to ${span[1] - 1}: ${texts[span[2]]}`;
  }

  box.addEventListener("scroll", explorable(canvas, { fit, draw, point, needsCtrl: true }));
}

showTimeline();
