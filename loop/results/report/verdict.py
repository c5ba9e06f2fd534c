"""The answer in a few plain sentences."""

from loop.core.meaning import throughput_cost_words
from loop.engine.status import Status
from loop.results.explanation.explain import Explanation
from loop.results.explanation.text import share_words
from loop.results.status_text import choice_words, failure_words
from loop.storage.snapshot import Snapshot
from scenarios.wording import describe, duration, scheme_name, term

SHOWN_RULES = 2
NEXT_STEPS = {
    None: "Let it go on; if it was interrupted, the same command resumes it.",
    "target": "Ask about your networks with `aleloop recommend`, or build it in with `aleloop export --selector`.",
    "budget": "For a surer answer, run the same command with a higher budget; it goes on from here.",
    "plateau": "Use the model as it is; or lengthen the runs, or set a tie margin, to make the labels less noisy.",
    "ceiling": "Use the model as it is; or lengthen the runs, or set a tie margin, to make the labels less noisy.",
    "one_class": "Change the study file as advised. A new label rule reuses the runs already made.",
    "failures": "Mend the cause, which `aleloop doctor` may show, and run the same command again.",
    "exhausted": "`aleloop export` lists every scenario with its label.",
}


def verdict(study: Snapshot, status: Status, explanation: Explanation | None) -> dict[str, str]:
    """Sentences under short headings."""
    name = scheme_name(study.settings.label.candidate)
    sentences = {"Where": status["nothing_found"] or "There is no model yet."}
    if explanation:
        places = "; and with ".join(
            describe(study.settings.space, rule.box) for rule in explanation.rules.rules[:SHOWN_RULES]
        )
        main = " and ".join(
            [term(found.features[0])[0] for found in explanation.importance if len(found.features) == 1][:2]
        )
        chiefly = f", chiefly with {places}" if places else ""
        sentences["Where"] = (
            f"{name} is the best choice in {share_words(explanation.yes_share)} of the studied networks{chiefly}. "
            f"What matters most: {main}."
        )
    sentences["What best means"] = f"{status['best_means']} {throughput_cost_words(status['throughput_share'])}".strip()
    if status["interval"] and status["balanced_accuracy"] is not None:
        low, high = status["interval"]
        sentences["How sure"] = (
            f"On {status['validation_scenarios']:,} networks that it never learned from, the model is right "
            f"about {name} {status['balanced_accuracy']:.1%} of the time, with wins and losses counted equally; "
            f"the true figure lies between {low:.1%} and {high:.1%}, with 95% confidence. {choice_words(status)}"
        ).strip()
    if failures := failure_words(status):
        sentences["Failures"] = failures
    sentences["Cost"] = (
        f"{status['training_runs']:,} runs on {status['emulator']} to learn from, "
        f"and {status['validation_runs']:,} to check, in {duration(status['seconds'])}."
    )
    sentences["Why it stopped"] = status["message"] or "It has not."
    on_sim = (
        " These are simulated runs; `--emulator mahimahi` checks them with real packets."
        if study.settings.traits.is_simulated
        else ""
    )
    sentences["Next"] = NEXT_STEPS[status["stop_reason"]] + (on_sim if explanation else "")
    return sentences
