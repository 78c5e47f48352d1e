"""Decisions on new items, the distractor table, and what the terminal and the report say of them."""

import html
import re

import numpy as np
import pytest
from answers import abilities, answers, random_items, save, save_abilities, save_bank, save_scores, scores_on
from scipy.special import expit
from support import ggum_answers, read_csv, seed150, small, tidy_items

import catsim
from catsim.cli.calibrate_output import write_results
from catsim.cli.options import Format

LETTERS = np.array(list("ABCD"))


def chosen(rng, right):
    """A is right, and the distractors are equally attractive."""
    return LETTERS[np.where(right, 0, rng.integers(1, 4, right.shape))]


def by_key(folder, options, key, model="rasch", columns=None, **more):
    keys = save(folder / "key.csv", item=[f"q{j}" for j in range(len(key))], key=key)
    return catsim.calibrate(model, save_scores(folder, options, **columns or {}), key=keys, **more)


def test_miskeys_are_named_and_sound_items_spared_at_250_cases(tmp_path):
    rng, named, rejected = np.random.default_rng(1), [], []
    for key in [["B"] * 4 + ["A"] * 36] * 5 + [["A"] * 40] * 5:
        result = by_key(tmp_path, chosen(rng, answers(rng, rng.normal(size=250), rng.normal(size=40))), key)
        if "B" in key:
            named += [row["reason"] for row in result.items if row["decision"] == "reject"][:4]
        else:
            rejected += [decision != "accept" for decision in result.items["decision"]]
    assert sum(bool(re.search("miskeyed: .* option A .* the key, B", reason)) for reason in named) >= 19
    assert np.mean(rejected) <= 0.05


def test_the_distractor_table_is_of_the_given_abilities_in_their_units(tmp_path):
    rng = np.random.default_rng(2)
    theta = rng.normal(size=600).round(3)
    options = chosen(rng, answers(rng, theta, np.linspace(-1, 1, 6)))
    options[:, 1] = np.where(answers(rng, theta, [0.5])[:, 0], rng.choice(["A", "A", "C"], 600), "D")
    options[:, 2] = np.where(theta > 1, "-", options[:, 2])
    persons, layout = save_abilities(tmp_path, theta=200 + 10 * theta), catsim.Layout(omitted=["-"])
    result = by_key(tmp_path, options, ["A"] * 6, persons=persons, scale=(200, 10), layout=layout)
    for row in result.options:
        chose = options[:, int(row["item"][1:])] == row["option"].replace("omitted", "-")
        expected = chose.sum(), chose.mean(), 200 + 10 * theta[chose].mean(), np.corrcoef(chose, theta)[0, 1]
        assert [row[name] for name in ("cases", "share", "mean_ability", "correlation")] == pytest.approx(expected)
    assert {row["flag"]: row["item"] + row["option"] for row in result.options if row["flag"]} == {"rival": "q1C"}
    assert "option C" in result.items["reason"][1] and result.items["decision"][1] != "accept"


def test_an_items_own_score_does_not_flatter_its_key(tmp_path):
    rng = np.random.default_rng(3)
    right = answers(rng, rng.normal(size=3000), np.zeros(8))
    right[:, 0] = rng.random(3000) < 0.5
    result = by_key(tmp_path, chosen(rng, right), ["A"] * 8)
    assert np.abs(result.options["correlation"][:4]).max() < 0.05
    assert np.corrcoef(right[:, 0], result.persons["theta"])[0, 1] > 0.2  # the control


@pytest.mark.parametrize("model", ["rasch", "2pl", "pcm", "grm"])
def test_flat_and_reversed_items_are_rejected_and_steep_ones_are_not(tmp_path, model):
    rng = np.random.default_rng(4)
    items, theta = random_items(rng, model, 20), rng.normal(size=1500)
    scores = scores_on(rng, items, theta)
    for j, stretch in enumerate([0, -1, 2.2]):
        scores[:, j] = scores_on(rng, items, stretch * theta)[:, j]
    scores[20:, 3] = np.nan
    flat, backwards, steep, rare, *sound = catsim.calibrate(model, save_scores(tmp_path, scores)).items
    assert flat["decision"] == backwards["decision"] == "reject" and "discriminates poorly" in flat["reason"]
    assert "reversed" in backwards["reason"] and "negative correlation" in backwards["flags"]
    assert (steep["decision"], steep["flags"]) == ("accept", None)
    assert rare["decision"] == "review" and "too few cases to judge it by: 20" in rare["reason"]
    assert {row["decision"] for row in sound} == {"accept"}


def test_a_flat_3pl_item_does_not_pass_for_a_hard_one(tmp_path):
    rng = np.random.default_rng(11)
    scores = scores_on(rng, random_items(rng, "3pl", 20), rng.normal(size=800))
    scores[:, 0] = rng.random(800) < 0.25
    flat, *sound = catsim.calibrate("3pl", save_scores(tmp_path, scores)).items
    assert flat["decision"] == "review" and "guesses" in flat["reason"] and sound[0]["decision"] == "accept"


def test_many_cases_do_not_reject_a_slightly_flat_item_nor_a_steep_one_for_dif(tmp_path):
    rng, group = np.random.default_rng(5), np.arange(8000) % 2
    theta, a = rng.normal(0.8 - 1.6 * group), np.array([0.88, 3, *[1] * 8])
    scores = 1.0 * (rng.random((8000, 10)) < expit(a * theta[:, None] - 0.9 * np.outer(group, np.arange(10) == 2)))
    file, persons = save_scores(tmp_path, scores, ell=group), save_abilities(tmp_path, theta=theta)
    result = catsim.calibrate("rasch", file, catsim.Layout(group="ell"), persons=persons)
    flat, steep, unfair, *_ = result.items
    assert flat["slope_z"] < -3 and steep["dif_class"] == "C" and flat["decision"] == steep["decision"] == "accept"
    assert unfair["decision"] == "reject" and "harder where ell is 1 (DIF class C" in unfair["reason"]
    row = list(result.dif)[2]
    assert row["mh_delta"] == pytest.approx(-2.35 * 0.9, abs=2 * row["mh_se"])
    assert (row["variable"], row["mh_class"], row["reference_cases"], row["group_cases"]) == ("ell", "C", 4000, 4000)


def test_abilities_without_ses_make_no_item_flat_or_unfair(tmp_path):
    rng, group = np.random.default_rng(9), np.arange(4000) % 2
    theta = rng.normal(0.5 - group)
    scores = answers(rng, theta, np.linspace(-1.5, 1.5, 15))
    scores[:, 0] = rng.permutation(scores[:, 0])
    file, persons = (
        save_scores(tmp_path, scores, ell=group),
        save_abilities(tmp_path, theta=abilities(rng, theta, 12)[0][0]),
    )
    result = catsim.calibrate("rasch", file, catsim.Layout(group="ell"), persons=persons)
    assert np.median(result.items["slope"]) < 0.8 and result.items["decision"] == ["reject"] + ["accept"] * 14
    assert abs(np.mean(result.dif["mh_delta"])) < 0.25


def test_a_wrong_key_for_a_banked_item_is_noted(tmp_path):
    rng, b = np.random.default_rng(10), np.linspace(-1, 1, 12)
    options = chosen(rng, answers(rng, rng.normal(size=400), b))
    result = by_key(tmp_path, options, ["B"] + ["A"] * 11, bank=save_bank(tmp_path, b[:8]))
    assert result.items["decision"][0] is None and result.notes[-1].startswith("q0 is in the bank. Probably miskeyed")


def test_the_scenarios_screens_and_goal_decide(tmp_path):
    rng, b = np.random.default_rng(6), np.array([0, 0, 2.5, 0, 0, *np.linspace(-1, 1, 15)])
    scores = answers(rng, rng.normal(size=400), b)
    scores[200:, 3:5], scores[:, 4] = np.nan, 1 - scores[:, 4]
    scores[200:, 4] = np.nan
    file, bank = save_scores(tmp_path, scores), save_bank(tmp_path, b[:1])

    def decided(**changes):
        result = catsim.calibrate("rasch", file, bank=bank, scenario=seed150(**changes))
        return result.items["decision"][:5], " ".join(result.items["reason"][2:4])

    assert decided(calibration__valid_cases=100)[0] == [None, "accept", "accept", "accept", "reject"]
    decisions, reasons = decided(calibration__valid_cases=[100, 300], screens={"difficulty": [-2, 2]})
    assert decisions == [None, "accept", "reject", "review", "reject"]
    assert "too hard" in reasons and "200 of 300" in reasons
    se = {"calibration__valid_cases": [], "calibration__target_se": 0.19}
    decisions, reasons = decided(**se)
    assert decisions[1:3] == ["accept", "review"] and "the target is 0.19" in reasons
    assert decided(**se, calibration__max_cases=400)[0][2] == "accept"


def test_files_from_a_simulation_get_its_rejections(simulate, tmp_path):
    flaws = {"miskeyed": 0.1, "flat": 0.2, "guessable": 0.2}
    scenario = small(500, field_test__size=30, flaws=flaws, screens={}, calibration__correction="none")
    database, file, persons = simulate(scenario), tmp_path / "responses.csv", tmp_path / "persons.csv"
    database.export(
        "SELECT examinee_id AS id, name AS item, score FROM responses JOIN items USING (item_id) WHERE name LIKE 'FT%'",
        file,
    )
    database.export("SELECT examinee_id AS id, theta FROM examinees", persons)
    result = catsim.calibrate("rasch", file, persons=persons, correction="none", scenario=scenario)
    rejected = set(database.sql("SELECT name FROM item_fit JOIN items USING (item_id) WHERE rejected")["name"])
    assert {row["item"] for row in result.items if row["decision"] == "reject"} == rejected and len(rejected) > 3


def test_statements_are_held_for_review_and_never_rejected(tmp_path):
    rng = np.random.default_rng(7)
    scores = ggum_answers(rng, rng.normal(size=400), tidy_items(rng, [4] * 12))
    scores[:, 5] = rng.permutation(scores[:, 5])
    result = catsim.calibrate("ggum", save_scores(tmp_path, scores), method="mmap")
    assert result.items["decision"] == ["accept"] * 5 + ["review"] + ["accept"] * 6
    assert "Trait</text>" in catsim.report(result, tmp_path / "a.html").read_text(encoding="utf-8")


def test_the_terminal_and_the_report_give_the_reasons(tmp_path, capsys):
    rng, sex = np.random.default_rng(8), np.resize(["<F>", "<M>"], 500)
    options = chosen(rng, answers(rng, rng.normal(size=500), np.linspace(-1, 1, 12)))
    result = by_key(tmp_path, options, ["C"] + ["A"] * 11, columns={"sex": sex}, layout=catsim.Layout(group="sex"))
    outputs = dict.fromkeys(["items", "persons", "groups", "dif", "draws", "bank"])
    write_results(result, outputs | {"options": tmp_path / "options.csv", "report": tmp_path / "a.html"}, Format.table)
    (out, err), page = capsys.readouterr(), (tmp_path / "a.html").read_text(encoding="utf-8")
    summary, reason = "12 new items: 11 accepted, 0 to review, 1 rejected.", result.items["reason"][0]
    assert reason in out and summary in err and read_csv(tmp_path / "options.csv")[0]["flag"] == "better key"
    assert f'"answer">{summary}' in page and re.findall("<h2>(.*?)</h2>", page)[:2] == ["Decisions", "Doubted items"]
    (card,) = re.findall("<article.*?</article>", page, re.DOTALL)
    assert html.escape(reason) in card and "better key" in card and "&lt;M&gt;" in card
    heights = [float(y) for y in re.findall(r'cy="([\d.]+)"', card)]
    assert len(heights) == 10 and heights[0] < heights[-1]  # the means fall
