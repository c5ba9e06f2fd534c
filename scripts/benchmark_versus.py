"""Does `versus` find as bad a network as uniform search on 5 times its runs, and as TPE on twice as many?

python scripts/benchmark_versus.py CACHE_FOLDER [--runs 300] [--seeds 3] [--only NAME,NAME]
python scripts/benchmark_versus.py CACHE_FOLDER --copies [--runs 300] [--seeds 20]

All the runs of `versus` count: its mean, its search, its confirmation and its plots. The others only search, and name
the network with the lowest difference that they saw. Each method's network is then judged on the same fresh seeds.
With --copies, it counts how often a scheme passes a gate of 0% against its own copy.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from paired_scores import BULK_SPACE, VIDEO_SPACE, cached, difference, simulator, tpe_best

import loop
from emulators.launch import seed_of
from emulators.sim.emulator import Sim
from scenarios.sampling import sample_independently

UNIFORM_FACTOR, TPE_FACTOR = 5, 2
JUDGING_SEEDS = 20
PLANTED = '''"""Reno, with one of five faults, or with none."""

from emulators.compiled import compiled
from emulators.congestion import tcp
from emulators.transport.flow import Ack, Controller, Flow, Loss
from scenarios.checked import Checked

SMALL_WINDOW, RTT_BAND, EVERY_LOSS, DEAF_WHEN_LARGE, COARSE_CLOCK = range(1, 6)


class Parameters(Checked):
    fault: int = 0


class Planted:
    parameters: Parameters
    tcp: tcp.Tcp


@compiled
def on_start(state: Planted, flow: Flow, now_ms: float) -> None:
    tcp.start(state.tcp, flow)


@compiled
def on_ack(state: Planted, flow: Flow, ack: Ack) -> None:
    fault = state.parameters.fault
    if not (tcp.recover(state.tcp, flow, ack) or tcp.slow_start(state.tcp, flow, ack)):
        flow.cwnd_bytes += tcp.MSS_BYTES * ack.acked_bytes / flow.cwnd_bytes
    if fault == SMALL_WINDOW:  # a window of 16 bits
        flow.cwnd_bytes = min(flow.cwnd_bytes, 65535.0)
    if fault == RTT_BAND and 60 < flow.min_rtt_ms < 80:  # a wrong row of a table
        flow.cwnd_bytes = min(flow.cwnd_bytes, 4.0 * tcp.MSS_BYTES)
    if fault == COARSE_CLOCK and flow.srtt_ms < 20:  # a short round trip is read as a long one
        flow.pacing_ms_per_byte = 200 / flow.cwnd_bytes


@compiled
def on_loss(state: Planted, flow: Flow, loss: Loss) -> None:
    fault, cwnd_bytes = state.parameters.fault, tcp.settled_cwnd_bytes(state.tcp, flow)
    if fault == DEAF_WHEN_LARGE and 20 * tcp.MSS_BYTES < cwnd_bytes and flow.srtt_ms < 1.5 * flow.min_rtt_ms:
        return  # it takes the loss for a random one
    if loss.starts_episode or fault == EVERY_LOSS:
        tcp.reduce(state.tcp, flow, cwnd_bytes / 2)


@compiled
def on_timeout(state: Planted, flow: Flow, now_ms: float) -> None:
    tcp.collapse(state.tcp, flow, tcp.settled_cwnd_bytes(state.tcp, flow) / 2)


CONTROLLER = Controller("sound", tcp.WIRE, Planted, on_start, on_ack, on_loss, on_timeout, parameters=Parameters())
'''
FAULTS = ("small-window", "rtt-band", "every-loss", "deaf-when-large", "coarse-clock")
REAL_PAIRS = (("cubic", "reno"), ("bbr", "cubic"), ("copa", "bbr"), ("vegas", "ledbat"), ("scream2", "gcc"))
COPIED = ("cubic", "bbr", "copa", "ledbat")


class OtherChance(Sim):
    """The scheme `copy` gets other seeds than its original, so that pairing takes none of the noise away."""

    def run(self, scenario, scheme, seed):
        return super().run(scenario, scheme, seed_of(seed, "copy") if scheme == "copy" else seed)


class Problem:
    def __init__(self, new, old, study):
        self.new, self.old, self.settings = new, old, loop.Settings.parse(study)
        self.sim, self.space = simulator(self.settings), self.settings.space

    def difference(self, scenario, seed):
        outcomes = [self.sim.run(scenario, scheme, seed) for scheme in (self.new, self.old)]
        return difference(self.settings.label, scenario, *outcomes)

    def by_versus(self, runs, seed):
        with tempfile.TemporaryDirectory() as out:
            worst = loop.versus(self.new, self.old, out, self.settings, max_runs=runs, seed=seed, jobs=1)["worst"]
        return worst[0]["scenario"] if worst else None

    def by_uniform(self, runs, seed):
        codes = sample_independently(self.settings.domain, UNIFORM_FACTOR * runs // 2, np.random.default_rng(seed))
        scenarios = self.space.scenarios(codes)
        return scenarios[np.argmin([self.difference(own, seed_of(seed, row)) for row, own in enumerate(scenarios)])]

    def by_tpe(self, runs, seed):
        def objective(values, run_seed):
            return self.difference(self.space.fixed | values, run_seed)

        return self.space.fixed | tpe_best(objective, self.space, TPE_FACTOR * runs // 2, seed)

    def judged(self, method, runs, seed):
        """If `versus` confirms nothing, it has found a difference of 0."""
        scenario = getattr(self, f"by_{method}")(runs, seed)
        differences = (
            [self.difference(scenario, seed_of("judge", n)) for n in range(JUDGING_SEEDS)] if scenario else [0]
        )
        return {"scenario": scenario, "difference": float(np.mean(differences))}


def problems(cache):
    (file := cache / "planted.py").write_text(PLANTED)
    for number, name in enumerate(FAULTS, 1):
        schemes = {name: {"base": "sound", "fault": number}}
        yield name, (name, "sound", {"space": BULK_SPACE, "schemes": schemes, "host": {"controllers": [str(file)]}})
    for new, old in REAL_PAIRS:
        yield f"{new}-{old}", (new, old, {"space": VIDEO_SPACE if new == "scream2" else BULK_SPACE})


def compare_searches(given):
    records = []
    for name, terms in problems(given.cache):
        if given.only and name not in given.only.split(","):
            continue
        problem = Problem(*terms)
        for seed in range(given.first_seed, given.first_seed + given.seeds):
            record = {"problem": name}
            for method in ("versus", "uniform", "tpe"):
                path = given.cache / method / f"{name}-{given.runs}-{seed}.json"
                record[method] = cached(path, problem.judged, method, given.runs, seed)["difference"]
            records.append(record)
    table = pd.DataFrame(records)
    means = table.groupby("problem", sort=False).mean()
    print(means.round(3).to_string())
    for other in ("uniform", "tpe"):
        lead = table[other] - table.versus
        count = int((means.versus <= means[other]).sum())
        print(
            f"As bad as {other} on {count} of {len(means)}; its network is {lead.mean():.3f} ± {lead.sem():.3f} lower."
        )


def gate_passed(kind, runs, seed):
    scheme = COPIED[seed % len(COPIED)]
    study = {"space": BULK_SPACE, "schemes": {"copy": {"base": scheme}}}
    emulator = (Sim if kind == "paired" else OtherChance)(study["schemes"])
    with tempfile.TemporaryDirectory() as out:
        result = loop.versus("copy", scheme, out, study, 0, emulator=emulator, max_runs=runs, seed=seed, jobs=1)
    return result["gate"]["passed"]


def count_passes(given):
    for kind in ("paired", "unpaired"):
        seeds = range(given.first_seed, given.first_seed + given.seeds)
        paths = {seed: given.cache / kind / f"{given.runs}-{seed}.json" for seed in seeds}
        passes = sum(cached(path, gate_passed, kind, given.runs, seed) for seed, path in paths.items())
        print(f"A copy on {kind} seeds passes in {passes} of {len(seeds)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only")
    parser.add_argument("--copies", action="store_true")
    given = parser.parse_args()
    given.cache.mkdir(parents=True, exist_ok=True)
    (count_passes if given.copies else compare_searches)(given)


if __name__ == "__main__":
    main()
