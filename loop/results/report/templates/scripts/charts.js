// The charts that Vega-Lite draws, each as wide as its place on the page.

const AXIS_ROOM_PX = 62;
const LEGEND_ENTRY_PX = 125;

/** Vega-Lite can fit only a single view to a width, so the panels of a stack are each given theirs. */
function fitted(figure, width) {
  if (figure.vconcat) {
    return { ...figure, vconcat: figure.vconcat.map((panel) => ({ ...panel, width: width - AXIS_ROOM_PX })) };
  }
  return { ...figure, width, autosize: { type: "fit-x", contains: "padding" } };
}

async function drawChart(element) {
  const width = element.clientWidth;
  const { config, figures } = data.charts;
  const legend = { ...config.legend, columns: Math.max(1, Math.floor(width / LEGEND_ENTRY_PX)) };
  const options = { config: { ...config, legend }, actions: false, renderer: "svg" };
  element.view?.finalize();
  element.view = (await vegaEmbed(element, fitted(figures[element.dataset.name], width), options)).view;
  await showRoundIn(element);
}

async function showRoundIn(element) {
  const followsRound = data.charts.figures[element.dataset.name].params;
  if (followsRound) await element.view?.signal("shown_round", state.round).runAsync();
}

function connectRounds(slider) {
  slider.addEventListener("input", () => change({ round: data.rounds[slider.valueAsNumber] }, slider));
  slider.addEventListener("change", commit);
  onChange(["round"], ({ round }) => {
    slider.value = data.rounds.indexOf(round);
    slider.setAttribute("aria-valuetext", `round ${round}`);
    for (const own of document.querySelectorAll(".round")) own.hidden = Number(own.dataset.number) !== round;
    document.querySelectorAll("#ale .chart").forEach(showRoundIn);
  });
}

async function drawCharts() {
  if (byId("round")) connectRounds(byId("round"));
  for (const element of document.querySelectorAll(".chart")) {
    await new Promise((resume) => setTimeout(resume)); // so that the page answers the reader meanwhile
    await drawChart(element);
    onResize(element, () => drawChart(element));
    addSaveButtons(element, () => element.view.toSVG());
  }
  document.body.dataset.ready = "yes";
}

drawCharts();
