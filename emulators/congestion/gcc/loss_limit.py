"""The loss-based estimate: the bandwidth that best explains the loss, where that is under the delay-based estimate.

After a cut it holds the rate, each time for twice as long, and then pads the flow to test a higher one.
"""

from emulators.compiled import compiled, inlined
from emulators.congestion.gcc import loss_model
from emulators.congestion.gcc.loss_model import LossModel
from emulators.transport.flow import NEVER_MS

UNLIMITED, DECREASING, INCREASING = range(3)

FEWEST_OBSERVATIONS = 3
FIRST_HOLD_MS, LONGEST_HOLD_MS = 300.0, 60_000.0
STEP_FACTOR, STEP_MS = 1.3, 300.0  # while it limits the rate, it rises by at most this factor in this time
OVER_THROUGHPUT, OVER_THROUGHPUT_NEAR_HOLD = 1.5, 1.2
NEAR_HOLD_FACTOR = 1.3
PADDING_MS = 2000.0


class LossLimit:
    state: int
    kbps: float  # the result
    bandwidth_kbps: float  # and the model's parameters
    inherent_loss: float

    step_ceiling_kbps: float
    step_end_ms: float
    hold_kbps: float
    hold_end_ms: float
    next_hold_ms: float
    padded_kbps: float
    padding_end_ms: float


@compiled
def start(limit: LossLimit) -> None:
    limit.inherent_loss = 0.01
    limit.step_end_ms = -NEVER_MS
    _release(limit)


@inlined
def is_ready(model: LossModel) -> bool:
    return model.observations >= FEWEST_OBSERVATIONS


@compiled
def update(limit: LossLimit, model: LossModel, delay_based_kbps: float, throughput_kbps: float) -> None:
    """Call for each new observation. Times are those at which its packets were sent."""
    now_ms = model.closed_sent_ms
    if limit.bandwidth_kbps == 0:
        limit.bandwidth_kbps = limit.kbps = delay_based_kbps
    bandwidth_kbps, inherent_loss = _most_likely(limit, model, delay_based_kbps, throughput_kbps)
    if bandwidth_kbps > limit.bandwidth_kbps:
        bandwidth_kbps = _allowed_rise(limit, model, bandwidth_kbps, inherent_loss, throughput_kbps)

    # What is getting through is never too much.
    kbps = max(min(bandwidth_kbps, loss_model.tolerable_kbps(model), delay_based_kbps), throughput_kbps)
    limit.bandwidth_kbps = kbps
    limit.inherent_loss = 0.0 if kbps < bandwidth_kbps else inherent_loss

    if kbps >= delay_based_kbps:
        _release(limit)
    elif limit.state == DECREASING and now_ms < limit.hold_end_ms:
        limit.hold_kbps = max(limit.hold_kbps, throughput_kbps)
        limit.kbps = min(kbps, limit.hold_kbps)
        return
    elif _goes_up(limit, kbps, now_ms):
        limit.state = INCREASING
        if kbps > limit.padded_kbps:
            limit.padded_kbps = kbps
            limit.padding_end_ms = now_ms + PADDING_MS
    else:
        _hold(limit, kbps, now_ms)
    limit.kbps = kbps
    if limit.state != UNLIMITED and now_ms > limit.step_end_ms:
        limit.step_ceiling_kbps = STEP_FACTOR * kbps
        limit.step_end_ms = now_ms + STEP_MS


@compiled
def _most_likely(
    limit: LossLimit, model: LossModel, delay_based_kbps: float, throughput_kbps: float
) -> tuple[float, float]:
    """The best of a few bandwidths, each with the inherent loss that suits it."""
    current_kbps = limit.bandwidth_kbps
    ceiling_kbps = NEVER_MS if limit.state == UNLIMITED else max(current_kbps, limit.step_ceiling_kbps)
    best_merit, best_kbps, best_loss = -NEVER_MS, current_kbps, limit.inherent_loss
    higher_delay_based_kbps = delay_based_kbps if delay_based_kbps > current_kbps else 0.0
    for candidate_kbps in (
        higher_delay_based_kbps,
        1.02 * current_kbps,
        current_kbps,
        0.95 * current_kbps,
        throughput_kbps,
    ):
        if candidate_kbps > 0:
            kbps = min(candidate_kbps, ceiling_kbps)
            inherent_loss = loss_model.fit_inherent_loss(model, kbps, limit.inherent_loss)
            merit = loss_model.merit(model, kbps, inherent_loss)
            if merit > best_merit:
                best_merit, best_kbps, best_loss = merit, kbps, inherent_loss
    return best_kbps, best_loss


@inlined
def _allowed_rise(
    limit: LossLimit, model: LossModel, wanted_kbps: float, inherent_loss: float, throughput_kbps: float
) -> float:
    """None while some of the loss is unexplained; and after a cut, only a little past what is getting through."""
    if model.mean_loss > inherent_loss:
        return limit.bandwidth_kbps
    if limit.state == UNLIMITED or throughput_kbps == 0:
        return wanted_kbps
    is_near_hold = throughput_kbps < NEAR_HOLD_FACTOR * limit.hold_kbps
    ceiling_kbps = throughput_kbps * (OVER_THROUGHPUT_NEAR_HOLD if is_near_hold else OVER_THROUGHPUT)
    least_kbps = limit.bandwidth_kbps + (0.001 if limit.state == DECREASING else 0.0)  # enough to start the padding
    return max(min(wanted_kbps, ceiling_kbps), least_kbps)


@inlined
def _goes_up(limit: LossLimit, kbps: float, now_ms: float) -> bool:
    """Padding that has brought no rise in its time is given up."""
    if limit.state == INCREASING:
        return kbps >= limit.kbps and (now_ms <= limit.padding_end_ms or kbps > limit.padded_kbps)
    return limit.state == DECREASING and kbps > limit.kbps


@inlined
def _hold(limit: LossLimit, kbps: float, now_ms: float) -> None:
    if limit.state != DECREASING:
        limit.hold_kbps = kbps
        limit.hold_end_ms = now_ms + limit.next_hold_ms
        limit.next_hold_ms = min(2 * limit.next_hold_ms, LONGEST_HOLD_MS)
    limit.state = DECREASING
    limit.padded_kbps = 0.0


@inlined
def _release(limit: LossLimit) -> None:
    limit.state = UNLIMITED
    limit.next_hold_ms = FIRST_HOLD_MS
    limit.padded_kbps = 0.0
