"""An emulator against real runs: median errors for each scheme, and how often the label agrees.

REAL.csv has the columns of `aleloop emulate`, and a `scenario` column that groups the runs.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import loop
from loop.cli.terminal import Terminal
from loop.core.measurements import Measurements
from loop.core.score import LabelRule
from loop.results.report.figures import GREY, by_scheme, log_axis, panels, save_figure, table
from scenarios.conditions import CONDITIONS
from scenarios.wording import scheme_name

METRICS = {"throughput_mbps": "throughput (Mbit/s)", "delay_p95_ms": "95th-percentile delay (ms)"}
PANTHEON_OVERHEAD_S = 4.6


def labels(runs, suffix):
    """By the default rule, among the schemes that were recorded."""
    rivals = sorted(set(runs.scheme) - {"scream", "scream-pantheon"})
    rule, keys = LabelRule(rivals=rivals), ["seed", "scenario", "repeat"]
    wide = {
        metric: runs.pivot_table(metric + suffix, keys, "scheme")[list(rule.schemes)].to_numpy() for metric in METRICS
    }
    return rule.winners(Measurements.of(wide, runs.groupby(keys).flows.first().to_numpy())) == 0


def summary(runs):
    errors = pd.DataFrame({metric: (runs[metric] / runs[f"{metric}_real"] - 1).abs() for metric in METRICS})
    return errors, f"the label agrees in {np.mean(labels(runs, '') == labels(runs, '_real')):.1%}"


def plot(runs, emulator, path):
    figures = []
    for metric, title in METRICS.items():
        real = runs[f"{metric}_real"]
        axes = {
            "x": log_axis("real", f"real {title}", padding=6),
            "y": log_axis("own", f"{emulator} {title}", padding=6),
        }
        dots = {
            "data": table(real=real, own=runs[metric], scheme=runs.scheme.map(scheme_name).tolist()),
            "mark": {"type": "point", "size": 18},
        }
        line = {
            "data": table(real=[real.min(), real.max()], own=[real.min(), real.max()]),
            "mark": {"type": "line", "color": GREY, "size": 1},
        }
        dots["encoding"] = {"color": by_scheme(sorted(set(runs.scheme)))}
        figures.append({"width": 340, "height": 340, "encoding": axes, "layer": [line, dots]})
    save_figure(panels(figures) | {"resolve": {}}, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", metavar="REAL.csv")
    parser.add_argument("--emulator", default="sim")
    parser.add_argument("--seeds", type=int, default=10, help="on sim; a real emulator runs once")
    parser.add_argument("--only", default="status == 'ok'", help="a pandas query on the real runs")
    parser.add_argument("--by", default="scheme", help="the column to group the errors by")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()

    real = pd.read_csv(arguments.real).query("status == 'ok'").query(arguments.only).reset_index(drop=True)
    real = real.assign(repeat=real.get("repeat", 1)).rename(columns={metric: f"{metric}_real" for metric in METRICS})
    if arguments.emulator != "sim":  # every default scheme runs, so that the speed is that of a study
        every = real.drop_duplicates("scenario").filter(["scenario", "repeat", *CONDITIONS])
        every = every.merge(pd.DataFrame({"scheme": LabelRule().schemes}), how="cross")
        real = every.merge(real.drop(columns=list(CONDITIONS), errors="ignore"), how="left")
    asked, began = real[[name for name in [*CONDITIONS, "scheme"] if name in real]], time.monotonic()
    runs = pd.concat(
        real.drop(columns="status")
        .join(loop.emulate(asked, emulator=arguments.emulator, seed=seed, progress=Terminal())[["status", *METRICS]])
        .assign(seed=seed)
        for seed in range(arguments.seeds if arguments.emulator == "sim" else 1)
    )
    seconds = time.monotonic() - began
    print(f"{len(runs)} runs in {seconds:.0f} s; failed: {runs.scheme[runs.status != 'ok'].tolist()}")
    if arguments.emulator != "sim":
        print(f"{(real.duration_s + PANTHEON_OVERHEAD_S).sum() / seconds:.1f}x as many an hour as Pantheon alone")
    runs = runs.query("status == 'ok' and delay_p95_ms_real.notna()").reset_index(drop=True)
    errors, agreement = summary(runs)
    print(errors.groupby(runs[arguments.by]).median().to_string(float_format="{:.1%}".format), agreement, sep="\n")
    if arguments.by != "scheme":
        for group, own in runs.groupby(arguments.by):
            print(f"{group}: {summary(own)[1]}")
    if arguments.plot:
        plot(runs.query("seed == 0"), arguments.emulator, arguments.plot)
