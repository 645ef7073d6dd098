// Shows a chart's time and values under the pointer, or at the place that the arrow keys choose.
let pointed = null; // the chart's name and an x in its view box, which outlive a refresh of the page

function nearest(chart, x) {
  const readouts = JSON.parse(chart.dataset.readouts);
  const distances = readouts.map(([at]) => Math.abs(at - x));
  return { readouts, place: distances.indexOf(Math.min(...distances)) };
}

function showReadout() {
  for (const chart of document.querySelectorAll("[data-chart]")) {
    const { readouts, place } = chart.dataset.chart === pointed?.name ? nearest(chart, pointed.x) : { readouts: [] };
    const [x, words] = readouts[place] ?? [];
    chart.querySelector(".cursor").setAttribute("d", words ? `M${x} 0v100` : "");
    chart.closest("figure").querySelector("output").textContent = words ?? "";
  }
}

function point(chart, x) {
  pointed = chart && { name: chart.dataset.chart, x };
  showReadout();
}

for (const kind of ["pointermove", "pointerdown"]) {
  addEventListener(kind, ({ target, clientX }) => {
    const chart = target.closest?.("[data-chart]");
    const box = chart?.getBoundingClientRect();
    if (chart || pointed) point(chart, chart && ((clientX - box.left) / box.width) * chart.viewBox.baseVal.width);
  });
}

addEventListener("focusin", ({ target }) => {
  const chart = target.closest("[data-chart]");
  if (chart?.dataset.chart !== pointed?.name) point(chart, chart?.viewBox.baseVal.width);
});

addEventListener("keydown", ({ target, key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (!step || !target.dataset?.chart) return;
  const { readouts, place } = nearest(target, pointed?.x ?? target.viewBox.baseVal.width);
  if (readouts[place + step]) point(target, readouts[place + step][0]);
});
