// Draws the mesh of page.html. It follows cosim/record/page.js, and uses its functions.
const SIDES = [["west", -1, 0], ["east", 1, 0], ["south", 0, 1], ["north", 0, -1]]; // as in a route word
const RAMP = 4, RX = 5;
const HUES = { busy: 145, stalled: 8, load: 215 };
const percent = (count) => `${(100 * count / data.cycles).toFixed(1)}%`;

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

showMesh();
