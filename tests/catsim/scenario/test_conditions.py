import duckdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catsim.scenario.conditions import ConditionError, matching

CELLS = {
    "Grade": ["K", "1", "2", "10", ""],
    "Content.Area": ["bio", "it's", "bio", "", "phy"],
    "p value": ["0,5", "0.25", "-1", "1e-2", "0.9"],
}
TABLE = {name: np.array(cells, object) for name, cells in CELLS.items()}


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("grade BETWEEN 2 AND 12", [2, 3]),
        ("GRADE in ('K', 1)", [0, 1]),
        ("grade != 1", [0, 2, 3]),
        ('CONTENT.AREA == "bio" & GRADE >= 2', [2]),
        ("content_area = 'it''s' or `p value` < -0.5", [1, 2]),
        ("!(GRADE %in% c(1, 2))", [0, 3, 4]),  # in R a missing value is simply not among them
        ("grade NOT IN (1, 2)", [0, 3]),
        ("GRADE %in% 2:10", [2, 3]),
        ("!is.na(GRADE) && is.na(CONTENT.AREA)", [3]),
        ("content.area IS NOT NULL AND pvalue >= .5", [0, 4]),
        ("CONTENT.AREA == “phy”", [4]),
    ],
)
def test_conditions_in_either_language(condition, rows):
    assert np.flatnonzero(matching(condition, TABLE)).tolist() == rows


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("grde = 1", "Did you mean Grade"),
        ("grade = K", "a text in quotes, not K"),
        ("grade = 1; DROP TABLE items", "not ;"),
        ("grade IN (SELECT 1 FROM read_csv('x'))", "not SELECT"),
        ('system("ls")', "no attribute is named system"),
        ("(grade = 1", "not the end"),
        ("(" * 5000, "the limit is 50"),
    ],
    ids=range(7),
)
def test_anything_else_is_refused(condition, cause):
    with pytest.raises(ConditionError, match=cause):
        matching(condition, TABLE)


TESTS = st.builds(
    "{} {}".format,
    st.sampled_from("xy"),
    st.sampled_from(["= 1", "<> 2", "< 2", ">= 1", "IN (0, 2)", "NOT IN (1)", "NOT BETWEEN 1 AND 1", "IS NULL"]),
)
CONDITIONS = st.recursive(
    TESTS,
    lambda inner: (
        st.builds("NOT {}".format, inner)
        | st.builds("({})".format, inner)
        | st.builds("{} {} {}".format, inner, st.sampled_from(["AND", "OR"]), inner)
    ),
)


@given(CONDITIONS)
def test_sql_conditions_agree_with_duckdb(condition):
    pairs = [(x, y) for x in ("0", "1", "2", "NULL") for y in ("0", "1", "2", "NULL")]
    rows = ", ".join(f"({x}, {y})" for x, y in pairs)
    expected = duckdb.sql(f"SELECT coalesce({condition}, false) FROM (VALUES {rows}) t(x, y)").fetchall()
    x, y = np.array([[cell.replace("NULL", "") for cell in pair] for pair in pairs], object).T
    assert matching(condition, {"x": x, "y": y}).tolist() == [truth for (truth,) in expected]
