"""The strategies by name."""

from loop.learning.strategies import focused, paper
from loop.learning.strategies.base import Strategy

STRATEGIES = {
    "focused": Strategy(
        focused.propose,
        focused.fit,
        learns_margins=True,
        skips_runs=True,
        weights_validation=True,
        starts_from_simulator=True,
    ),
    "ale": Strategy(paper.in_ale_regions),
    "cross-ale": Strategy(paper.in_ale_regions, paper.fit_across_runs),
    "ale-pool": Strategy(paper.pool_in_ale_regions),
    "cross-ale-pool": Strategy(paper.pool_in_ale_regions, paper.fit_across_runs),
    "confidence": Strategy(paper.least_confident, reads_curves=False),
    "qbc": Strategy(paper.most_disputed, reads_curves=False),
    "uniform": Strategy(paper.uniform, reads_curves=False),
}
