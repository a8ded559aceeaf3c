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

// Plotly cannot be asked for whole ticks, so a step that it chose below 1 is raised to 1.
function keepTicksWhole(plot) {
  const changes = {};
  for (const name of ["xaxis", "yaxis", "yaxis2"]) {
    const axis = plot.layout[name];
    if (!axis?.whole) continue;
    const close = Math.abs(axis.range[1] - axis.range[0]) <= (axis.nticks ?? 7);
    if (close !== (axis.tickmode === "linear")) {
      changes[`${name}.tickmode`] = close ? "linear" : "auto";
      changes[`${name}.dtick`] = close ? 1 : null;
    }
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
    plot.on("plotly_relayout", () => keepTicksWhole(plot));
    figure.addEventListener("change", () => drawChart(figure));
  }
  await keepTicksWhole(plot);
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
