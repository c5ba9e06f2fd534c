"""Enters a round's new scenarios in the ledger: to train on, to validate with, and to repeat."""

import json
from typing import Any

from loop.engine.schedule import Batch
from loop.engine.validation import draw_validation
from loop.learning.strategies.base import Proposal, Situation
from loop.learning.surrogates.model import Answer
from loop.storage.ledger import REPEAT, TRAINING, VALIDATION, Ledger
from scenarios.features import Floats

FULL_RUN_SPACING = 10  # every tenth scenario runs all schemes, so that each is seen all over the space


def add_batch(ledger: Ledger, situation: Situation, proposal: Proposal, batch: Batch, answer: Answer | None) -> None:
    """With an `answer` to go by, needless runs are skipped and the validation is weighted."""
    settings = situation.settings

    def add(role: str, codes: Floats, **columns: Any) -> None:
        orders = run_orders(answer if settings.focus.skip_runs else None, codes)
        ledger.add(settings.space.scenarios(codes), role, situation.round_number, run_order=orders, **columns)

    add(TRAINING, proposal.codes, region=proposal.region_of)
    chance = answer.chance if answer and settings.rounds.validation is None else None
    codes, weights = draw_validation(settings.domain, batch.validation, situation.rng, ledger.codes, chance)
    add(VALIDATION, codes, weight=weights.tolist())
    repeated = {row.repeat_of for row in ledger.rows}
    again = [row.id for row in ledger.rows if row.role == VALIDATION and row.id not in repeated][: batch.repeats]
    add(REPEAT, ledger.codes[again], repeat_of=again)


def run_orders(answer: Answer | None, codes: Floats) -> list[str | None]:
    """For each scenario, as JSON, the order in which to try the rivals; or None to run them all."""
    if answer is None:
        return [None] * len(codes)
    orders = enumerate(answer.run_orders(codes), 1)
    return [json.dumps(order) if number % FULL_RUN_SPACING else None for number, order in orders]
