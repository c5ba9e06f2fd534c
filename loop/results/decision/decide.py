"""`aleloop decide`: a study's decision for the user's own sessions, as plain data."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emulators.base import Emulator
from emulators.registry import EMULATORS
from loop.core.meaning import meaning_of_best
from loop.core.progress import QUIET, Progress
from loop.core.sessions import Sessions
from loop.core.settings import Host, Settings
from loop.core.threads import single_threaded_algebra
from loop.results.decision.grouping import grouping_by
from loop.results.decision.outlook import Outlook
from loop.results.decision.summary import Confirmation, Decision, Gain, Group, Policy
from loop.results.decision.weighing import weigh
from loop.storage.snapshot import read_whole
from scenarios.checked import fold, listed
from scenarios.conditions import ColumnMeanings
from scenarios.errors import InputError, located, require_known
from scenarios.region import Box
from scenarios.sessions import SessionTable
from scenarios.tables import TableSource
from scenarios.trace_names import short_name
from scenarios.wording import describe

if TYPE_CHECKING:
    from loop.results.decision.confirming import Proof


def decide(folder: str | Path, sessions: TableSource | None = None, **options: Any) -> dict[str, Any]:
    """The keys of `aleloop decide --json`, which docs/decide.md lists. `options` are those of `make_decision`."""
    return as_data(*make_decision(folder, sessions, **options))


def make_decision(
    folder: str | Path,
    sessions: TableSource | None = None,
    *,
    incumbent: str | None = None,
    weight: str | None = None,
    by: str | None = None,
    schemes: str | Iterable[str] | None = None,
    columns: ColumnMeanings | None = None,
    confirm: str | Emulator | None = None,
    max_runs: int | None = None,
    width: float | None = None,
    progress: Progress = QUIET,
    **host: Any,
) -> tuple[Decision, Confirmation | None]:
    """The model's decision, and with `confirm` what an emulator measures. `host` is `jobs`, `command` and so on."""
    proof = _proof(confirm, max_runs, width, host)
    study, findings = read_whole(folder)
    findings.required_model()
    among = _allowed_schemes(study.settings, schemes, proof)
    asked = _sessions(study.settings, sessions, weight=weight, by=by, columns=columns, progress=progress)
    with single_threaded_algebra():
        outlook = Outlook(study, findings, asked, incumbent, among)
        decision = weigh(outlook)
        if proof is None:
            return decision, None
        if asked.groups:  # they change which rows of a large table are sampled
            outlook = Outlook(study, findings, replace(asked, groups=None), decision.incumbent, among)

    from loop.results.decision import confirming

    measured = confirming.confirm(outlook, proof, progress)
    earlier = [kept for kept in decision.confirmations if kept.folder != measured.folder]
    return decision._replace(confirmations=[measured, *earlier]), measured


def as_data(decision: Decision, measured: Confirmation | None = None) -> dict[str, Any]:
    return {
        "subject": decision.subject,
        "sessions": decision.sessions,
        "unanswered_share": decision.unanswered_share,
        "outside": decision.outside,
        "best_means": meaning_of_best(decision.rule),
        "incumbent": decision.incumbent,
        "schemes": list(decision.among),
        "policies": [_policy_data(policy) for policy in decision.policies],
        "gain": _gain_data(measured.gain if measured else decision.gain) | {"runs": measured.runs if measured else 0},
        "model_gain": _gain_data(decision.gain),
        "confirmations": [kept._asdict() | {"gain": _gain_data(kept.gain)} for kept in decision.confirmations],
        "changes": decision.changes,
        "switches": [_group_data(group) for group in decision.switches],
        "loss_share": decision.loss_share,
        "sacrifices": [own._asdict() | _place_data(decision, own.where) for own in decision.sacrifices],
        "side_effects": [own._asdict() for own in decision.side_effects],
        "groups": [_group_data(group) for group in decision.groups],
        "short_rule": _rule_data(decision),
        "unknowns": [
            own._asdict() | {"gain_range": list(own.gain_range), "swing_shares": list(own.swing_shares)}
            for own in decision.unknowns
        ],
    }


def _proof(
    confirm: str | Emulator | None, max_runs: int | None, width: float | None, host: dict[str, Any]
) -> "Proof | None":
    require_known("option", host, Host.model_fields)
    given = {"max_runs": max_runs, "width": width, **host}
    if confirm is None:
        if needless := next((name for name, value in given.items() if value is not None), None):
            raise InputError(f"--{needless.replace('_', '-')} goes with --confirm EMULATOR")
        return None
    if isinstance(confirm, str):
        with located("--confirm"):
            require_known("emulator", [fold(confirm)], EMULATORS)

    from loop.results.decision.confirming import Proof  # the launcher is slow to load

    limits: dict[str, Any] = {"max_runs": max_runs, "width_percent": width}
    return Proof(fold(confirm), host=host, **{name: value for name, value in limits.items() if value is not None})


def _allowed_schemes(settings: Settings, schemes: str | Iterable[str] | None, proof: "Proof | None") -> Sequence[str]:
    """A confirmation is of the choice among the schemes that its emulator has."""
    allowed = settings.label.schemes if schemes is None else listed(schemes)
    if proof is None:
        return allowed
    name, traits = proof.registered_name, EMULATORS[proof.registered_name]
    if traits.schemes is not None:
        if len(set(traits.schemes) & set(settings.label.schemes)) < 2:
            runnable, compared = " and ".join(traits.schemes), ", ".join(settings.label.schemes)
            raise InputError(f"--confirm: {name} runs only {runnable}, but the study compares {compared}")
        if schemes is None:
            allowed = [scheme for scheme in allowed if scheme in traits.schemes]
    if settings.workload not in traits.workloads:
        raise InputError(f"--confirm: {name} cannot run the study's workload, {settings.workload}")
    return allowed


def _sessions(
    settings: Settings,
    source: TableSource | None,
    *,
    weight: str | None,
    by: str | None,
    columns: ColumnMeanings | None,
    progress: Progress,
) -> Sessions:
    population = settings.population
    if source is None and not (weight or by or columns):
        if population and (note := population.change_note()):
            progress.say(note)
        return settings.sessions
    if source is None:
        # The study keeps only the conditions and the weights, so other columns must come from the file.
        if population is None or not population.has_file or population.change_note():
            raise InputError("--weight, --by and --column name columns of a table; give SESSIONS.csv too")
        source, weight, columns = (
            population.table,
            weight or population.weight,
            population.columns | dict(columns or {}),
        )

    space, knows_networks = settings.space, settings.traits.knows_networks
    table = SessionTable.read(source, space, knows_networks=knows_networks, columns=columns, weight=weight)
    table.refuse_total_row()
    cells = table.conditions.table
    with located("--by"):
        group_header = cells.header(by) if by else None
    for note in table.notes(space, also=[group_header] if group_header else []):
        progress.say(note)
    if table.likely_weight:
        progress.say(f"Every row counts alike. To change that, add --weight {table.likely_weight!r}.")
    groups = grouping_by(cells, group_header, table.weights) if group_header else None
    name = cells.path.name if cells.path else short_name(cells.source)
    return Sessions.of_rows(
        table.values, table.weights, settings.domain, source=name, groups=groups, traces=table.links.traces
    )


def _policy_data(policy: Policy) -> dict[str, Any]:
    figures = policy._asdict()
    metrics = {f"measured_{name}" if name in figures else name: own for name, own in figures.pop("metrics").items()}
    return {"name": policy.name, "score": policy.score} | metrics | figures


def _gain_data(gain: Gain) -> dict[str, Any]:
    return {"estimate": gain.estimate, "interval": gain.interval and list(gain.interval)}


def _group_data(group: Group) -> dict[str, Any]:
    return group._asdict() | {"gain": _gain_data(group.gain) if group.schemes else None}


def _rule_data(decision: Decision) -> dict[str, Any] | None:
    rule = decision.short_rule
    if rule is None:
        return None
    branches = [branch._asdict() | _place_data(decision, branch.box) for branch in rule.branches]
    return rule._asdict() | {"branches": branches}


def _place_data(decision: Decision, box: Box | None) -> dict[str, Any]:
    """In words, and as the ends of each range or as the choices."""
    if box is None:
        return {"where": None, "box": None}
    values = {}
    for name, (low, high) in box.items():
        choices = getattr(decision.space.varying[name], "choices", None)
        values[name] = list(choices[int(low) : int(high) + 1]) if choices else [low, high]
    return {"where": describe(decision.space, box), "box": values}
