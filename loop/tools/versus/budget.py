"""How the runs are shared among the stages. All counts are pairs of runs."""

from typing import NamedTuple

USUAL_RUNS = 2000
USUAL_REAL_RUNS = 200  # if the search itself cannot be simulated
SURVEY_SHARE = 0.22
CONFIRMATION_SHARE = 0.2
MOST_FINDINGS = 4
PAIRS_PER_FINDING = 60  # a smaller budget follows fewer leads, so that it can confirm them
LEAST_PAIRS = 4  # of a stage, and of an interval
REAL_PAIRS = 6  # for each finding


class Budget(NamedTuple):
    findings: int  # at most
    survey: int
    search: int
    confirmation: int

    @staticmethod
    def of(max_runs: int, *, confirms_elsewhere: bool) -> "Budget":
        findings = min(max(max_runs // 2 // PAIRS_PER_FINDING, 1), MOST_FINDINGS)
        pairs = max_runs // 2 - findings * _pairs_after_confirmation(confirms_elsewhere)
        survey = max(round(SURVEY_SHARE * pairs), LEAST_PAIRS)
        for_a_region_too = min(2 * LEAST_PAIRS, pairs // 3)
        confirmation = max(round(CONFIRMATION_SHARE * pairs), for_a_region_too, LEAST_PAIRS)
        return Budget(findings, survey, pairs - survey - confirmation, confirmation)


def least_runs(*, confirms_elsewhere: bool) -> int:
    """A survey, one confirmation and its plot, with next to no search."""
    return 2 * (2 * LEAST_PAIRS + 1 + _pairs_after_confirmation(confirms_elsewhere))


def _pairs_after_confirmation(confirms_elsewhere: bool) -> int:
    """For each finding: one for its plot, and those on the other emulator."""
    return 1 + (REAL_PAIRS if confirms_elsewhere else 0)
