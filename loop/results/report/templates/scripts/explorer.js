// The form in which the reader types a network, and the model's answer for it.

const schemes = data.explorer?.schemes;
const predict = data.explorer && predictor(data.explorer.model, features);

const replaced = (codes, column, code) => codes.map((own, index) => (index === column ? code : own));

/** The index of the feature's cell that holds a position on [0, 1]. */
const cellAt = (feature, position) => feature.edges.slice(1, -1).filter((edge) => edge <= position).length;

/** The codes of a feature's cells. The one that holds the network takes its very value, so the two never disagree. */
function cellCodes(feature, code) {
  const inside = clamp(code, feature.studied_low, feature.high);
  return replaced(feature.cells, cellAt(feature, toUnit(feature, code)), inside);
}

const swatch = (scheme) => html("span", { class: "swatch", style: `background: ${schemes[scheme].color}` });

/** The other schemes whose expected score is nearly that of the advised one. */
function nearTies({ best, forecast }) {
  const isNear = (scheme) => forecast.regrets[scheme] - forecast.regrets[best] < data.explorer.near_tie;
  return indices(schemes.length).filter((scheme) => scheme !== best && !forecast.isUnfit[scheme] && isNear(scheme));
}

const LEFT_OUT = "it lies in a region that the study left out";

function outsideNotes(codes) {
  const notes = [];
  features.forEach((feature, column) => {
    if (codes[column] < feature.studied_low || codes[column] > feature.high) {
      notes.push(`${feature.word} was studied from ${amount(feature, feature.low)} to ${amount(feature, feature.high)}`);
    }
  });
  const nearest = features.map((feature, column) => clamp(codes[column], feature.low, feature.high));
  if (isLeftOut(nearest)) notes.push(LEFT_OUT);
  return notes;
}

function isLeftOut(codes) {
  const holds = (box) => box.every(([column, low, high]) => low <= codes[column] && codes[column] <= high);
  return !data.explorer.domain.some(holds);
}

function remarks(prediction) {
  const { best, chances, forecast } = prediction;
  if (!forecast) return ["The study was told labels but no measurements, so it cannot rank the rivals."];
  const titles = (chosen) => listed(chosen.map((scheme) => schemes[scheme].title));
  const all = indices(schemes.length);
  const sentences = [];
  const ties = nearTies(prediction);
  if (ties.length) {
    const within = percent(shortfall(data.explorer.near_tie));
    sentences.push(`This is a near tie with ${titles(ties)}: the expected scores are within ${within}.`);
  }
  const likeliest = chances.indexOf(Math.max(...chances.slice(0, schemes.length)));
  if (likeliest !== best) {
    sentences.push(`${titles([likeliest])} is the best more often, but ${titles([best])} is the safer choice on average.`);
  }
  for (const scheme of all.filter((own) => forecast.isFailing[own])) {
    sentences.push(`${titles([scheme])} fails here, with a chance of ${percent(forecast.failureChances[scheme])}.`);
  }
  const missing = all.filter((scheme) => forecast.isUnfit[scheme] && !forecast.isFailing[scheme]);
  if (missing.includes(best)) sentences.push("No scheme is likely to meet the limits here.");
  else if (missing.length) sentences.push(`Likely to miss a limit here: ${titles(missing)}.`);
  return sentences;
}

const tableCell = (name, value, text) => html("td", { "data-name": name, "data-value": value }, text);

/** A scheme has no metrics where it is expected to fail. */
function metricCells({ forecast }, scheme, metrics) {
  return metrics.map(({ name, factor }) => {
    const value = forecast.isFailing[scheme] ? NaN : forecast.metrics.get(name)[scheme];
    return tableCell(name, value, Number.isNaN(value) ? "–" : number(value * factor));
  });
}

function leadingCells(prediction, scheme) {
  const chance = tableCell("probability", prediction.chances[scheme], percent(prediction.chances[scheme]));
  if (!prediction.forecast) return [chance];
  const regret = prediction.forecast.regrets[scheme];
  const metrics = metricCells(prediction, scheme, data.explorer.metrics);
  return [chance, tableCell("regret", regret, percent(shortfall(regret))), ...metrics];
}

function fillTable(body, prediction, cellsOf) {
  const rows = prediction.ranking.map((scheme) => {
    const attributes = { "data-scheme": schemes[scheme].name, class: scheme === prediction.best ? "chosen" : "" };
    const title = html("th", { scope: "row" }, swatch(scheme), schemes[scheme].title);
    return html("tr", attributes, title, ...cellsOf(scheme));
  });
  body.replaceChildren(...rows);
}

function recommendCommand(codes) {
  const options = features.map((feature, column) =>
    feature.choices ? feature.options[codes[column]] : feature.option + exactly(codes[column]),
  );
  return [data.explorer.command, ...options].join(" ");
}

/** Where there are none, their metrics are known, and the model's error would only mislead. */
function settleAbsentCompetitors({ forecast }, codes) {
  const alone = data.explorer.without_competitors;
  if (!forecast || !alone || codes[alone.column] !== alone.code) return;
  for (const [name, value] of Object.entries(alone.metrics)) forecast.metrics.get(name)?.fill(value);
}

function showAnswer({ codes }) {
  const prediction = predict(codes);
  settleAbsentCompetitors(prediction, codes);
  const outside = outsideNotes(codes);
  byId("advised").replaceChildren(swatch(prediction.best), schemes[prediction.best].title);
  fillTable(byId("ranking"), prediction, (scheme) => leadingCells(prediction, scheme));
  const others = data.explorer.other_metrics;
  if (others.length) fillTable(byId("other-metrics"), prediction, (scheme) => metricCells(prediction, scheme, others));
  byId("remarks").textContent = remarks(prediction).join(" ");
  const answer = outside.includes(LEFT_OUT) ? "a guess from the networks around it" : "for the nearest one inside";
  byId("outside").textContent = outside.length
    ? `This network is outside the study, so the answer is ${answer}: ${outside.join("; ")}.`
    : "";
  byId("recommend").textContent = recommendCommand(codes);
}

/** The bar under a condition: the advised scheme as that condition alone moves. */
function showStrip(strip, column, codes) {
  const runs = [];
  for (const code of cellCodes(features[column], codes[column])) {
    const { best } = predict(replaced(codes, column, code));
    if (runs.at(-1)?.best === best) runs.at(-1).cells += 1;
    else runs.push({ best, cells: 1 });
  }
  const segment = ({ best, cells }) => {
    const { color, title } = schemes[best];
    const isRoomy = cells / features[column].cells.length > (title.length + 2) / 45;
    return html("span", { style: `flex: ${cells}; --scheme: ${color}`, title }, isRoomy ? title : "");
  };
  strip.replaceChildren(...runs.map(segment));
}

function connectCondition(row, column) {
  const feature = features[column];
  const [field, slider, strip, problem] = [".field", ".slider", ".strip", ".problem"].map((own) => row.querySelector(own));

  function showProblem(why) {
    problem.textContent = why && `This ${why}. The answer is still for ${amount(feature, state.codes[column])}.`;
    field.setAttribute("aria-invalid", Boolean(why));
  }

  field.addEventListener("input", () => {
    const code = feature.choices ? field.selectedIndex : field.valueAsNumber / feature.factor;
    const why = whyImpossible(feature, code);
    showProblem(why);
    if (!why) change({ codes: replaced(state.codes, column, code) }, field);
  });
  slider?.addEventListener("input", () => {
    change({ codes: replaced(state.codes, column, feature.cells[slider.valueAsNumber]) }, slider);
  });
  row.addEventListener("change", commit);

  onChange(["codes"], ({ codes }, source) => {
    const code = codes[column];
    if (source !== field) {
      field.value = exactly(code * feature.factor);
      showProblem("");
    }
    if (!slider) return;
    slider.value = cellAt(feature, toUnit(feature, code));
    slider.setAttribute("aria-valuetext", amount(feature, code));
    showStrip(strip, column, codes);
  });
}

if (data.explorer) {
  document.querySelectorAll(".condition").forEach(connectCondition);
  byId("network").addEventListener("submit", (event) => event.preventDefault());
  onChange(["codes"], showAnswer);
}
