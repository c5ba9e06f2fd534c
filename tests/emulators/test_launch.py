import threading
import time
from types import SimpleNamespace

import pytest

from emulators import admission
from emulators.attempts import ATTEMPTS
from emulators.base import Cost, Outcome
from emulators.launch import Launcher, Request
from emulators.pool import Pool


class Bench:
    name, version, is_real_time = "bench", "1", True

    def __init__(self, failures=0):
        self.failures, self.busy, self.most_busy, self.calls, self.lock = failures, 0, 0, 0, threading.Lock()

    def cost(self, scenario, scheme):
        return Cost(scenario["cores"], scenario.get("seconds", 0))

    def run(self, scenario, scheme, seed):
        with self.lock:
            self.calls += 1
            self.busy += scenario["cores"]
            self.most_busy = max(self.most_busy, self.busy)
        time.sleep(0.05)
        with self.lock:
            self.busy -= scenario["cores"]
        return Outcome("stalled", detail="why") if self.calls <= self.failures else Outcome("ok", 1, 1, 0)


def launch(emulator, scenarios, **options):
    return [
        outcome
        for batch in Launcher(emulator).run([Request(s, "a", 7) for s in scenarios], **options)
        for _, outcome in batch
    ]


def test_runs_share_the_cpu_without_overloading_it(monkeypatch):
    monkeypatch.setattr(admission, "THIS_HOST", admission.Admission(2))
    bench = Bench()
    assert len(launch(bench, [{"cores": cores} for cores in [0.25, 0.5, 1.5] * 6])) == 18
    assert 1.5 < bench.most_busy <= 2


def test_a_run_too_large_for_the_host_runs_alone():
    bench = Bench()
    launch(bench, [{"cores": 1000}] * 3)
    assert bench.most_busy == 1000


def test_a_failure_is_retried_and_then_stored_with_a_command_that_repeats_it():
    assert launch(Bench(failures=ATTEMPTS - 1), [{"cores": 0.1}])[0].status == "ok"
    (outcome,) = launch(Bench(failures=ATTEMPTS), [{"cores": 0.1}])
    assert outcome.status == "stalled"
    assert "aleloop emulate --emulator=bench --schemes=a --set=cores=0.1 --seed=7" in outcome.detail


def test_a_run_that_would_overspend_the_time_is_not_started():
    bench = Bench()
    launch(bench, [{"cores": 0.1, "seconds": 100}, {"cores": 0.1, "seconds": 1}], seconds_left=50)
    assert bench.calls == 1


def test_a_pool_takes_more_runs_while_a_slow_one_lasts():
    may_end = threading.Event()

    class Slow(Bench):
        def run(self, scenario, scheme, seed):
            assert scheme == "quick" or may_end.wait(60)
            return Outcome("ok", 1, 1, 0)

    with Launcher(Slow(), jobs=2).pool() as pool:
        pool.submit([(0, "slow", Request({"cores": 0}, "slow", 0))])
        for key in range(3):
            pool.submit([(0, key, Request({"cores": 0}, "quick", 0))])
            assert [ended for ended, _ in pool.ended()] == [key]
        may_end.set()
        assert [ended for ended, _ in pool.ended()] == ["slow"]


@pytest.mark.parametrize("status", ["skipped", "interrupted"])
def test_a_run_that_the_emulator_declines_is_finished_and_not_held_against_the_scheme(status):
    bench = Bench()
    bench.run = lambda *request: Outcome(status, detail="no such link here")
    (outcome,) = launch(bench, [{"cores": 0.1}])
    assert outcome.status == "rig failed"
    assert outcome.detail.startswith(f"the answer was '{status}' no such link here; to repeat:")


def test_runs_that_end_just_after_an_error_are_handed_over_before_it():
    callbacks, good = [], Outcome("ok", 1, 1, 0)
    workers = SimpleNamespace(is_local=True, capacity=lambda: 2, submit=lambda _, done: callbacks.append(done))
    pool = Pool(Bench(), workers)
    pool.submit((0, key, Request({"cores": 1}, "a", 7)) for key in ("lost", "finished"))
    callbacks[0](OSError("the worker is gone"))
    callbacks[1]([good])
    assert pool.ended() == [("finished", good)]
    with pytest.raises(OSError, match="gone"):
        pool.ended()
