"""The model that a study keeps: plain arrays that load at once, run no code, and outlive library versions."""

import json
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loop.core.score import LabelRule, Labels
from loop.core.threads import in_blocks
from loop.learning.surrogates.kernel_expansion import Surface
from scenarios.features import Floats
from scenarios.space import Space

NO_SCHEME = -1
NOISE_DRAWS = 24
DELAY_OFFSET_MS = 0.5  # keeps the logarithm of an empty queue's delay finite


class Ranking(NamedTuple):
    """(rows, schemes), in the label rule's order. NaN where a study holds labels but no measurements."""

    chances: Floats
    throughput_mbps: Floats
    delay_ms: Floats
    best: Labels


@dataclass(frozen=True)
class Answer:
    space: Space
    rule: LabelRule
    log_odds: Surface  # of the committee's vote, then of some of its members
    performance: Surface | None  # for each scheme the log of its throughput; then of its delay above the path's
    scatter: Floats  # the standard deviation of a run about each of those

    def chance(self, codes: Floats) -> Floats:
        """That the candidate is best."""
        return self.chances(codes)[:, 0]

    def chances(self, codes: Floats) -> Floats:
        """(rows, models): by the vote, and then by each member."""
        log_odds = in_blocks(self.log_odds, self.space.encode(codes))
        return np.asarray(1 / (1 + np.exp(-np.clip(log_odds, -30, 30))))

    def labels(self, codes: Floats) -> Labels:
        return (self.chance(codes) >= 0.5).astype(int)

    def rank(self, codes: Floats) -> Ranking:
        """The rivals share the chance that the candidate leaves, by how often each is the best of them."""
        chance = self.chance(codes)
        if self.performance is None:
            unknown = np.full((len(codes), len(self.rule.schemes)), np.nan)
            return Ranking(
                np.column_stack([chance, unknown[:, 1:]]), unknown, unknown, np.where(chance >= 0.5, 0, NO_SCHEME)
            )
        logs = in_blocks(self.performance, self.space.encode(codes))
        shares = in_blocks(self._rival_shares, codes, logs)
        throughput_mbps, delay_ms = self._metrics(codes, logs[:, None])
        best = np.where(chance >= 0.5, 0, 1 + shares.argmax(axis=1))
        return Ranking(
            np.column_stack([chance, (1 - chance[:, None]) * shares]), throughput_mbps[:, 0], delay_ms[:, 0], best
        )

    def run_orders(self, codes: Floats) -> list[list[str]]:
        """For each scenario the rivals, with that first which is likeliest to settle the label on its own."""
        if self.performance is None or len(codes) == 0:
            return [list(self.rule.rivals)] * len(codes)
        throughput_mbps, delay_ms, flows = self._imagined_runs(codes, self.performance(self.space.encode(codes)))
        settles = []
        for rival in range(1, len(self.rule.schemes)):
            pair = [0, rival]
            settles.append((self.rule.labels(throughput_mbps[..., pair], delay_ms[..., pair], flows) == 0).mean(axis=1))
        ranks = np.argsort(-np.column_stack(settles), axis=1, kind="stable")
        return [[self.rule.rivals[rival] for rival in row] for row in ranks]

    def _rival_shares(self, codes: Floats, logs: Floats) -> Floats:
        throughput_mbps, delay_ms, flows = self._imagined_runs(codes, logs)
        delay_ms[..., 0], throughput_mbps[..., 0] = np.nan, np.nan
        winners = self.rule.winners(throughput_mbps, delay_ms, flows)
        return np.column_stack([(winners == rival).mean(axis=1) for rival in range(1, len(self.rule.schemes))])

    def _imagined_runs(self, codes: Floats, logs: Floats) -> tuple[Floats, Floats, Floats]:
        """(rows, draws, schemes). Every row gets the same noise, so its answer does not depend on the others."""
        noise = np.random.RandomState(0).standard_normal((NOISE_DRAWS // 2, len(self.scatter)))
        draws = logs[:, None] + np.concatenate([noise, -noise]) * self.scatter
        return *self._metrics(codes, draws), self.space.column("flows", codes, 1)[:, None]

    def _metrics(self, codes: Floats, logs: Floats) -> tuple[Floats, Floats]:
        throughput_mbps, queuing_ms = np.split(np.exp(logs), 2, axis=-1)
        rate_mbps = self.space.column("rate_mbps", codes, np.inf)[:, None, None]
        path_ms = self.space.column("delay_ms", codes, 0)[:, None, None]
        return np.minimum(throughput_mbps, rate_mbps), path_ms + np.maximum(queuing_ms - DELAY_OFFSET_MS, 0)

    def dump(self) -> str:
        performance = self.performance and self.performance.dump()
        parts = {"rule": self.rule.model_dump(), "log_odds": self.log_odds.dump(), "performance": performance}
        return json.dumps(parts | {"scatter": self.scatter.tolist()})

    @staticmethod
    def load(space: Space, text: str) -> "Answer":
        parts = json.loads(text)
        performance = parts["performance"] and Surface.load(parts["performance"])
        return Answer(
            space,
            LabelRule.parse(parts["rule"]),
            Surface.load(parts["log_odds"]),
            performance,
            np.array(parts["scatter"]),
        )
