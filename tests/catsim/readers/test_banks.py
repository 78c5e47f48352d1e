"""Each layout is checked against its own program's formula, written here as that program states it."""

import csv

import numpy as np
import pytest
from scipy.special import expit, softmax

import catsim
from catsim import Layout
from catsim.readers.banks import read_bank
from catsim.readers.scale import Scale

THETA = 0.7
ANSWERS = "id,q1,q2,q3\np1,1,0,0\np2,1,1,0\np3,0,1,1\np4,1,0,1\np5,0,0,1\np6,1,1,0\n"


@pytest.fixture
def save(tmp_path):
    def save(text, name="bank.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def right(p):
    return [1 - p, p]


def graded(*logits):
    return -np.diff([1, *expit(logits), 0])


def adjacent(*logits):
    return softmax(np.cumsum([0, *logits]))


def chances(bank, row):
    """Under the formulas that a Bank promises."""
    a, b, c, steps = bank.a[row], bank.b[row], bank.c[row], bank.steps[row]
    if bank.model[row] in ("rasch", "2pl", "3pl"):
        return right(c + (1 - c) * expit(a * (THETA - b)))
    assert b == pytest.approx(np.nanmean(steps))
    return (graded if bank.model[row] == "grm" else adjacent)(*a * (THETA - steps[~np.isnan(steps)]))


def layouts(d):
    """A file, and each item's model and chances at THETA. `d` is the constant of programs that let users choose it."""
    t = THETA
    three_pl = {"3pl": right(0.2 + 0.8 * expit(1.5 * t - 0.6))}
    return {
        '"",a1,d,g,u\nx,1.5,-0.6,0.2,1': three_pl,
        '"",items.a1,items.d,items.g,items.u,means,F1\nx,1,0.6,0,1,0,1.1': {"rasch": right(expit(t + 0.6))},
        '"",items.a,items.b,items.g,items.u,means,F1\nx,1.5,0.4,0.2,1,0,1': three_pl,
        '"",x.1.a1,x.1.d,x.1.g,x.1.u,GroupPars.MEAN_1\npar,1.5,-0.6,0.2,1,0\nCI_2.5,1,-1,0.1,NA,NA': three_pl,
        '"",par\nx.a1,1.5\nx.d,-0.6\nx.g,0.2\nx.u,1\nGroupPars.MEAN_1,0\nGroupPars.COV_11,1': three_pl,
        "a1,d,g,u,d1,d2,ak0,ak1,ak2,d0\n2,1,0,1,,,,,,\n1.5,,,,1,-2,,,,\n0.5,,,,1,0.4,0,1,2,0": {
            "2pl": right(expit(2 * t + 1)),
            "grm": graded(1.5 * t + 1, 1.5 * t - 2),
            "gpcm": softmax([0, 0.5 * t + 1, 2 * 0.5 * t + 0.4]),
        },
        "a1,d\n-0.5,1": {"2pl": right(expit(-0.5 * t + 1))},
        '"",Gussng,Dffclt,Dscrmn\nx,0.2,0.4,1.5': three_pl,
        '"",c.i,beta.1i,beta.2i\nx,0.2,-0.6,1.5': three_pl,
        '"",(Intercept),z1\nx,0.6,1.5': {"2pl": right(expit(0.6 + 1.5 * t))},
        '"",beta.i,beta\nx,0.6,1': {"rasch": right(expit(0.6 + t))},
        '"",Extrmt1,Extrmt2,Dscrmn\nx,-1,0.5,2': {"grm": graded(2 * (t + 1), 2 * (t - 0.5))},
        '"",beta.1,beta.2,beta\nx,-1,0.5,2': {"grm": np.diff([0, expit(-1 - 2 * t), expit(0.5 - 2 * t), 1])},
        '"",Catgr.1,Catgr.2,Dscrmn\nx,1,0.5,2': {"gpcm": adjacent(2 * (t - 1), 2 * (t - 0.5))},
        "a,b,c,d\n1.5,0.4,0.2,1": {"3pl": right(0.2 + 0.8 * expit(d * 1.5 * (t - 0.4)))},
        "alphaj,betaj1,betaj2\n2,-1,0.5": {"grm": graded(d * 2 * (t + 1), d * 2 * (t - 0.5))},
        "alphaj,bj,c1,c2\n2,0.3,1,-0.5": {"grm": graded(d * 2 * (t - (0.3 - 1)), d * 2 * (t - (0.3 + 0.5)))},
        "alphaj,deltaj1,deltaj2,deltaj3\n2,1,0.5,NA": {"gpcm": adjacent(d * 2 * (t - 1), d * 2 * (t - 0.5))},
        "deltaj1,deltaj2\n1,0.5": {"pcm" if d == 1 else "gpcm": adjacent(d * (t - 1), d * (t - 0.5))},
        "lambdaj,delta1,delta2\n0.3,-1,2": {"pcm" if d == 1 else "gpcm": adjacent(d * (t + 0.7), d * (t - 2.3))},
        "id,cats,model,par.1,par.2,par.3\nw,2,1PLM,0.8,1,NA\nx,2,DRM,2,1,0.1\ny,3,GRM,2,-1,1\nz,3,GPCM,2,1,0": {
            "2pl": right(expit(d * 0.8 * (t - 1))),
            "3pl": right(0.1 + 0.9 * expit(d * 2 * (t - 1))),
            "grm": graded(d * 2 * (t + 1), d * 2 * (t - 1)),
            "gpcm": adjacent(d * 2 * (t - 1), d * 2 * t),
        },
        "ID,MODEL,PAR1,PAR2,PAR3\nu,1PL,0.3,,\nv,2,2,1,\nw,3PL,1.5,0.4,0.2\nx,PC,2,1,0\ny,GPC,2,1,0\nz,GR,2,0,1": {
            "rasch": right(expit(t - 0.3)),
            "2pl": right(expit(2 * (t - 1))),
            **three_pl,
            "pcm": adjacent(t - 2, t - 1, t),
            "gpcm": adjacent(2 * (t - 1), 2 * t),
            "grm": graded(2 * t, 2 * (t - 1)),
        },
        "item,model,a,b,c,step_1,step_2\nx,rasch,,1,,,\ny,grm,2,0.5,,0,1": {
            "rasch": right(expit(t - 1)),
            "grm": graded(d * 2 * t, d * 2 * (t - 1)),
        },
    }


@pytest.mark.parametrize(("metric", "d"), [("logistic", 1), ("normal", 1.702)])
def test_each_layout_gives_its_programs_chances(save, metric, d):
    for text, expected in layouts(d).items():
        bank = read_bank(save(text), metric=metric)
        assert bank.model == list(expected), text
        for row, wanted in enumerate(expected.values()):
            assert chances(bank, row) == pytest.approx(wanted), text


def test_a_scale_moves_locations_and_leaves_slopes(save):
    bank = read_bank(save("item,model,a,step_1,step_2,dok\nx,gpcm,1.3,190,230,2"), scale=Scale(200, 10))
    assert (bank.a[0], bank.b[0], bank.steps.tolist(), bank.further) == (1.3, 1, [[-1, 3]], {"dok": ["2"]})


def test_steps_of_an_unnamed_model_are_asked_about(save):
    path = save('"",a,b1,b2\nx,1.5,-1,1')
    with pytest.raises(catsim.CatsimError, match="GRM or of the GPCM"):
        read_bank(path)
    assert [read_bank(path, model=model).model for model in ("grm", "gpcm")] == [["grm"], ["gpcm"]]


@pytest.mark.parametrize(("name", "models"), [("science_1000", {"3pl": 918, "gpcm": 82}), ("fatigue_95", {"grm": 95})])
def test_real_pools(shared, name, models):
    path = shared / f"blueprints/itempool_{name}.csv"
    bank, rows = read_bank(path), list(csv.DictReader(path.read_text().splitlines()))
    assert {model: bank.model.count(model) for model in bank.model} == models
    assert bank.names == [row["ID"] for row in rows] and bank.a.tolist() == [float(row["PAR1"]) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        "item,b\nx,-1.5\ny,0.25\n",
        "Item ID;Difficulty\nx;−1,5\ny;0,25\n",
        "a\tb\tc\td\n1\t-1.5\t0\t1\n1\t.25\t0\t1\n",
        '"a1" "d"\n"x" 1 1.5\n"y" 1 -0.25\n',
        "item,difficulty,b,true_b\nx,easy,-1.5,-1.4\ny,hard,0.25,0.3\n",
        "item,b,slope,slope_z\nx,-1.5,1.2,1\ny,0.25,0.9,-1\n",
        "; anchors\n1 -1.5 ; x\n2-2\t.25\n",
        "; ITEM title\n;ENTRY MEASURE ST ERROR DISCRM G NAME\n 1 -1.50 1 .1 1.2 1 x\n; 2 .25 0 .1 .7 1 y z\n",
    ],
)
def test_rasch_banks(save, text):
    bank = read_bank(save(text))
    assert bank.b.tolist() == [-1.5, 0.25] and bank.model == ["rasch"] * 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ID,MODEL,PAR1,PAR2,PAR3\nq1,3PL,1.9,-0.5,0.25", "not a Rasch bank: it holds 1 3PL item, .* TestDesign"),
        ("item,a,b,infit\nq1,1.7,0,1", "not a Rasch bank: it holds 1 2PL"),
        ("item,b,IRT_c\nq1,0,0.2", "1 3PL"),
        ("item,a,b1,b2\nq1,1,0,1", "1 GRM or GPCM"),
        ("item,alpha,delta,tau_1\nq1,1,0,-1", "1 GGUM"),
        ("item,b,tau1,tau2\nq1,1,-1,1", "tau1 looks like a parameter"),
        ("item,b,step1,step2\nq1,1,-1,1", "b as their mean"),
        ("item,a,b,c,d\nq1,1,0,0,0.9", "4PL"),
        ("item,a1,a2,d\nq1,1,0,1\nq2,0,1,1", "several dimensions"),
        ("item,(Intercept),z1,z2\nq1,1,1,0.3", "several dimensions"),
        ("item,a1,ak0,ak1,ak2,d0,d1,d2\nq1,1,0,1.4,2,0,1,1", "nominal"),
        ("item,model,b\nq1,2PL,0", "slope is missing"),
        ("ID,MODEL,PAR1,PAR2\nq1,1PL,1,0.5", "not those of its model"),
        ("item,d\nq1,1", "If d is an intercept"),
        ("item,difficulty\nq1,.8\nq2,.7\nq3,.5\nq4,.2", "proportions correct"),
        ("item,difficulty,measure\nq1,-1,-2\nq2,1,2", "--column b=difficulty or --column b=measure"),
        ("item,b\nq1,0\nq1,1", "twice"),
        ("code,b\nq3,0\nq1,1\nq3,2", "twice"),
        ("; ITEM\n;ENTRY MEASURE ST COUNT SCORE NAME\n1 .5 1 10 25 q1", "SCORE exceeds COUNT"),
        ("1\t-1\t; r1\n2\t0\t; r2\n3\t1\t; r3", "share no item"),
        ("b\n0\n1", "2 items against 3"),
        ("1 0.5 ; q2\n3 1", "entries are not their places"),
    ],
)
def test_a_bank_is_refused_for_what_it_is(save, text, words):
    with pytest.raises(catsim.CatsimError, match=f"bank.csv.*{words}"):
        catsim.calibrate_rasch(save(ANSWERS, "a.csv"), bank=save(text))


def held(responses, bank, layout=None):
    items = catsim.calibrate_rasch(responses, layout, bank=bank).items
    return {row["item"]: row["b"] for row in items if "banked" in row["flags"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"",b\nq3,0.5\nq9,1', {"q3": 0.5}),
        ('"",b\n1,-0.5\n2,0\n3,0.5', {"q1": -0.5, "q2": 0, "q3": 0.5}),
        ("id,code,b\n17,q2,0.5\n18,q7,1", {"q2": 0.5}),
        ("item,difficulty,measure\nq2,.8,-1\nq5,.7,-.5\nq6,.5,0\nq7,.2,1", {"q2": -1}),
        ("item,b,domain\nq3,0.5,", {"q3": 0.5}),
        ("1 0.5 ; q3", {"q3": 0.5}),
        ("2 0.5", {"q2": 0.5}),
        (";ENTRY MEASURE ST NAME\n1 .5 1 q2 long division\n;2 5.1 0 q1 sums", {"q2": 0.5}),
        (";ENTRY MEASURE ST NAME\n2 .5 1 I0002\n; 3 9999 -3 I0003", {"q2": 0.5}),
    ],
)
def test_links(save, text, expected):
    assert held(save(ANSWERS, "a.csv"), save(text)) == expected


def test_naming_the_intercept_as_b_does_not_reverse_its_sign(save):
    bank = save('"",items.a1,items.d,items.g,items.u\nq1,1,0.5,0,1')
    assert held(save(ANSWERS, "a.csv"), bank, Layout(columns={"b": "items.d"})) == {"q1": -0.5}


def test_entries_do_not_slide_when_an_item_is_dropped(save):
    with pytest.raises(catsim.CatsimError, match="With q1 left out"):
        held(save(ANSWERS, "a.csv"), save("2 0.5"), Layout(drop=["q1"]))


def test_our_anchors_link_by_name_in_any_order(save, tmp_path):
    patterns = ["1,0,0", "0,1,0", "0,0,1", "1,1,0", "1,0,1", "0,1,1", *["0,0,0", "1,1,1"] * 2, "1,0,0"]
    first = catsim.calibrate_rasch(save("\n".join(["q1,q2,q3", *patterns * 20]), "a.csv"))
    first.save_anchors(tmp_path / "x.anc")
    b = dict(zip(first.items["item"], first.items["b"], strict=True))
    again = held(save(ANSWERS.replace("q1,q2,q3", "q7,q1,q2"), "b.csv"), tmp_path / "x.anc")
    assert again == pytest.approx({"q1": b["q1"], "q2": b["q2"]}, abs=1e-4)


@pytest.mark.parametrize(
    "text",
    [
        "item,alpha,delta,tau_1,tau_2\nx,1.2,0.5,-1.1,-0.4\ny,1,0,-0.8,",
        "item,a1,b1,t1,t2\nx,1.2,0.5,1.1,0.4\ny,1,0,0.8,NA",
        "item,alpha,delta,tau1,tau2,tau3\nx,1.2,0.5,0,-1.1,-0.4\ny,1,0,0,-0.8,",
        "item,alpha,delta,tau1,tau2,tau3,tau4,tau5\nx,1.2,0.5,-1.1,-0.4,0,0.4,1.1\ny,1,0,0,-0.8,0,0.8,0",
        "item,alpha,delta,tau1,tau2,tau3,tau4,tau5\nx,1.2,0.5,-1.1,-0.4,0,0.4,1.1\ny,1,0,-0.8,0,0.8,,",
    ],
)
def test_ggum_thresholds_in_each_convention(save, text):
    bank = read_bank(save(text))
    assert bank.model == ["ggum"] * 2
    np.testing.assert_equal(np.column_stack(bank.statements), [[1.2, 0.5, -1.1, -0.4], [1, 0, -0.8, np.nan]])
