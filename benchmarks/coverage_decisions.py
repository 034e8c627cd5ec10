"""How often are the gate and the ranks wrong, and how often does the gate catch a real drop?

python -m benchmarks.coverage_decisions [--repeats 1000] [alarms] [retraining] [power] [fall] [lending] [ranks] [plans]
"""

from dataclasses import replace
from itertools import combinations, permutations, product

import numpy as np
from scipy.special import ndtr, ndtri

from benchmarks.coverage_intervals import main
from benchmarks.coverage_population import Cohort, Model, cell_generator, print_table, simulate, truth
from harness.paths import bundled_root
from harness.results.boards import boards_of
from harness.results.store import read_jobs, results_folder
from harness.scoring.predictions import from_jobs
from harness.stats.contrasts import ALPHA, p_value
from harness.stats.gate import Change, drop_tests, gate
from harness.stats.paired import difference
from harness.stats.planning import detectable_gap, effective_size
from harness.stats.ranking import pair_tests
from harness.stats.tally import paired_tallies


def averaging(accuracy: float, own: float, noise: float, moves: tuple[float, float] = (1, 1)) -> Model:
    """A model with this accuracy on average; noise alone would lower it."""
    typical = float(ndtr(ndtri(accuracy) * (1 + noise**2 * (moves[0] ** 2 + moves[1] ** 2)) ** 0.5))
    return Model(typical, typical, own, noise, moves)


def largest_bound(changes: list[Change], **options) -> float:
    """The gate fails when this passes its margin."""
    return max(test.at_least for tests in drop_tests(changes, **options) for test in tests.values())


def alarm_rates(cohort: Cohort, base: Model, new: Model, repeats: int, models: int = 1, **options) -> np.ndarray:
    """The share of gates that fail, with a margin of 0.01 and with none."""
    rng, bounds = cell_generator(cohort, base, new, models, "gate"), []
    for _ in range(repeats):
        outcomes = simulate(rng, cohort, [base, new] * models)
        changes = [Change(*pair) for pair in zip(outcomes[::2], outcomes[1::2], strict=True)]
        bounds.append(largest_bound(changes, **options))
    return np.mean(np.array(bounds)[:, None] > [0.01, 0], axis=0)


def rank_rates(cohort: Cohort, models: list[Model], repeats: int, metric: str = "accuracy") -> tuple[float, float]:
    """How often any row is wrongly said to beat another, and the share of true differences that are found."""
    rng = cell_generator(cohort, models, metric, "ranks")
    true = [round(truth(cohort, model)[metric], 2) for model in models]
    real = sum(first > second for first, second in product(true, true))
    wrong = found = 0
    for _ in range(repeats):
        tests = pair_tests(paired_tallies(simulate(rng, cohort, models)), metric, 1000)
        claims = [
            (first - second) * one.value > 0
            for (first, second), one, null in zip(combinations(true, 2), *tests, strict=True)
            if p_value(null, abs(one.statistic)) <= ALPHA
        ]
        wrong, found = wrong + (not all(claims)), found + sum(claims)
    return wrong / repeats, found / repeats / real if real else np.nan


def alarms(repeats: int) -> None:
    cases = [  # what differs between base and new, seeds, models, own share, noise
        ("a few images", 1, 1, 0.01, 0.0),
        ("many images", 1, 1, 0.3, 0.0),
        ("retrained, no noise", 3, 1, 0.3, 0.0),
        ("retrained, noise 0.1", 3, 1, 0.3, 0.1),
        ("retrained, noise 0.3", 3, 1, 0.3, 0.3),
        ("retrained, noise 0.3", 5, 1, 0.3, 0.3),
        ("retrained, noise 0.3", 3, 3, 0.3, 0.3),
        ("retrained, few images differ, noise 0.1", 3, 1, 0.02, 0.1),
        ("retrained, noise 0.3 in new only", 3, 1, 0.3, 0.3),
        ("retrained, noise 0.3 in the threshold", 3, 1, 0.3, 0.3),
    ]

    def rows():
        for name, seeds, models, own, noise in cases:
            new = averaging(0.9, own, noise, (0, 1) if "threshold" in name else (1, 1))
            base = averaging(0.9, own, 0.0) if "only" in name else new
            sizes = (50, "uneven", "fixed"), (200, "one", "fixed"), (200, "one", "holdout")
            cohorts = [Cohort(n, n, images, seeds, split) for n, images, split in sizes]
            rates = [alarm_rates(cohort, base, new, repeats // min(models, 2), models) for cohort in cohorts]
            yield name, seeds, models, *(f"{rate:.3f} ({strict:.3f})" for rate, strict in rates)

    header = ["Change", "Seeds", "Models", "50 + 50, uneven", "200 + 200", "200 + 200, split by seed"]
    print_table("False gate alarms over eight metrics (in brackets with a margin of 0)", header, rows())


def failure_shares(pairs, trainings: int) -> str:
    """Of (base, new) pairs, the share that fail with the allowance for retraining, and in brackets without it."""
    failed = [[largest_bound([Change(*pair, unmeasured=n)]) > 0.01 for n in (trainings, 0)] for pair in pairs]
    return "{:.3f} ({:.3f})".format(*np.mean(failed, axis=0))


def retraining(repeats: int) -> None:
    cases = [(0.1, 0.9, 1), (0.3, 0.9, 1), (0.3, 0.9, 2), (0.1, 0.7, 1), (0.1, 0.5, 1)]  # noise, new accuracy, seeds

    def rows():
        for noise, accuracy, seeds in cases:
            models, shares = [averaging(true, 0.3, noise) for true in (0.9, accuracy)], []
            for cohort in (Cohort(50, 50, "uneven", seeds), Cohort(200, 200, "one", seeds)):
                rng = cell_generator(cohort, models, "retraining")
                shares.append(failure_shares((simulate(rng, cohort, models) for _ in range(repeats)), seeds))
            yield f"0.9 to {accuracy}", str(noise), seeds, *shares

    header = ["Accuracy", "Noise", "Seeds", "50 + 50, uneven", "200 + 200"]
    print_table("Gates that fail with the allowance for retraining (in brackets without)", header, rows())

    real = [
        [replace(from_jobs([job]).outcomes, seeds=None) for job in jobs]
        for board in boards_of(read_jobs(results_folder(bundled_root()))[0])
        for row in board.rows
        if row.run.split.rule.kind == "given"
        for jobs in permutations(row.jobs, 2)
    ]
    print(f"\nOne bundled seed against another, on one test set: {failure_shares(real, 1)} of {len(real)} pairs fail.")


def power(repeats: int) -> None:
    def rows():
        for patients, (seeds, own, noise) in product((50, 200, 1000), ((1, 0.01, 0.0), (3, 0.3, 0.1), (5, 0.3, 0.1))):
            cohort, base = Cohort(patients, patients, seeds=seeds), Model(0.95, 0.95, own, noise)
            rng = cell_generator(cohort, base, "detectable")
            told = [
                gate([Change(*simulate(rng, cohort, [base, base]))])[0]["sensitivity"].detectable for _ in range(50)
            ]
            drops = 0.02, 0.05, 0.1, 0.2, float(np.median(told))
            rates = [alarm_rates(cohort, base, replace(base, sensitivity=0.95 - d), repeats // 5)[0] for d in drops]
            yield f"{patients} + {patients}", seeds, *(f"{rate:.2f}" for rate in rates[:4]), drops[4], f"{rates[4]:.2f}"

    header = ["Patients", "Seeds", "0.02", "0.05", "0.10", "0.20", "Said to be detectable", "Caught"]
    print_table("The gate's power against a drop in sensitivity from 0.95", header, rows())


def fall(repeats: int) -> None:
    base = Model(0.95, 0.95, 0.3, 0.1)
    news = replace(base, sensitivity=0.85), replace(base, sensitivity=0.89, specificity=0.89)

    def rows():
        for seeds in (3, 4):
            cohort = Cohort(200, 200, seeds=seeds)
            cases = (news[0], {}), (news[0], {"metrics": ["sensitivity"]}), (news[1], {})
            yield seeds, *(alarm_rates(cohort, base, new, repeats, **how)[0] for new, how in cases)

    header = ["Seeds", "Sensitivity to 0.85", "The same, with `--metric sensitivity`", "Both to 0.89"]
    print_table("Falls that are caught, from a sensitivity and specificity of 0.95", header, rows())


def lending(repeats: int) -> None:
    def rate(seeds: int, base: Model, new: Model, repeats: int) -> float:
        rng, failed = cell_generator(seeds, base, new, "lent"), 0
        for _ in range(repeats):
            old, ours = simulate(rng, Cohort(200, 200, seeds=seeds), [base, new])
            one = replace(ours.select(np.tile(np.flatnonzero(ours.seeds == 0), seeds)), seeds=old.seeds)
            failed += largest_bound([Change(old, one, old)]) > 0.01
        return failed / repeats

    def rows():
        for seeds in (5, 10):
            same, base = [averaging(0.9, 0.3, noise) for noise in (0.1, 0.3)], Model(0.95, 0.95, 0.3, 0.1)
            caught = [rate(seeds, base, replace(base, sensitivity=0.95 - drop), repeats // 2) for drop in (0.1, 0.2)]
            yield seeds, *(rate(seeds, one, one, repeats) for one in same), *(f"{share:.2f}" for share in caught)

    header = ["Baseline's seeds", "False, noise 0.1", "False, noise 0.3", "Fall of 0.1", "Fall of 0.2"]
    print_table("One new seed against a baseline that lends its noise, 200 + 200", header, rows())


def plans(repeats: int) -> None:
    def rows():
        for patients, images in product((30, 150), ("one", "uneven")):
            cohort = Cohort(patients, patients, images)
            rng, told, found = cell_generator(cohort, "plans"), [], []
            for _ in range(50):
                told.append(detectable_gap(effective_size(simulate(rng, cohort, [Model(0.9, 0.9)])[0].groups)))
            gap = float(np.median(told))
            models = [Model(value, value, 0.3) for value in (0.8 + gap / 2, 0.8 - gap / 2)]
            for _ in range(repeats):
                found.append(difference(*simulate(rng, cohort, models), metrics=["accuracy"])["accuracy"].low > 0)
            yield f"{patients} + {patients}", images, f"{gap:.2f}", f"{np.mean(found):.2f}"

    print_table("The gap that a plan is said to detect, around 0.8", ["Patients", "Images", "Said", "Found"], rows())


def ranks(repeats: int) -> None:
    def board(name: str, noises: list[float], apart: float = 0.0) -> list[Model]:
        moves = (1, 0) if "skill" in name else (1, 1)
        return [averaging(0.9 - apart * (row % 2), 0.3, noise, moves) for row, noise in enumerate(noises)]

    cases = [
        ("10 rows", 1, [0.0] * 10),
        ("2 rows, noise 0.3", 3, [0.3] * 2),
        ("10 rows, noise 0.1", 3, [0.1] * 10),
        ("10 rows, noise 0.3", 3, [0.3] * 10),
        ("10 rows, noise 0.3", 5, [0.3] * 10),
        ("8 rows of noise 0.05, 2 of 0.4", 3, [0.05] * 8 + [0.4] * 2),
        ("8 rows of noise 0.05, 2 of 0.4", 5, [0.05] * 8 + [0.4] * 2),
        ("the same, in skill alone", 3, [0.05] * 8 + [0.4] * 2),
        ("3 rows of noise 0.05, 1 of 0.4", 3, [0.05] * 3 + [0.4]),
        ("the same, in skill alone", 3, [0.05] * 3 + [0.4]),
        ("1 row of noise 0.05, 1 of 0.4", 3, [0.05, 0.4]),
    ]

    def rows():
        for name, seeds, noises in cases:
            cohort = Cohort(150, 150, "one", seeds)
            wrong = rank_rates(cohort, board(name, noises), repeats)[0]
            beside, found = rank_rates(cohort, board(name, noises, 0.1), repeats // 3)
            yield name, seeds, wrong, f"{found:.2f}", beside

    header = ["Board", "Seeds", "Any false difference", "Gaps of 0.1 found", "Any false beside them"]
    print_table("Ranks by accuracy, 150 + 150 images", header, rows())


if __name__ == "__main__":
    main(__doc__, alarms, retraining, power, fall, lending, ranks, plans)
