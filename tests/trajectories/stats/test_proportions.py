from itertools import combinations, product

import pytest
from scipy import stats

from trajectories.stats.proportions import (
    Stratum,
    exact_p,
    holm,
    pass_all,
    rate_difference,
    stratified_test,
    wilson,
)


@pytest.mark.parametrize(("successes", "trials"), [(0, 1), (0, 18), (11, 18), (18, 18), (1, 5000)])
def test_wilson_is_scipys(successes, trials):
    expected = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    assert wilson(successes, trials) == pytest.approx(tuple(expected), abs=1e-12)


def test_pass_k_is_the_share_of_draws_that_all_pass():
    draws = list(combinations([1, 1, 1, 1, 0, 0], 3))
    assert pass_all(4, 6, 3) == sum(map(all, draws)) / len(draws)


@pytest.mark.parametrize(
    "counts", [(3, 3, 0, 3), (18, 18, 11, 18), (2, 9, 7, 8), (4, 8, 4, 8), (1, 900, 9, 700)]
)
def test_one_stratum_is_fishers_test(counts):
    a, a_trials, b, b_trials = counts
    expected = stats.fisher_exact([[a, a_trials - a], [b, b_trials - b]]).pvalue
    assert stratified_test([Stratum(*counts)]) == ("exact", pytest.approx(expected))


def test_the_exact_test_of_several_strata_is_their_joint_distribution():
    strata = [Stratum(3, 3, 1, 3), Stratum(4, 5, 1, 4), Stratum(1, 2, 2, 6)]
    laws = [stats.hypergeom.pmf(range(6), s.trials, s.a + s.b, s.a_trials) for s in strata]
    totals = [0.0] * 16
    for i, j, k in product(range(6), repeat=3):
        totals[i + j + k] += laws[0][i] * laws[1][j] * laws[2][k]
    assert exact_p(strata) == pytest.approx(sum(chance for chance in totals if chance <= totals[8]))


def test_cmh_is_chi_squared_on_the_hypergeometric_moments():
    strata = [Stratum(70, 100, 55, 90), Stratum(30, 120, 20, 110)]
    laws = [stats.hypergeom(s.trials, s.a + s.b, s.a_trials) for s in strata]
    statistic = (abs(100 - sum(law.mean() for law in laws)) - 0.5) ** 2 / sum(law.var() for law in laws)
    assert stratified_test(strata) == ("CMH", pytest.approx(stats.chi2.sf(statistic, 1)))


def test_strata_undo_simpsons_paradox():
    strata = [Stratum(9, 10, 80, 100), Stratum(30, 100, 2, 10)]  # pooled, 35% against 75%
    assert rate_difference(strata) == pytest.approx(0.1)
    assert stratified_test(strata)[1] > 0.3


def test_no_variation_is_no_evidence():
    assert stratified_test([Stratum(3, 3, 3, 3), Stratum(0, 500, 0, 500)]) == ("exact", 1)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
