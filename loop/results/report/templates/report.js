"use strict";
const figures = JSON.parse(document.getElementById("figures").textContent);
const byId = (id) => document.getElementById(id);

async function draw(element, figure) {
  const spec = { ...figure, width: "container", autosize: { type: "fit-x", contains: "padding" } };
  const { view } = await vegaEmbed(element, spec, { config: figures.config, actions: false, renderer: "svg" });
  return view;
}

function drawPanels(id, list) {
  const cells = list.map(() => byId(id).appendChild(document.createElement("div")));
  return Promise.all(list.map((figure, index) => draw(cells[index], figure)));
}

function drawMap(changed) {
  const [across, up] = [byId("across"), byId("up")];
  if (across.value === up.value) {
    const other = changed === across ? up : across;
    other.selectedIndex = (other.selectedIndex + 1) % other.length;
  }
  const stored = figures.winners[`${across.value},${up.value}`];
  if (stored) return draw(byId("map"), stored);
  const figure = figures.winners[`${up.value},${across.value}`];
  const { x, x2, y, y2 } = figure.encoding;
  return draw(byId("map"), { ...figure, encoding: { ...figure.encoding, x: y, x2: y2, y: x, y2: x2 } });
}

function showRound(views) {
  const rounds = [...document.querySelectorAll(".round")];
  const shown = rounds[Number(byId("round").value)];
  for (const round of rounds) round.hidden = round !== shown;
  if (rounds.length > 1) for (const view of views) view.signal("shown_round", Number(shown.dataset.number)).runAsync();
}

async function start() {
  if (byId("map")) {
    for (const id of ["across", "up"]) byId(id).addEventListener("change", (event) => drawMap(event.target));
    await drawMap();
  }
  for (const element of document.querySelectorAll("[data-single]")) await draw(element, figures.single[element.dataset.single]);
  if (byId("ale")) {
    const views = await drawPanels("ale", figures.ale);
    byId("round").addEventListener("input", () => showRound(views));
    showRound(views);
  }
  await drawPanels("dependence", figures.dependence);
  document.body.dataset.ready = "yes";
}

start();
