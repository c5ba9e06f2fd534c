"""The model that a study keeps: plain arrays that load at once, run no code, and outlive library versions."""

import json
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from loop.core.examples import Examples
from loop.core.score import UNKNOWN, LabelRule, Labels
from loop.learning.surrogates.calibration import LABELS_ALONE, WITH_SCHEME_MODEL, Calibration, fit_calibration
from loop.learning.surrogates.label_model import LabelModel
from loop.learning.surrogates.scheme_model import Forecast, SchemeModel
from scenarios.features import Floats
from scenarios.space import Space


class Prediction(NamedTuple):
    """Without measurements there is no forecast, and the rivals count as one."""

    labels: Labels
    chances: Floats  # (rows, outcomes), calibrated: that each scheme is best, and then that none qualifies
    best: Labels  # the index of the scheme with the best expected score; UNKNOWN for an unnamed rival
    forecast: Forecast | None


@dataclass(frozen=True)
class Model:
    rule: LabelRule
    label: LabelModel
    schemes: SchemeModel | None  # None if the study was told labels, but no measurements
    calibration: Calibration

    @staticmethod
    def calibrated(rule: LabelRule, label: LabelModel, schemes: SchemeModel | None, validation: Examples) -> "Model":
        """`validation` is what the models have not learned from."""
        prior = WITH_SCHEME_MODEL if schemes else LABELS_ALONE
        if not len(validation):
            return Model(rule, label, schemes, Calibration(*prior.means))
        raw_chances = schemes.forecast(validation.codes).chances if schemes else _even_odds(len(validation))
        is_candidate = np.arange(raw_chances.shape[1]) == 0
        may_have_won = is_candidate == (validation.labels[:, None] == 1)
        if schemes:
            is_complete = validation.measurements.is_complete
            may_have_won[is_complete] = np.eye(len(is_candidate))[rule.winners(validation.measurements[is_complete])]
        log_odds = label.log_odds(validation.codes)[:, 0]
        calibration = fit_calibration(prior, raw_chances, log_odds, may_have_won, validation.weights)
        return Model(rule, label, schemes, calibration)

    @property
    def space(self) -> Space:
        return self.label.space

    def in_single_precision(self) -> "Model":
        """Twice as quick, with chances that are right to about three digits."""
        label = replace(self.label, expansion=self.label.expansion.in_single_precision())
        schemes = self.schemes and self.schemes.in_single_precision()
        return replace(self, label=label, schemes=schemes)

    def predict(self, codes: Floats) -> Prediction:
        log_odds = self.label.log_odds(codes)[:, 0]
        labels = (log_odds >= 0).astype(int)
        if self.schemes is None:
            chances = self.calibration(_even_odds(len(codes)), log_odds)
            return Prediction(labels, chances, np.where(chances[:, 0] >= 0.5, 0, UNKNOWN), None)
        forecast = self.schemes.forecast(codes)
        return Prediction(labels, self.calibration(forecast.chances, log_odds), forecast.ranking[:, 0], forecast)

    def candidate_chances(self, codes: Floats) -> Floats:
        """(rows, 1 + members): the calibrated chance that the candidate is best, and then each member's own."""
        log_odds = self.label.log_odds(codes).T
        if self.schemes is None:
            return self.calibration(_even_odds(*log_odds.shape), log_odds)[..., 0].T
        member_chances = self.schemes.member_chances(codes)
        raw_chances = np.concatenate([member_chances.mean(axis=0)[None], member_chances])
        paired = np.linspace(1, len(log_odds) - 1, len(member_chances)).round().astype(int)
        return self.calibration(raw_chances, log_odds[[0, *paired]])[..., 0].T

    def dump_schemes(self) -> str:
        """All but the label model, which is stored for every round."""
        return json.dumps({"schemes": self.schemes and self.schemes.dump(), "calibration": self.calibration._asdict()})

    @staticmethod
    def load(rule: LabelRule, label: LabelModel, schemes_text: str) -> "Model":
        return Model(rule, label, *load_schemes(label.space, rule, schemes_text))


def load_schemes(space: Space, rule: LabelRule, text: str) -> tuple[SchemeModel | None, Calibration]:
    """What `Model.dump_schemes` wrote."""
    parts = json.loads(text)
    schemes = parts["schemes"] and SchemeModel.load(space, rule, parts["schemes"])
    return schemes, Calibration(**parts["calibration"])


def _even_odds(*shape: int) -> Floats:
    """Raw chances of the candidate and of the rest that leave the matter to the label model."""
    return np.full((*shape, 2), 0.5)
