"""This project's names for the schemes in a Pantheon folder, which depend on Pantheon's version."""

import re

from emulators.pantheon.checkout import OWN_SCREAM, PANTHEON_COPA, PANTHEON_SCREAM
from scenarios.checked import fold
from scenarios.errors import InputError

# Pantheon gave Copa a default delta of 0.5 in its commit 0bd3c3e, and of 0.1 in 99ce503.
COPA_OF_DELTA = {0.1: PANTHEON_COPA, 0.5: "copa-pantheon-2018"}
EARLIEST_COPA = "copa-pantheon-2017"
DELTA_HALF_SINCE_S = 1_518_566_119
DELTA_TENTH_SINCE_S = 1_584_074_348
DELTA_TENTH_COMMITS = "23e738c 99ce503"
DELTA_HALF_COMMITS = """
    2c6e4a6 48a6280 7c82519 2f9fb62 007d321 7b443a3 397dcf5 a18541e 2b2e50c 53ffbb4 c7d6d35 c5f88f4 6df9f7e 6157f6f
    5d1066c bc3ebdf 4083ba4 b030e6a 2f37dde 40943d9 32502d0 d7b3bab 8f31687 1b797c7 7719b90 7772df3 640164b f7befc2
    9250dbe 715dc5f 6a3e1dd 9141c5f 227fdf9 0088822 2d1d440 9b39935 2256a2b 63e3337 856b5aa 6c8bb50 88b3061 32adaed
    bc334ff 4a2f10c 0d004c2 94272c5 fe1c1c0 80c47fb 8a69cdc 8073641 dc1d57e 686e564 811ddda fde5f84 dc367e9 9d383a8
    eb552b4 666b82b 10a9113 74e2b75 47de8e1 8a38cf6 2c70e45 6006e41 a98a6ab 345db16 a123bed 85768e8 0b90d67 03f91de
    bba8be1 936af52 ef14886 ff4d793 77034a3 7fe8e92 a765de5 5a5984e 1825d5d 368c32c 7f483b6 bcc6cdd 3e5640a 6f941de
    7c8cb12 95f5534 cd0deb3 26e0d44 c7f17e5 f207366 331f7a9 743bbe5 1d4106c 377141b b9e5479 f4020e4 d8644fd c196e95
    ffff867 0bd3c3e
"""


def scheme_name(name_in_pantheon: str, git_summary: str, run_at_s: float | None, copa_delta: float | None) -> str:
    """`run_at_s` is the Unix time of the run, and `copa_delta` what the user says of a fork."""
    if name_in_pantheon == OWN_SCREAM:
        return PANTHEON_SCREAM
    if name_in_pantheon != "copa":
        return str(fold(name_in_pantheon))
    found = re.search(r"@ ([0-9a-f]{7})", git_summary.partition("\n")[0])
    commit = found[1] if found else None
    shown = _copa_shown(commit, run_at_s)
    if copa_delta is not None:
        if shown not in (None, COPA_OF_DELTA[copa_delta]):
            raise InputError(f"--set copa_delta={copa_delta} contradicts the folder, whose Copa is {shown}")
        return COPA_OF_DELTA[copa_delta]
    if shown is None and commit is not None:
        raise InputError(
            f"the commit {commit} is not Pantheon's own, so Copa's delta is unknown; "
            "look at the end of its wrappers/copa.py, and give --set copa_delta=0.1 or 0.5"
        )
    return shown or COPA_OF_DELTA[0.1]


def _copa_shown(commit: str | None, run_at_s: float | None) -> str | None:
    if commit in DELTA_TENTH_COMMITS.split():
        return COPA_OF_DELTA[0.1]
    if commit in DELTA_HALF_COMMITS.split():
        return COPA_OF_DELTA[0.5]
    if run_at_s is None or run_at_s >= DELTA_TENTH_SINCE_S:
        return None
    return COPA_OF_DELTA[0.5] if run_at_s >= DELTA_HALF_SINCE_S else EARLIEST_COPA
