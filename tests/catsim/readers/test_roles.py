"""Files whose columns could be taken for something else."""

import json
import re
import shlex

import numpy as np
import pytest
from answers import answers, save, save_bank, save_scores
from support import cli

from catsim import CatsimError, Layout, calibrate_rasch

N, B = 600, np.linspace(-1.5, 1.5, 10)
RNG = np.random.default_rng(1)
THETA = RNG.normal(size=N)
SCORES, COINS = answers(RNG, THETA, B), RNG.integers(0, 2, (6, N))
RELATED = answers(RNG, THETA, [0.0])[:, 0]
WORDS = dict(zip(["add", "sub", "mul", "div", "root", "area", "sine", "log", "limit", "set"], SCORES.T, strict=True))


def roles(result):
    return {row["column"]: row["role"] for row in result.reading if row["column"]}


def long(path, **columns):
    """The first 60 people's scores. A further column is a function of the person, the item and the score."""
    person, item = np.divmod(np.arange(600), 10)
    cells = {name: column(person, item, SCORES[person, item]) for name, column in columns.items()}
    return save(path, **{"student_id": person + 100, "item": [f"q{j}" for j in item]} | cells)


def advised(error):
    """The layout that each flag in a message stands for."""
    for flag, value in re.findall(r'--(column|drop|items) ("[^"]+"|\S+?(?=[.,]?(?: |$)))', str(error.value)):
        (value,) = shlex.split(value)
        yield Layout(columns=dict([value.split("=")])) if flag == "column" else Layout(**{flag: value.split(",")})


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return calibrate_rasch(save_scores(tmp_path_factory.mktemp("plain"), SCORES)).items["b"]


def test_background_columns_change_nothing(tmp_path, plain):
    background = {"retest": COINS[0], "wave": COINS[1], "lunch": COINS[2], "ell": 1 - RELATED}
    background |= {"stage": 3 + COINS[3] + COINS[4], "band": COINS[3] + COINS[5], "total": SCORES.sum(axis=1)}
    result = calibrate_rasch(save_scores(tmp_path, SCORES, **background))
    assert result.items["b"] == plain and "attempt" not in result.persons.columns
    assert {name for name, role in roles(result).items() if role == "left out"} == set(background)


def test_flat_and_miskeyed_items_stay_items(tmp_path):
    scores = np.column_stack([SCORES, COINS[0], 1 - RELATED])
    path = save_scores(tmp_path, scores, bonus=RELATED, anchor=COINS[1])
    bank = save(tmp_path / "b.csv", item=["q1", "q2", "q3", "anchor"], b=[*B[1:4], 0.0])
    flags = {row["item"]: row["flags"] or "" for row in calibrate_rasch(path, bank=bank).items}
    assert len(flags) == 14 and "misfit" in flags["q10"] and "negative" in flags["q11"]


@pytest.mark.parametrize(
    "columns",
    [
        WORDS | {"lunch": COINS[0]},
        WORDS | {"proof": 1 - RELATED},
        {f"q{j}": column for j, column in enumerate(SCORES.T)} | {"female": RELATED},
        {f"q{j}": column for j, column in enumerate(SCORES.T)} | {"trial1": COINS[0]},
    ],
)
def test_a_doubtful_column_is_asked_about_and_each_answer_holds(tmp_path, plain, columns):
    path = save(tmp_path / "a.csv", **columns)
    with pytest.raises(CatsimError, match="Is it an item") as error:
        calibrate_rasch(path)
    dropped, kept = (calibrate_rasch(path, layout).items for layout in advised(error))
    assert dropped["b"] == plain and kept["item"] == list(columns)


@pytest.mark.parametrize(("cells", "words"), [(list("ABCD") * 150, "unscored"), (np.arange(N), "rescore it")])
def test_an_unusable_item_is_refused_rather_than_left_out(tmp_path, cells, words):
    with pytest.raises(CatsimError, match=f"q10 has the score.*{words}"):
        calibrate_rasch(save_scores(tmp_path, SCORES, q10=cells))


def test_letters_without_a_key_are_called_unscored(tmp_path):
    (tmp_path / "a.csv").write_text("id,x,y\na,A,C\nb,B,C\nc,A,D\n")
    with pytest.raises(CatsimError, match="unscored"):
        calibrate_rasch(tmp_path / "a.csv")


def test_patterns_with_counts_are_their_people(tmp_path):
    patterns, times = np.unique(np.column_stack([COINS[0], SCORES[:, 3:7]]), axis=0, return_counts=True)
    columns = dict(zip(["sex", "q0", "q1", "q2", "q3"], patterns.T, strict=True))
    whole = calibrate_rasch(save_scores(tmp_path, SCORES[:, 3:7], sex=COINS[0]), Layout(group="sex")).items
    counted = calibrate_rasch(save(tmp_path / "a.csv", **columns, Freq=times), Layout(group="sex")).items
    for name in "b", "se", "dif_size":
        assert counted[name] == pytest.approx(whole[name], abs=1e-4)
    with pytest.raises(CatsimError, match=f"patterns that {N} people gave") as error:
        calibrate_rasch(path := save(tmp_path / "a.csv", **columns, Anzahl=times))
    assert [len(calibrate_rasch(path, layout).persons) for layout in advised(error)] == [N, len(times)]


def test_the_score_is_neither_the_option_nor_the_total(tmp_path):
    expected = calibrate_rasch(long(tmp_path / "a.csv", resp=lambda i, j, x: x)).items
    others = {"response": lambda i, j, x: abs(x - j % 2), "id": lambda i, j, x: 10 * i + j}
    path = long(tmp_path / "a.csv", **others, score=lambda i, j, x: i % 2, item_score=lambda i, j, x: x)
    assert calibrate_rasch(path).items == expected
    with pytest.raises(CatsimError, match=r"could be response .* or richtig") as error:
        calibrate_rasch(path := long(tmp_path / "a.csv", **others, richtig=lambda i, j, x: x))
    assert [calibrate_rasch(path, layout).items == expected for layout in advised(error)] == [False, True]


def test_a_flag_that_could_split_people_is_asked_about(tmp_path):
    with pytest.raises(CatsimError, match="retest changes within a person") as error:
        calibrate_rasch(
            path := long(tmp_path / "a.csv", resp=lambda i, j, x: x, retest=lambda i, j, x: (i + j) % 3 // 2)
        )
    assert [len(calibrate_rasch(path, layout).persons) for layout in advised(error)] == [120, 60]


def test_only_its_cells_make_a_row_a_summary(tmp_path, plain):
    path = save(tmp_path / "a.csv", state=["ND", "SD"] * 300, **WORDS)
    assert calibrate_rasch(path).items["b"] == plain
    with path.open("a") as file:
        for word, figures in ("Total", SCORES.sum(axis=0)), ("Mean", SCORES.mean(axis=0)), ("SD", SCORES.std(axis=0)):
            print(word, *figures.round(2), sep=",", file=file)
    result = calibrate_rasch(path)
    assert result.items["b"] == plain and "rows 602, 603, 604" in str(result.reading["why"])


def test_a_last_person_named_like_a_summary_stays(tmp_path):
    path = save(tmp_path / "a.csv", id=["AB", "CD", "SD"], q1=[1, 0, 1], q2=[0, 1, 1], q3=[1, 1, 0])
    assert calibrate_rasch(path, Layout(items=["*"])).persons["person"] == ["AB", "CD", "SD"]


class TestAbilities:
    ORDER = np.random.default_rng(2).permutation(N)

    @staticmethod
    def thetas(*files, **match):
        return calibrate_rasch(files[0], Layout(match), persons=files[1], correction="none").persons["theta"]

    @pytest.mark.parametrize("heading", ["id", "student_id", "uid"])
    def test_the_id_is_the_one_that_both_files_have(self, tmp_path, heading):
        path = save_scores(tmp_path, SCORES, id=np.arange(N) + 1, student_id=np.arange(N) + 301)
        given = save(tmp_path / "p.csv", **{heading: self.ORDER + 301}, theta=THETA[self.ORDER])
        assert self.thetas(path, given) == pytest.approx(THETA, abs=1e-4)

    def test_row_numbers_are_no_ids(self, tmp_path):
        given = save(tmp_path / "p.csv", **{"": np.arange(N) + 1}, theta=THETA)
        assert self.thetas(save_scores(tmp_path, SCORES), given) == pytest.approx(THETA, abs=1e-4)
        with pytest.raises(CatsimError, match="whose abilities") as error:
            self.thetas(path := save_scores(tmp_path, SCORES, id=self.ORDER + 1), given)
        by_id, by_order = (self.thetas(path, given, **layout.columns) for layout in advised(error))
        assert by_id == pytest.approx(THETA[self.ORDER], abs=1e-4) and by_order == pytest.approx(THETA, abs=1e-4)

    def test_two_kinds_of_ability_are_asked_about(self, tmp_path):
        with pytest.raises(CatsimError, match="--column theta=wle or --column theta=eap"):
            self.thetas(save_scores(tmp_path, SCORES), save(tmp_path / "p.csv", wle=THETA, eap=0.8 * THETA))

    def test_extreme_persons_need_no_error(self, tmp_path):
        theta, se, (low, *_, high) = THETA.copy(), np.full(N, 0.1), np.argsort(THETA)
        theta[high], se[low] = np.inf, np.nan
        path = save_scores(tmp_path, SCORES)
        result = calibrate_rasch(path, persons=save(tmp_path / "p.csv", wle=theta, se=se))
        assert "Left out 2 persons with extreme scores (20 responses)." in result.notes
        se[np.abs(THETA).argmin()] = np.nan
        with pytest.raises(CatsimError, match="standard error is missing"):
            calibrate_rasch(path, persons=save(tmp_path / "p.csv", wle=theta, se=se))


def test_the_command_shows_the_reading_apart_from_the_result(tmp_path):
    save_scores(tmp_path, SCORES, lunch=COINS[0]), save_bank(tmp_path, B[:5])
    done = cli("calibrate", "rasch", "answers.csv", "--bank", "bank.csv", "--format", "json", cwd=tmp_path)
    assert len(json.loads(done.stdout)) == 10
    assert "Read answers.csv: 600 rows, 600 persons, 10 items, 6,000 responses" in done.stderr
    assert re.search("left out +lunch +not named like the items", done.stderr) and "Read bank.csv: 5" in done.stderr


def test_a_long_file_under_unknown_headings_is_not_one_item(tmp_path):
    person, item = np.divmod(np.arange(600), 10)
    path = save(tmp_path / "a.csv", pid=person, qid=item + 100, y=SCORES[person, item], most=np.ones(600))
    with pytest.raises(CatsimError, match="people and items in pid and qid"):
        calibrate_rasch(path)
    assert len(calibrate_rasch(path, Layout({"person": "pid", "item": "qid", "score": "y"})).items) == 10


def test_padded_names_and_ids_written_as_decimals_match(tmp_path):
    path = save_scores(tmp_path, SCORES, id=np.arange(N))
    bank = save(tmp_path / "b.csv", item=[f"q{j:02}" for j in range(5)], b=B[:5])
    result = calibrate_rasch(
        path, bank=bank, persons=save(tmp_path / "p.csv", id=[f"{i}.0" for i in range(N)], wle=THETA)
    )
    assert result.items["b"][:5] == pytest.approx(B[:5], abs=1e-4)
    assert result.persons["theta"] == pytest.approx(THETA, abs=1e-4)
