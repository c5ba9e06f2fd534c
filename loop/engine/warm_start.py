"""What a round takes over from earlier ones. It is read from the store, so a resumed study starts from the same."""

from itertools import takewhile

from loop.core.states import Role
from loop.learning.strategies.base import WarmStart
from loop.learning.surrogates.model import load_schemes
from loop.storage.ledger import Ledger

# A model, or a search's choice, is taken over until the training data have grown by this factor.
MODEL_DATA_FACTOR = 3
SEARCH_DATA_FACTOR = 6


def warm_start(ledger: Ledger, round_number: int) -> WarmStart:
    """Nothing is taken from before a change of the rule, or an edit of a scheme."""
    earlier = [past for past in ledger.store.rounds() if past.number < round_number]
    present, scenarios = (ledger.rule, ledger.store.fact("revision", 0)), len(ledger.examples(Role.TRAINING))
    alike = list(takewhile(lambda past: (past.rule, past.revision) == present, reversed(earlier)))  # the newest first
    if not alike or scenarios >= MODEL_DATA_FACTOR * alike[0].training_scenarios:
        return WarmStart()

    schemes_text = ledger.store.models(alike[0].number)[1]
    schemes = load_schemes(ledger.space, ledger.rule, schemes_text)[0] if schemes_text else None
    recent = [past for past in alike if scenarios < SEARCH_DATA_FACTOR * past.training_scenarios]
    return WarmStart(
        kernels=alike[0].kernels,
        schemes=None if schemes is None or schemes.has_seen_validation else schemes,
        search=next((past.trials for past in recent if any(trial.vote for trial in past.trials)), ()),
    )
