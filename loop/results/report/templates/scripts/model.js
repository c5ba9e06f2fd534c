// The study's model, evaluated as `Model.predict` and `aleloop recommend` evaluate it. A test holds the two together.
// A network is an array of codes: one for each varying feature, which is its value or the index of its choice.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const logistic = (logOdds) => 0.5 + 0.5 * Math.tanh(logOdds / 2);
const indices = (count) => Array.from({ length: count }, (_, index) => index);
const highest = (values) => Math.max(...values.filter((value) => !Number.isNaN(value)));

function softmax(logits) {
  const top = Math.max(...logits);
  const odds = logits.map((logit) => Math.exp(logit - top));
  const total = odds.reduce((sum, value) => sum + value);
  return odds.map((value) => value / total);
}

/** As NumPy rounds. */
function roundHalfToEven(value) {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 !== 0 ? rounded - 1 : rounded;
}

/** A code's position on [0, 1]. One outside the range goes to its nearer end. */
function toUnit(feature, code) {
  const halfStep = feature.integer ? 0.5 : 0;
  const [low, high] = [feature.low - halfStep, feature.high + halfStep];
  const inside = clamp(code, feature.low, feature.high);
  return feature.scale === "log" ? Math.log(inside / low) / Math.log(high / low) : (inside - low) / (high - low);
}

// A change of the map evaluates the model about a thousand times, so the next three functions are written for speed.

const BLOCK = 8; // outputs that are summed side by side, in registers

/** The function `values → values · weights + biases`. Its result is padded to whole blocks, and is overwritten. */
function affine(weights, biases = weights[0].map(() => 0)) {
  const width = BLOCK * Math.ceil(biases.length / BLOCK);
  const layer = {
    width,
    rows: weights.length,
    weights: new Float64Array(weights.length * width),
    biases: new Float64Array(width),
    result: new Float64Array(width),
    activeValues: new Float64Array(weights.length),
    activeStarts: new Int32Array(weights.length),
  };
  weights.forEach((row, index) => layer.weights.set(row, index * width));
  layer.biases.set(biases);
  return (values, isRectified = false) => applyLayer(layer, values, isRectified);
}

function applyLayer({ width, rows, weights, biases, result, activeValues, activeStarts }, values, isRectified) {
  // Most units are idle, and add nothing.
  let active = 0;
  for (let row = 0; row < rows; row++) {
    activeValues[active] = values[row];
    activeStarts[active] = row * width;
    active += Number(isRectified ? values[row] > 0 : values[row] !== 0);
  }
  for (let first = 0; first < width; first += BLOCK) {
    let a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0;
    for (let index = 0; index < active; index++) {
      const value = activeValues[index];
      const at = activeStarts[index] + first;
      a += value * weights[at];
      b += value * weights[at + 1];
      c += value * weights[at + 2];
      d += value * weights[at + 3];
      e += value * weights[at + 4];
      f += value * weights[at + 5];
      g += value * weights[at + 6];
      h += value * weights[at + 7];
    }
    result[first] = biases[first] + a;
    result[first + 1] = biases[first + 1] + b;
    result[first + 2] = biases[first + 2] + c;
    result[first + 3] = biases[first + 3] + d;
    result[first + 4] = biases[first + 4] + e;
    result[first + 5] = biases[first + 5] + f;
    result[first + 6] = biases[first + 6] + g;
    result[first + 7] = biases[first + 7] + h;
  }
  return result;
}

/** The classifier of candidate against rest: encoded inputs → log odds, as a weighted sum of Matérn kernels. */
function labelModel({ metric, centres, weights, offset }) {
  // |point - centre|² is |point|² + |centre|² - 2 point · centre, and the last two terms are affine in the inputs.
  const dot = (one, other) => one.reduce((sum, value, index) => sum + value * other[index], 0);
  const project = affine(metric);
  const centreTerms = affine(
    metric.map((row) => centres.map((centre) => -2 * dot(row, centre))),
    centres.map((centre) => dot(centre, centre)),
  );
  const factors = Float64Array.from(weights);
  return (inputs) => {
    const point = project(inputs);
    const [pointTerm, terms] = [dot(point, point), centreTerms(inputs)];
    let total = offset;
    for (let centre = 0; centre < factors.length; centre++) {
      const square = 5 * Math.abs(pointTerm + terms[centre]);
      const distance = Math.sqrt(square);
      total += factors[centre] * (1 + distance + square * (1 / 3)) * Math.exp(-distance);
    }
    return total;
  };
}

/** The surrogate of every scheme: codes and their encoded inputs → what `SchemeModel.forecast` gives. */
function schemeModel(stored, features) {
  const count = stored.has_failed.length;
  const schemes = indices(count);
  const outcomes = indices(stored.has_lacked_winner ? count + 1 : count);
  const project = affine(stored.directions);
  const members = stored.members.map((layers) => layers.map(([weights, biases]) => affine(weights, biases)));
  // Where each head begins among a network's outputs.
  const [WINNERS, MISSES, FAILURES, METRICS] = [count, 2 * count + 1, 3 * count + 1, 4 * count + 1];

  const directions = stored.directions[0].length;
  const inputs = new Float64Array(stored.members[0][0][0].length); // the last, the mark of a simulated row, stays 0

  function networkInputs(codes, encoded) {
    const projected = project(encoded.map((input) => input - 0.5));
    let next = 0;
    for (; next < directions; next++) inputs[next] = projected[next] * Math.sqrt(12);
    for (const centre of stored.piece_centres) {
      for (let direction = 0; direction < directions; direction++) {
        inputs[next++] = clamp(inputs[direction] - centre, -0.5, 0.5);
      }
    }
    for (const column of stored.counted_features) {
      const { low, high } = features[column];
      const whole = clamp(roundHalfToEven(codes[column]), low, high);
      for (let value = low; value <= high; value++) inputs[next++] = Number(value === whole);
    }
    return inputs;
  }

  function memberOutputs(layers, inputs) {
    let values = layers[0](inputs);
    for (let index = 1; index < layers.length; index++) values = layers[index](values, true);
    return values;
  }

  function typicalValues(scale, start, outputs, codes) {
    const { column, values, offset } = scale.reference;
    const nearest = () => clamp(codes[column], features[column].low, features[column].high);
    const reference = offset + (column === null ? 0 : values ? values[codes[column]] : nearest());
    return schemes.map((scheme) => {
      if (scale.means[scheme] === null) return NaN; // the scheme never reported this metric
      const target = mean(outputs, (own) => own[start + scheme]);
      const relative = scale.knee * Math.sinh(target * scale.deviation + scale.means[scheme]);
      return clamp(relative, scale.lowest[scheme], scale.highest[scheme]) * reference;
    });
  }

  function mean(rows, valueOf) {
    let total = 0;
    for (let member = 0; member < rows.length; member++) total += valueOf(rows[member], member);
    return total / rows.length;
  }

  function objective(metrics, scheme) {
    let total = scheme === 0 ? stored.tie_credit : 0;
    for (const [name, weight] of stored.objective) {
      total += weight * Math.log(Math.max(metrics.get(name)[scheme], stored.tiny));
    }
    return total;
  }

  return (codes, encoded) => {
    const inputs = networkInputs(codes, encoded);
    const outputs = members.map((layers) => memberOutputs(layers, inputs));
    const memberChances = outputs.map((own) => softmax(outcomes.map((outcome) => own[WINNERS + outcome])));
    const eventChances = (start, wasSeen) =>
      schemes.map((scheme) => (wasSeen[scheme] ? mean(outputs, (own) => logistic(own[start + scheme])) : 0));
    const missChances = eventChances(MISSES, stored.has_missed);
    const failureChances = eventChances(FAILURES, stored.has_failed);
    const metrics = new Map(
      stored.scales.map((scale, index) => [scale.name, typicalValues(scale, METRICS + index * count, outputs, codes)]),
    );

    const scores = schemes.map((scheme) => {
      const penalty = stored.miss_penalty * missChances[scheme] + stored.failure_penalty * failureChances[scheme];
      return objective(metrics, scheme) - penalty;
    });
    const bestScore = highest(scores);
    const regrets = schemes.map((scheme) => {
      const learned = mean(outputs, (own, member) => {
        const shortfall = stored.regret_scale * Math.exp(clamp(own[scheme], ...stored.log_shortfall_limits));
        return (1 - memberChances[member][scheme]) * Math.min(shortfall, stored.highest_regrets[scheme]);
      });
      const correction = bestScore - scores[scheme] - learned || 0;
      return learned + stored.typical_weight * correction;
    });

    const isFailing = failureChances.map((chance) => chance > 0.5);
    const isUnfit = schemes.map((scheme) => missChances[scheme] + failureChances[scheme] > 0.5);
    const ranking = [...schemes].sort(
      (one, other) => isFailing[one] - isFailing[other] || isUnfit[one] - isUnfit[other] || regrets[one] - regrets[other],
    );
    const rawChances = outcomes.map((outcome) => mean(memberChances, (own) => own[outcome]));
    return { rawChances, regrets, metrics, failureChances, isFailing, isUnfit, ranking };
  };
}

/**
 * The function `codes → { chances, best, ranking, forecast }`. The chances are calibrated.
 * A study without measurements has no forecast, and its rivals count as one scheme.
 */
function predictor(stored, features) {
  const labelLogOdds = labelModel(stored.label);
  const forecastOf = stored.schemes && schemeModel(stored.schemes, features);
  const { sharpness, label_weight, candidate_bias, base_log_odds } = stored.calibration;

  function encode(codes) {
    const inputs = [];
    features.forEach((feature, column) => {
      if (feature.choices) feature.choices.forEach((_, choice) => inputs.push(Number(choice === codes[column])));
      else inputs.push(toUnit(feature, codes[column]));
    });
    return Float64Array.from(inputs);
  }

  return (codes) => {
    const encoded = encode(codes);
    const forecast = forecastOf && forecastOf(codes, encoded);
    const rawChances = forecast ? forecast.rawChances : [0.5, 0.5];
    const logits = rawChances.map((chance) => (chance > 0 ? sharpness * Math.log(Math.max(chance, 1e-12)) : -Infinity));
    logits[0] += label_weight * (labelLogOdds(encoded) + base_log_odds) + candidate_bias;
    const chances = softmax(logits);
    const ranking = forecast ? forecast.ranking : chances[0] >= 0.5 ? [0, 1] : [1, 0];
    return { chances, best: ranking[0], ranking, forecast };
  };
}
