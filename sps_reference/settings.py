"""Holds the parameters that an audit can vary. The defaults are those of the WDBC variants."""

from dataclasses import dataclass

SEED = 42
SURROGATES = ("standardised", "balanced")
# A categorical column gives the surrogate and the shadow models at most so many indicator columns.
MAX_LEVELS = 50


@dataclass(frozen=True)
class Settings:
    epsilon: float = 0.15
    pool_cap: int = 500
    attacked_rows: int = 100
    walks: int = 50
    step_size: float = 0.05
    max_steps: int = 100
    seed: int = SEED
    # "standardised" is fitted on standardised features; "balanced" on raw ones, with balanced class weights.
    surrogate: str = SURROGATES[0]
