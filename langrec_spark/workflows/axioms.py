"""langrec axioms: a verdict for each formula and axiom, with the smallest counterexample to each failure."""

import functools

from langrec_spark.evaluation import axioms
from langrec_spark.params.evaluation import AxiomsSettings
from langrec_spark.params.searches import PARAMETER_OF


def main(settings: AxiomsSettings) -> None:
    values, size = settings.as_dict(), (sorted(set(settings.scale)), settings.extra_ratings)
    specificities = {
        "User Specificity": axioms.user_specificity(*size),
        "Item Specificity": axioms.item_specificity(*size),
    }
    families = [
        (settings.similarity, "", axioms.similarities, specificities, ("f(u,v)", "f(u,w)")),
        (
            settings.smoothing,
            "rm_",
            axioms.rm2_scores,
            {"IDF effect": axioms.idf_effect(*size)},
            ("score(j)", "score(k)"),
        ),
    ]
    table, examples = [f"{'formula':<32}{'axiom':<19}{'verdict':<9}cases tried"], []
    for names, prefix, scores, tests, (better, worse) in families:
        for name in names:
            key = PARAMETER_OF.get(name.removeprefix("ql-"))
            parameter = values[prefix + key] if key else 0.0
            formula = ("RM2 " if prefix else "") + name + (f" ({prefix}{key} {parameter:g})" if key else "")
            for axiom, cases in tests.items():
                found = axioms.verdict(cases, functools.partial(scores, name, parameter))
                table.append(f"{formula:<31} {axiom:<19}{found.outcome:<9}{found.cases:>11,}")
                if found.example and found.scores:
                    examples += ["", f"{formula}, {axiom}: {found.outcome}", *_ratings(found.example)]
                    examples.append(
                        f"  {better} = {found.scores[0]:.6g} should be above {worse} = {found.scores[1]:.6g}"
                    )
    print("\n".join([*table, *(["", "Smallest counterexamples, as user: item=rating"] if examples else []), *examples]))


def _ratings(case: axioms.Collection) -> list[str]:
    return [f"  {user}: " + " ".join(f"{i}={r:g}" for i, r in sorted(rated.items())) for user, rated in case.items()]
