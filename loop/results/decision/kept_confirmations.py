"""Where a study keeps its confirmations. Each emulator and table has a store of its own, so no model learns from it."""

import contextlib
from pathlib import Path

from loop.results.decision.outlook import Outlook
from loop.results.decision.summary import Confirmation, Gain
from loop.storage import database
from loop.storage.store import Store
from scenarios.errors import InputError

FOLDER = "confirmations"


def keep(store: Store, outlook: Outlook, confirmation: Confirmation) -> None:
    store.set_facts(confirmations=store.fact("confirmations", {}) | {outlook.digest: confirmation._asdict()})


def confirmations_of(outlook: Outlook) -> list[Confirmation]:
    """Those that measured this very decision. A store that cannot be read holds none."""
    found = []
    for folder in sorted(Path(outlook.study.folder, FOLDER).glob("*")):
        with contextlib.suppress(InputError), database.reading(folder) as store:
            if kept := store.fact("confirmations", {}).get(outlook.digest):
                estimate, interval = kept["gain"]
                found.append(Confirmation(**kept | {"gain": Gain(estimate, interval and tuple(interval))}))
    return found
