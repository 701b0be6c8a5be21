// The overview: each core's row is a stack of the shares of its states in each bin of cycles.
function showOverview() {
  const { first, cycles, width, parts, rows } = data.overview, canvas = byId("overview");
  const LABELS = 170, IN_FLIGHT = parts.length - 2, AXIS = 22;
  const ROW = Math.max(12, Math.min(30, Math.floor(400 / rows.length))), STRIP = Math.floor(ROW / 5);
  const scale = () => (canvas.clientWidth - LABELS - 10) / cycles;
  canvas.style.height = `${AXIS + rows.length * ROW}px`;

  function draw() {
    const pen = cleared(canvas), tall = ROW - STRIP - 1;
    const edge = (bin) => Math.round(LABELS + Math.min(bin * width, cycles) * scale());
    drawCycles(pen, LABELS, { scale: scale(), x: LABELS - first * scale() });
    rows.forEach((row, number) => {
      const top = AXIS + number * ROW, filled = [];
      pen.fillStyle = "#000";
      pen.fillText(row.label, 4, top + ROW / 2);
      pen.fillStyle = parts[0][1];
      pen.fillRect(LABELS, top, cycles * scale(), tall);
      for (const [part, shares] of Object.entries(row.parts)) {
        pen.fillStyle = parts[part][1];
        shares.forEach((percent, bin) => {
          const x = edge(bin), across = edge(bin + 1) - x;
          pen.globalAlpha = +part === IN_FLIGHT ? percent / 100 : 1;
          if (+part === IN_FLIGHT) return pen.fillRect(x, top + tall, across, STRIP);
          filled[bin] = (filled[bin] ?? 0) + tall * percent / 100;
          pen.fillRect(x, top + tall - filled[bin], across, tall * percent / 100);
        });
      }
      pen.globalAlpha = 1;
    });
  }

  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    const row = rows[Math.floor((offsetY - AXIS) / ROW)], bin = Math.floor((offsetX - LABELS) / scale() / width);
    if (!row || bin < 0 || bin * width >= cycles) return;
    const shares = Object.entries(row.parts).filter(([, each]) => each[bin]);
    const said = shares.map(([part, each]) => `${parts[part][0]} ${each[bin]}%`).join(", ") || parts[0][0];
    const last = first + Math.min((bin + 1) * width, cycles) - 1;
    byId("bin").textContent = `${row.label}, cycles ${first + bin * width} to ${last}: ${said}`;
  });
  addEventListener("resize", draw);
  draw();
}

if (data.overview.cycles) showOverview();
