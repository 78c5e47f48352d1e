"""Every figure in docs/review.md: `python benchmarks/review.py [keys|screens|tests|dif]`.

It takes about a quarter of an hour.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from measure import SCENARIOS
from scipy.special import expit, logsumexp

import catsim
from calibration import Items
from catsim.tables.table import Table

NODES = np.linspace(-5, 5, 101)
FLAWS = ("sound", "miskeyed", "flat", "guessable")


def draw_items(rng: np.random.Generator, model: str, size: int) -> Items:
    b = rng.normal(size=size)
    a, c = rng.lognormal(0.25, 0.25, size), rng.beta(9, 36, size)
    return Items.of(model, a=a, b=b, c=c, steps=b[:, None] + [-0.8, 0, 0.8])


def answer(rng: np.random.Generator, items: Items, theta: np.ndarray) -> np.ndarray:
    """Persons × items."""
    below = items.probabilities(theta).cumsum(axis=1)[:, :-1]
    return (rng.random((items.size, 1, len(theta))) > below).sum(axis=1).T


def adaptive(rng: np.random.Generator, items: Items, scores: np.ndarray, length: int) -> np.ndarray:
    """Which items each person is given: in turn, one of the five most informative at their EAP."""
    logs, information = np.log(items.probabilities(NODES)), items.curves(NODES).information.T
    people, given = np.arange(len(scores)), np.zeros(scores.shape, bool)
    posterior = np.tile(-(NODES**2) / 2, (len(scores), 1))
    for _ in range(length):
        node = np.exp(posterior - logsumexp(posterior, axis=1, keepdims=True)) @ np.arange(len(NODES))
        best = np.argpartition(np.where(given, 0, -information[node.round().astype(int)]), 5, axis=1)
        item = best[people, rng.integers(5, size=len(people))]
        given[people, item] = True
        posterior += logs[item, scores[people, item]]
    return given


def saved(path: Path, **columns: object) -> Path:
    Table.of(columns).export(path)
    return path


def calibrated(
    folder: Path, model: str, items: Items, banked: int, cells: np.ndarray, given: np.ndarray, **options: object
):
    """Through files, as a user would. The first items are `banked`. `options` may have a `key` and a `group`."""
    (person, item), names = np.nonzero(given), np.array([f"q{j:03}" for j in range(items.size)])
    columns = {"id": person, "item": names[item], "response": cells[given]}
    if "group" in options:
        columns["group"], options["layout"] = options.pop("group")[person], catsim.Layout(group="group")
    if "key" in options:
        options["key"] = saved(folder / "key.csv", item=names, key=options["key"])
    if banked:
        bank = items.take(np.arange(banked))
        options["bank"] = saved(folder / "bank.csv", item=names[:banked], model=bank.model_names, **bank.by_name())
    return catsim.calibrate(model, saved(folder / "responses.csv", **columns), **options)


def keys(folder: Path) -> None:
    """Forty items, of which two have each flaw: alone, or seeded among 20 adaptive ones from a bank of 150.

    Flawed items make the others look steep, so sound ones are counted in pools without a flaw.
    """
    print("| model | design | cases | key named | rejected: miskeyed | flat | guessable | sound | held: sound | flat |")
    for model, banked, cases in product(("rasch", "2pl", "3pl"), (0, 150), (250, 1000)):
        rng, flawed, clean = np.random.default_rng(cases + banked), Counter(), Counter()
        for _ in range(100 if cases == 250 else 50):
            flawed.update(_reviewed(folder, rng, model, cases, ["banked"] * banked + [*FLAWS[1:] * 2] + ["sound"] * 34))
        for _ in range(30):
            clean.update(_reviewed(folder, rng, model, cases, ["banked"] * banked + ["sound"] * 40))
        shares = [flawed["named"] / flawed["miskeyed"], *(flawed[flaw, "reject"] / flawed[flaw] for flaw in FLAWS[1:])]
        shares += [clean["sound", decision] / clean["sound"] for decision in ("reject", "review")]
        shares.append(flawed["flat", "review"] / flawed["flat"])
        print(f"| {model} | {'seeded' if banked else 'alone'} | {cases} |", *(f"{s:.1%} |" for s in shares), flush=True)


def _reviewed(folder: Path, rng: np.random.Generator, model: str, cases: int, flaws: list[str]) -> Iterator[object]:
    """Each item's flaw, its flaw and decision, and "named" for each miskeyed item whose true key is named."""
    flaw, banked, letters = np.array(flaws), flaws.count("banked"), np.array(list("ABCD"))
    items, theta = draw_items(rng, model, len(flaw)), rng.normal(size=cases)
    right = np.where(flaw == "flat", answer(rng, items, 0 * theta), answer(rng, items, theta))
    right |= (flaw == "guessable") & (rng.random(right.shape) < 0.25)
    true, given = rng.integers(4, size=len(flaw)), np.ones(right.shape, bool)
    if banked:
        given[:, :banked] = adaptive(rng, items.take(flaw == "banked"), right[:, :banked], 20)
    chosen = letters[(true + (1 - right) * rng.integers(1, 4, right.shape)) % 4]
    result = calibrated(folder, model, items, banked, chosen, given, key=letters[(true + (flaw == "miskeyed")) % 4])
    named = {row["item"]: row["option"] for row in result.options if row["flag"] == "better key"}
    for row in result.items:
        j = int(row["item"][1:])
        yield from (flaws[j], (flaws[j], row["decision"]))
        yield from ["named"] * (named.get(row["item"]) == str(letters[true[j]]))


def screens(folder: Path) -> None:
    """The simulator's own screens on seed150, whose abilities have an SD of 0.49."""
    changes = {"flaws": dict.fromkeys(FLAWS[1:], 0.1), "screens": {}, "calibration.valid_cases": [250, 1000]}
    changes |= {"study": {"replications": 100, "redraw_items": True}}
    database = catsim.study(catsim.load(SCENARIOS / "seed150.toml", changes), folder / "study.duckdb", workers=1)
    for threshold, flaw, rejected in database.sql("SELECT threshold, flaw, rejected FROM screening ORDER BY ALL").rows:
        print(f"| {threshold} | {flaw} | {rejected:.1%} |")


def tests(folder: Path) -> None:
    """What other tests would catch of flat and guessable Rasch items, each set to reject 3% of sound ones."""
    print("| SD of ability | cases | test | flat | guessable |")
    for (sd, spread), cases in product([(0.49, 1.8), (1.0, 1.0)], (250, 1000)):
        rng = np.random.default_rng(cases)
        sound, *flawed = (_statistics(rng, flaw, sd, spread, cases) for flaw in ("sound", "flat", "guessable"))
        for name, values in sound.items():
            caught = (np.mean(own[name] > np.quantile(values, 0.97)) for own in flawed)
            print(f"| {sd} | {cases} | {name} |", *(f"{share:.0%} |" for share in caught))


def _statistics(rng: np.random.Generator, flaw: str, sd: float, spread: float, cases: int) -> dict[str, np.ndarray]:
    """With exact abilities. No test beats the likelihood ratio, which knows the flaws' forms and the spread of b."""
    theta, grid = np.linspace(-3.5, 3.5, 29) * sd, np.linspace(-7, 7, 281)[:, None]
    curves = {
        "sound": lambda b: expit(theta - b),
        "flat": lambda b: expit(0 * theta - b),
        "guessable": lambda b: 0.25 + 0.75 * expit(theta - b),
    }
    density = np.exp(-((theta / sd) ** 2) / 2)
    people = rng.multinomial(cases, density / density.sum(), 20_000)
    right = rng.binomial(people, curves[flaw](rng.normal(0, spread, (len(people), 1)).clip(-4, 4)))
    logs = {name: right @ np.log(p(grid)).T + (people - right) @ np.log1p(-p(grid)).T for name, p in curves.items()}
    marginal = {name: logsumexp(own - (grid.T / spread) ** 2 / 2, axis=1) for name, own in logs.items()}
    p = curves["sound"](grid[logs["sound"].argmax(axis=1)])
    variance = people * p * (1 - p)

    def score_test(rate: np.ndarray) -> np.ndarray:
        rate = rate - (variance * rate).sum(axis=1, keepdims=True) / variance.sum(axis=1, keepdims=True)
        return ((right - people * p) * rate).sum(axis=1) / np.sqrt((variance * rate**2).sum(axis=1))

    ratio = np.logaddexp(marginal["flat"], marginal["guessable"]) - marginal["sound"]
    return {"slope": score_test(-theta), "lower asymptote": score_test(1 / p), "likelihood ratio": ratio}


def dif(folder: Path) -> None:
    """No item has DIF, and the groups are a logit apart. Twenty new items follow the scored test."""
    print("| true model, fitted | test | length | people | new items: mean delta | C | C by the model | scored: C |")
    models = ("rasch", "rasch"), ("3pl", "3pl"), ("gpcm", "gpcm"), ("3pl", "rasch")
    for (true, fitted), is_adaptive, length, sizes in product(
        models, (False, True), (10, 40), ((200, 50), (2000, 2000))
    ):
        rng, group, new, scored = np.random.default_rng(length), np.repeat([0, 1], sizes), [], []
        banked = 4 * length if is_adaptive else length
        for _ in range(50 if len(group) < 1000 else 15):
            items = draw_items(rng, true, banked + 20)
            scores = answer(rng, items, rng.normal(0.5 - group))
            given = np.ones(scores.shape, bool)
            if len(group) > 1000:  # five new items each, so that they add little to the test
                given[:, banked:] = rng.permuted(np.tile(np.arange(20) < 5, (len(group), 1)), axis=1)
            if is_adaptive:
                given[:, :banked] = adaptive(rng, items.take(np.arange(banked)), scores[:, :banked], length)
            for row in calibrated(folder, fitted, items, banked * (true == fitted), scores, given, group=group).dif:
                if row["mh_class"]:
                    (scored if int(row["item"][1:]) < banked else new).append(row)
        delta = np.average([row["mh_delta"] for row in new], weights=[row["mh_se"] ** -2 for row in new])
        shares = (
            f"{np.mean([row[column] == 'C' for row in rows]):.1%} |"
            for rows, column in ((new, "mh_class"), (new, "dif_class"), (scored, "mh_class"))
        )
        design = f"{true}, {fitted} | {'adaptive' if is_adaptive else 'fixed'} | {length} | {sizes}"
        print(f"| {design} | {delta:+.2f} |", *shares, flush=True)


if __name__ == "__main__":
    for part in (keys, screens, tests, dif):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
