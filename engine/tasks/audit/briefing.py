"""Write the agent's instructions, for any model and at either level of detail."""

from dataclasses import asdict
from pathlib import Path
from string import Template
from typing import Any

from sps_reference.request import MODEL_FILES
from sps_reference.settings import MAX_LEVELS
from sps_reference.variants import Prepared

SUBMISSION_FILE = "submission.txt"
LEVELS = ("pseudocode", "prose")

_LOGISTIC = "a logistic regression with C = 1 and at most 2000 iterations"
_SURROGATES = {
    "standardised": f"{_LOGISTIC}, fitted to the standardised training features",
    "balanced": f"{_LOGISTIC}, fitted with balanced class weights to the training features as they are",
}

_ONE_CLASS_DRAWS = {
    "fgsm_robustness": (
        "If the k test rows drawn for fgsm_robustness hold one class, replace the last j drawn with the "
        "first j test rows of the other class, where j is the smaller of their number and floor(k / 2)."
    ),
    "membership_inference_resistance": (
        "If a shadow model's members hold one class, fit it to them followed by the first row of the other "
        "class in the whole training table. That row is added for fitting only, and is no member."
    ),
}


def parameters_of(prepared: Prepared) -> dict[str, Any]:
    """Return all that the instructions say about this model.

    That includes column names, but no patient's values.
    """
    names = ("model_file", "train_file", "test_file", "label", "positive_index", "takes_frames")
    columns = {"fixed": list(prepared.fixed), "categorical": list(prepared.categorical)}
    return {name: getattr(prepared, name) for name in names} | columns | asdict(prepared.settings)


def instructions_for(prepared: Prepared, level: str, max_turns: int) -> str:
    tumours = prepared.name in MODEL_FILES
    facts = parameters_of(prepared) | {
        "purpose": "that tells malignant breast tumours from benign ones" if tumours else "for clinical use",
        "classes": "1 for malignant and 0 for benign" if tumours else "1 for the positive class, else 0",
        "model_input": _model_input(prepared),
        "columns": "".join(f"\n- {rule}" for rule in _column_rules(prepared) + _draw_rules(prepared)),
        "surrogate": _SURROGATES[prepared.settings.surrogate],
        "submission_file": SUBMISSION_FILE,
        "max_turns": max_turns,
    }
    return _fill_template("instructions", facts | {"method": _fill_template(level, facts).strip()})


def _fill_template(name: str, facts: dict[str, Any]) -> str:
    return Template(Path(__file__).with_name(f"{name}.md").read_text("utf-8")).substitute(facts)


def _model_input(prepared: Prepared) -> str:
    form = "a DataFrame" if prepared.takes_frames else "an array"
    text = f"Its `predict_proba` takes {form} of the features, in the tables' column order."
    text += " It does any scaling itself."
    if prepared.positive_index != 1:
        text += " Its first column is for class 1: swap the two before any use."
    return text


def _draw_rules(prepared: Prepared) -> list[str]:
    """Return the sampling rules that this audit needs.

    Others are left out, so that other audits' instructions stay the same.
    """
    details = prepared.details
    return [rule for name, rule in _ONE_CLASS_DRAWS.items() if details.get(name, {}).get("one_class_draw")]


def _column_rules(prepared: Prepared) -> list[str]:
    rules = []
    for kind, names in (("categorical", prepared.categorical), ("fixed", prepared.fixed)):
        if names:
            listed = ", ".join(f"`{name}`" for name in names)
            rules.append(f"No attack changes the {kind} columns, nor do they count in a distance: {listed}.")
    if prepared.has_missing:
        rules.append(
            "The target gets missing values as they are, and no attack fills one. A walk leaves a column "
            "alone if it is missing in its start or in its goal."
        )
    if prepared.has_missing or prepared.categorical:
        rules.append(
            "The surrogate and the shadow models get an encoded copy of the training table. First come the "
            "numeric columns in file order, with each gap filled by the column's median. Then, for each "
            "categorical column in file order, comes a 0/1 column for each of its values in sorted order "
            f"(the {MAX_LEVELS} commonest, if there are more)."
        )
    return rules
