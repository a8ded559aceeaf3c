// Draws each figure from the JSON inside it. Drawing one again keeps its zoom.
"use strict";

const DARK = matchMedia("(prefers-color-scheme: dark)");
const CONFIG = {
  responsive: true,
  displaylogo: false,
  displayModeBar: true,
  showTips: false,
  typesetMath: false,
  modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "autoScale2d"]],
};

function theme() {
  const style = getComputedStyle(document.body);
  const [ink, soft, rule, paper] = ["ink", "soft", "rule", "paper"].map((name) =>
    style.getPropertyValue(`--${name}`),
  );
  const axis = {
    automargin: true,
    gridcolor: rule,
    zeroline: false,
    ticks: "",
    ticklabelstandoff: 3,
    minorloglabels: "complete",
    title: { standoff: 8 },
  };
  return {
    layout: {
      font: { family: style.fontFamily, size: 13, color: ink },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      margin: { l: 8, r: 12, t: 30, b: 8 },
      modebar: { bgcolor: "transparent", color: soft, activecolor: ink },
      hoverlabel: { bgcolor: paper, bordercolor: soft, font: { color: ink } },
      showlegend: false,
      barmode: "overlay",
      // A finger must be able to scroll past a chart. The buttons still zoom and pan.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      xaxis: { ...axis, nticks: innerWidth < 640 ? 5 : 8 },
      yaxis: axis,
    },
  };
}

// Left to itself, Plotly puts ticks between whole numbers, and crowds them on a log axis.
function tickStep(axis, labelsThatFit) {
  const span = Math.abs(axis.range[1] - axis.range[0]);
  if (axis.whole) return span <= (axis.nticks ?? 7) ? 1 : null;
  if (axis.type !== "log" || span < 0.7) return null;
  return span / Math.log10(2) <= labelsThatFit ? "D2" : Math.ceil(span / labelsThatFit);
}

function spaceTicks(plot) {
  const changes = {};
  const room = { xaxis: (plot.clientWidth - 60) / 70, yaxis: 10, yaxis2: 5 };
  for (const name of Object.keys(room).filter((name) => plot.layout[name]?.range)) {
    const axis = plot.layout[name];
    const step = tickStep(axis, Math.max(room[name], 1));
    if (step === (axis.tickmode === "linear" ? axis.dtick : null)) continue;
    changes[`${name}.tickmode`] = step ? "linear" : "auto";
    changes[`${name}.dtick`] = step;
  }
  if (Object.keys(changes).length) return Plotly.relayout(plot, changes);
}

async function drawChart(figure) {
  const plot = figure.querySelector(".plot");
  const source = figure.querySelector("script").textContent;
  const hidden = [...figure.querySelectorAll(".legend input:not(:checked)")].map((box) => box.value);
  const wanted = [source, hidden, DARK.matches].join();
  if (plot.wanted === wanted) return;
  plot.wanted = wanted;
  const { data, layout } = JSON.parse(source);
  plot.style.height = `${layout.height}px`;
  for (const mark of [...data, ...layout.shapes]) mark.visible = !hidden.includes(mark.legendgroup);
  const uirevision = JSON.stringify([layout.xaxis.title, layout.yaxis.title]);
  const first = !plot.layout;
  await Plotly.react(plot, data, { ...layout, template: theme(), uirevision }, CONFIG);
  if (first) {
    plot.on("plotly_relayout", () => spaceTicks(plot));
    figure.addEventListener("change", () => drawChart(figure));
  }
  await spaceTicks(plot);
}

async function drawCharts() {
  for (const figure of document.querySelectorAll("figure")) await drawChart(figure);
}

// A saved page carries the library compressed, at two fifths of its size.
async function unpackLibrary(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const script = document.createElement("script");
  script.textContent = await new Response(stream).text();
  document.head.append(script);
}

DARK.addEventListener("change", drawCharts);
