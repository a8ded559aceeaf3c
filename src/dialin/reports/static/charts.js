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
      xaxis: axis,
      yaxis: axis,
    },
  };
}

// Left to itself, Plotly puts ticks between whole numbers, and lets long labels run together.
function ticksFor(axis, labelsThatFit) {
  const span = Math.abs(axis.range[1] - axis.range[0]);
  if (axis.whole && span <= labelsThatFit) return { tickmode: "linear", dtick: 1 };
  if (axis.type !== "log") return { tickmode: "auto", nticks: Math.floor(labelsThatFit) };
  // Over less than a decade, ticks are even in value, so they crowd at the upper end.
  const crowding = (span * Math.LN10) / (1 - 10 ** -span);
  if (span < 0.7) return { tickmode: "auto", nticks: Math.max(Math.floor(labelsThatFit / crowding), 2) };
  const fitsTwoAndFive = span / Math.log10(2) <= labelsThatFit;
  return { tickmode: "linear", dtick: fitsTwoAndFive ? "D2" : Math.ceil(span / labelsThatFit) };
}

// About how many pixels the longest label of an x axis takes, with a gap.
function labelWidth(axis) {
  if (axis.type === "date" || axis.labelalias) return 55;
  const [low, high] = axis.range.map((end) => (axis.type === "log" ? 10 ** end : end));
  const finest = axis.type === "log" ? Math.min(low, (high - low) / 5) : (high - low) / 5;
  const decimals = Math.max(Math.ceil(-Math.log10(finest)), 0);
  const whole = Math.max(...[low, high].map((end) => Math.round(end).toLocaleString("en").length));
  return 14 + 7 * Math.min(whole + decimals + Math.sign(decimals) || 0, 15);
}

function spaceTicks(plot) {
  const { xaxis } = plot.layout;
  if (!xaxis.range) return;
  const [width, decades] = [plot.clientWidth - 90, xaxis.range[1] - xaxis.range[0]];
  // With less room than this, an axis might get one label alone, so its labels are tilted.
  const least = xaxis.type === "log" && decades < 2 ? Math.max(decades / Math.log10(2), 4) : 3.5;
  const level = width / labelWidth(xaxis);
  const room = { xaxis: Math.min(level < least ? Math.max(width / 35, 2) : level, 10), yaxis: 8, yaxis2: 5 };
  const angle = level < least ? -45 : "auto";
  const changes = xaxis.tickangle === angle ? {} : { "xaxis.tickangle": angle };
  for (const name of Object.keys(room).filter((name) => plot.layout[name]?.range)) {
    const axis = plot.layout[name];
    for (const [key, value] of Object.entries(ticksFor(axis, axis.rowsNamed ?? room[name]))) {
      if (axis[key] !== value) changes[`${name}.${key}`] = value;
    }
  }
  if (Object.keys(changes).length) return Plotly.relayout(plot, changes);
}

async function drawChart(figure) {
  if (!figure.isConnected) return;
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
  for (const figure of document.querySelectorAll("figure")) {
    await drawChart(figure);
    // Lets the browser show each chart, and take keys, before the next.
    await new Promise((resume) => setTimeout(resume));
  }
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
