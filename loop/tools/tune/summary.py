"""What `tune` has found, as data and as text. Gains are in natural logarithms."""

from dataclasses import dataclass
from typing import Any

from loop.core.settings import Settings
from loop.results.metric_words import aligned
from loop.tools.experiment.intervals import Difference
from loop.tools.experiment.words import paragraph, score_words, subject_of, toml_table
from loop.tools.tune.parameters import Parameters
from scenarios.wording import percent, scheme_name


@dataclass(frozen=True)
class Tuning:
    parameters: Parameters
    settings: Settings
    searched_on: str
    confirmed_on: str
    best: dict[str, Any]
    gain: Difference  # over the current values, in fresh networks
    simulated_gain: Difference | None  # if `gain` is from another emulator
    per_network_gain: Difference  # of a setting for each network, over the best one for all
    worse_share: float  # of the fresh networks, where the best setting loses more than a near tie
    failures: int  # runs of the best setting in them
    runs: int

    @property
    def is_proved(self) -> bool:
        return self.gain.low > 0

    @property
    def table(self) -> str:
        """For a study file."""
        return toml_table(["schemes", self.parameters.scheme], self.parameters.others | self.best)

    def as_data(self) -> dict[str, Any]:
        return {
            "scheme": self.parameters.scheme,
            "best": self.best,
            "current": self.parameters.current,
            "gain": self.gain.as_data(),
            "is_proved": self.is_proved,
            "simulated_gain": self.simulated_gain and self.simulated_gain.as_data(),
            "per_network_gain": self.per_network_gain.as_data(),
            "worse_share": self.worse_share,
            "failures": self.failures,
            "toml": self.table,
            "searched_on": self.searched_on,
            "confirmed_on": self.confirmed_on,
            "runs": self.runs,
        }

    def text(self) -> str:
        sections = [
            paragraph(self._gain_sentences()),
            "\n".join(aligned([["parameter", "current", "best", "range"], *self._rows()])),
            paragraph([*self._end_sentences(), self._per_network_sentence()]),
            paragraph([score_words(self.settings.label)]),
        ]
        return "\n\n".join([*sections, f"For a study file:\n\n{self.table}"] if self.is_proved else sections)

    def _gain_sentences(self) -> list[str]:
        name, gain = scheme_name(self.parameters.scheme), self.gain
        if self.best == self.parameters.current:
            return [f"No gain is proved for {name}: in {self.runs:,} runs, its current values did best. Keep them."]
        measured = (
            f"{gain.words} over {subject_of(self.settings)}, in {gain.pairs:,} fresh networks on {self.confirmed_on}"
        )
        if self.is_proved:
            sentences = [f"The best values change the score of {name} by {measured}."]
        else:
            sentences = [f"No gain is proved for {name}, so keep its current values. The best others score {measured}."]
        if self.simulated_gain:
            sentences.append(f"On {self.searched_on}, they score {self.simulated_gain.words}.")
        sentences.append(
            f"They are over 5% worse than the current ones in {percent(self.worse_share)} of those networks."
        )
        if self.failures:
            sentences.append(f"With them, it failed in {self.failures:,} of the networks.")
        return [*sentences, f"This took {self.runs:,} runs."]

    def _rows(self) -> list[list[str]]:
        rows = []
        for name, axis in self.parameters.space.axes.items():
            current = self.parameters.current[name]
            ends = f"{axis.low:g} to {axis.high:g}{', log' if axis.scale == 'log' else ''}"
            rows.append([name, _shown(current), _shown(self.best[name]), "" if isinstance(current, bool) else ends])
        return rows

    def _end_sentences(self) -> list[str]:
        return [
            f"The best {name} is at an end of its range, so a wider one may gain more."
            for name, axis in self.parameters.space.axes.items()
            if self.is_proved and not isinstance(self.best[name], bool) and self.best[name] in (axis.low, axis.high)
        ]

    def _per_network_sentence(self) -> str:
        extra = self.per_network_gain
        verdict = "" if extra.low > 0 else ", which proves no further gain"
        return (
            f"Choosing the values for each network, from its true conditions, would add {extra.words} to the best "
            f"ones, in {extra.pairs:,} fresh networks on {self.searched_on}{verdict}."
        )


def _shown(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else f"{value:g}"
