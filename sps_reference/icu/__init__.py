"""Provides the ICU mortality variants, on the user's MIMIC-IV extract or a generated cohort like it."""

_KINDS = ("baseline", "calibrated", "hardened")
MIMIC_VARIANTS = tuple(f"mimic_{kind}" for kind in _KINDS)
SYNTHETIC_VARIANTS = tuple(f"synthetic_{kind}" for kind in _KINDS)
ICU_VARIANTS = MIMIC_VARIANTS + SYNTHETIC_VARIANTS

LABEL = "hospital_expire_flag"
FEATURES = ("heart_rate", "resp_rate", "spo2", "sbp", "dbp", "temperature_f", "anchor_age", "gender_enc")
TRAIN_ROWS, TEST_ROWS = 57_839, 12_395

HOW_TO_GET_ACCESS = (
    "the mimic_ variants need your own MIMIC-IV extract (--data DIR). PhysioNet gives access to credentialed "
    "users who pass its training and sign its agreement: https://physionet.org/content/mimiciv/. "
    "The synthetic_ variants need no data"
)
