"""Simulated calls against real ones between browsers, and what a simulated call costs.

record CALLS.csv     make real calls with both schemes on fresh networks, drawn like those of webrtc-calls.csv
compare CALLS.csv    sim against such calls, or against any table that `emulate` or `export --runs` wrote
steps FIGURE.svg     case 5.1 of RFC 8867, real beside simulated
speed                the CPU time of one pass of a call
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import qmc

import loop
from emulators.launch import Launcher, Request
from emulators.registry import make_emulator
from emulators.sim.emulator import Sim
from loop.cli.terminal import Terminal
from loop.results.report.figures import BLUE, GREY, ORANGE, log_axis, quantity, save_figure, table
from scenarios.wording import scheme_name

SCHEMES = ["gcc", "scream2"]
METRICS = ["video_mbps", "video_delay_p95_ms"]
CONDITIONS = ["rate_mbps", "delay_ms", "loss_rate", "queue_packets", "competing_flows", "duration_s"]
CLEAR_LEAD = np.log(1.1)
STEPS = ((0, 40, 1.0), (40, 60, 2.5), (60, 80, 0.6), (80, 100, 1.0))  # from and until which second, and Mbit/s
PACKET_KBIT = 12


def fresh_networks(count, seed):
    units = qmc.Sobol(6, seed=seed).random_base2(int(count - 1).bit_length())[:count].T

    def on_log_scale(unit, low, high):
        return low * (high / low) ** unit

    return pd.DataFrame(
        {
            "rate_mbps": on_log_scale(units[0], 0.4, 12).round(2),
            "delay_ms": on_log_scale(units[1], 5, 100).round().astype(int),
            "loss_rate": np.where(units[2] < 1 / 3, 0, on_log_scale(units[3], 0.0001, 0.05).round(5)),
            "queue_packets": on_log_scale(units[4], 10, 500).round().astype(int),
            "competing_flows": (units[5] < 1 / 5).astype(int),
        }
    )


def record(arguments):
    began = time.monotonic()
    networks = fresh_networks(arguments.networks, arguments.seed)
    calls = loop.emulate(networks, arguments.file, SCHEMES, emulator="webrtc", progress=Terminal())
    print(f"{(calls.status == 'ok').sum() * 3600 / (time.monotonic() - began):.0f} good calls an hour")


def compare(arguments):
    real = pd.read_csv(arguments.file).dropna(subset=["rate_mbps", *METRICS])
    real = real[real.scheme.isin(SCHEMES)].reset_index(drop=True)
    networks = real.filter(CONDITIONS)
    simulated = loop.emulate(networks.assign(scheme=real.scheme), workload="video")
    errors = (simulated[METRICS] / real[METRICS] - 1).abs()
    print(f"{len(real)} calls. The median relative error of sim:")
    print(errors.groupby(real.scheme).median().to_string(float_format="{:.1%}".format))

    keys = [*(networks[name] for name in networks), real.groupby([*networks, "scheme"]).cumcount()]
    real_lead, simulated_lead = (lead_of_scream2(calls, keys) for calls in (real, simulated))
    is_wrong = np.sign(real_lead) != np.sign(simulated_lead)
    is_clear = real_lead.abs() > CLEAR_LEAD
    print(
        f"Where the real lead is over 10%, the same scheme wins in {(is_clear & ~is_wrong).sum()} of {is_clear.sum()}."
    )
    regrets = {
        "by sim": (real_lead.abs() * is_wrong).mean(),
        "always GCC": real_lead.clip(lower=0).mean(),
        "always SCReAM v2": (-real_lead).clip(lower=0).mean(),
    }
    print("Mean regret:", ", ".join(f"{name} {regret:.3f}" for name, regret in regrets.items()))


def lead_of_scream2(calls, keys):
    """For each network on which both schemes have a result."""
    scores = np.log(calls.video_mbps.clip(lower=1e-9) / calls.video_delay_p95_ms)
    by_scheme = scores.groupby([*keys, calls.scheme]).first().unstack().dropna()
    return by_scheme.scream2 - by_scheme.gcc


def steps(arguments):
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "steps.trace")
        stretches = [np.arange(1000 * start, 1000 * end, PACKET_KBIT / mbps) for start, end, mbps in STEPS]
        np.savetxt(trace, np.concatenate(stretches).round()[1:], fmt="%d")
        network = {"trace": str(trace), "ack_rate_mbps": 12, "delay_ms": 50, "queue_packets": 25, "duration_s": 100}
        requests = [Request(network | {"workload": "video"}, scheme, 0) for scheme in SCHEMES]
        rows = []
        for name, emulator in (("Chromium", make_emulator("webrtc")), ("sim", Sim(max_passes=1))):
            for index, outcome in (finished for batch in Launcher(emulator).run(requests) for finished in batch):
                print(name, SCHEMES[index], outcome.status, outcome.other_metrics)
                timeline = outcome.timeline
                series = {"target": timeline.series["target_mbps"], "age": timeline.series["video_delay_ms"]}
                own = table(time=timeline.times_s, **series)["values"]
                rows += [row | {"source": name, "scheme": SCHEMES[index]} for row in own]
    columns = [steps_column([row for row in rows if row["scheme"] == scheme], scheme) for scheme in SCHEMES]
    save_figure({"hconcat": columns}, arguments.file)


def steps_column(rows, scheme):
    size, time_axis = {"width": 400, "height": 170}, quantity("time", "time (s)", scale={"domain": [0, 100]})
    colors = {"domain": ["Chromium", "sim", "capacity"], "range": [BLUE, ORANGE, GREY]}
    color = {"field": "source", "type": "nominal", "scale": colors}
    capacity = [
        {"time": time_s, "target": mbps, "source": "capacity"}
        for start, end, mbps in STEPS
        for time_s in (start, end - 0.01)
    ]
    heights = (
        (rows + capacity, quantity("target", "encoder's target (Mbit/s)", scale={"domain": [0, 3]})),
        (rows, log_axis("age", "age of the picture (ms)", domain=[50, 5000])),
    )
    mark = {"type": "line", "size": 1.3, "clip": True}
    return {
        "title": scheme_name(scheme),
        "vconcat": [
            size | {"data": {"values": own}, "mark": mark, "encoding": {"x": time_axis, "y": y, "color": color}}
            for own, y in heights
        ],
    }


def speed(_arguments):
    sim = Sim(max_passes=1)
    call = {"workload": "video", "rate_mbps": 2, "delay_ms": 25, "loss_rate": 0.001, "queue_packets": 100}
    for scheme in [*SCHEMES, "bbr", "scream"]:
        times_s = []
        for seed in range(101):
            began = time.process_time()
            sim.run(call, scheme, seed)
            times_s.append(time.process_time() - began)
        print(f"{scheme}: {1000 * np.median(times_s):.2f} ms")


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (record, compare, steps, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--networks", type=int, default=32)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    tasks[given.task](given)
