"""The bank goes round: what is written is read again, as a bank and as a scenario's."""

import csv
import re
from dataclasses import replace

import numpy as np
import openpyxl
import pandas
import pytest
from scipy.special import expit, softmax
from support import ggum_answers, read_csv
from typer.testing import CliRunner

import catsim
from catsim import CatsimError, Table
from catsim.cli.app import app
from catsim.errors import CatsimWarning
from catsim.readers.banks import read_bank
from catsim.readers.inputs import read_bank_files
from catsim.readers.scale import Scale

PEOPLE, NODES = 250, np.array([-1.0, 0.3, 1.5])
NEW = {"rasch": [0.4], "2pl": [-0.3], "3pl": [0.2], "pcm": [-0.5, 0, 0.8], "gpcm": [-0.6, 0.5], "grm": [-1, 0, 1]}
SLOPED = ["2pl", "3pl", "gpcm", "grm"]


def chances(model, a, b, c, steps, theta):
    """People × categories, by the manual's formulas."""
    theta, steps = theta[:, None], [step for step in steps if step == step] or [b]
    if len(steps) == 1:
        p = c + (1 - c) * expit(a * (theta - steps[0]))
        return np.hstack([1 - p, p])
    z = np.pad(a * (theta - steps), [(0, 0), (1, 0)])
    return -np.diff(expit(z[:, 1:]), prepend=1, append=0) if model == "grm" else softmax(z.cumsum(axis=1), axis=1)


def curve(bank, row, theta=NODES):
    return chances(bank.model[row], bank.a[row], bank.b[row], bank.c[row], bank.steps[row], theta)


def sitting(bank, models, names=None, shift=(), people=PEOPLE):
    """Answers to a bank's first items and to a new one of each model, with their abilities and a key."""
    rng = np.random.default_rng(1)
    theta = rng.normal(size=people)
    rows = [row for row in range(min(len(bank.b), 8)) if bank.model[row]]
    tables = {(names or bank.labels)[row]: curve(bank, row, theta - (row in shift)) for row in rows}
    for model in models:
        a = 1.4 if model in SLOPED else 1
        tables[f"new_{model}"] = chances(model, a, 0, 0.2 * (model == "3pl"), NEW[model], theta)
    scores = {name: (rng.random((people, 1)) > p.cumsum(axis=1)).sum(axis=1) for name, p in tables.items()}
    key = {"item": [f"new_{model}" for model in models], "key": "", "model": models}
    answers = pandas.DataFrame({"id": np.arange(people) + 101} | scores)
    described = {f"new_{model}": f"new_{model} sums" for model in models if names and " " in names[0]}
    key["item"] = [described.get(name, name) for name in key["item"]]
    return answers.rename(columns=described), theta, pandas.DataFrame(key)


def calibrated(path, models, names=None, shift=(), scale=(0, 1), metric="logistic", further=None, people=PEOPLE):
    """With every new item accepted, since it is the writing that is under test."""
    files = list(path) if isinstance(path, tuple) else [path]
    bank = read_bank(read_bank_files(files), scale=Scale(*scale), metric=metric, model="grm")
    answers, theta, key = sitting(bank, models, names, shift, people)
    persons = pandas.DataFrame({"id": answers["id"], "theta": scale[0] + scale[1] * theta})
    options = {"persons": persons, "correction": "none", "scale": scale, "metric": metric}
    result = catsim.calibrate("grm", answers, bank=path, key=key.assign(**further or {}), **options)
    decisions = [decision and "accept" for decision in result.items["decision"]]
    items = Table.of({name: result.items[name] for name in result.items.columns} | {"decision": decisions})
    return replace(result, items=items), bank


def assert_goes_round(result, old, *paths, scale=(0, 1), metric="logistic"):
    result.save_bank(*paths)
    new = read_bank(read_bank_files(paths), scale=Scale(*scale), metric=metric)
    found = result.calibration.items
    added = np.flatnonzero(result.inputs.bank_row < 0)
    assert len(new.b) == len(old.b) + len(added)
    for row in np.flatnonzero(np.isfinite(old.b))[:20]:
        assert curve(new, row) == pytest.approx(curve(old, row), abs=1e-4)
    for row, j in enumerate(added, len(old.b)):
        assert pytest.approx(found.probabilities(NODES)[j, : found.categories[j]], abs=1e-3) == curve(new, row).T
    return new


def as_scenario(path, metric="logistic"):
    settings = f"[bank]\nfile = '{path.name}'\nmetric = '{metric}'\n[test]\nmin_items = 1\nmax_items = 1\n"
    settings += "[field_test]\nsize = 5\nper_examinee = 1\n[calibration]\nvalid_cases = 10\n"
    (scenario := path.with_suffix(".toml")).write_text(settings.replace("metric = 'logistic'\n", ""))
    return catsim.load(scenario).bank


LAYOUTS = {
    "item,b\nx,-0.50\ny,.5": ["rasch", "pcm", *SLOPED],
    "item,step_1,step_2\nx,-1,1\ny,0,": ["rasch", "pcm"],
    "item,model,a,b,c,step_1,step_2\nx,rasch,,1,,,\ny,grm,2,0.5,,0,1": ["rasch", "pcm", *SLOPED],
    "item,a,b,c,d\nx,1.5,0.4,0.2,1\ny,1,0,0,1": SLOPED,
    '"",a1,d\n"x",1.5,-0.6\n"y",1,0': SLOPED,
    '"",items.a1,items.d1,items.d2,means\nx,1.5,1,-0.6,0\ny,1,1,0,0': SLOPED,
    '"",a,b,g,u\nx,1.5,0.4,0.2,1\ny,1,0,0,1': SLOPED,
    '"",a,b1,b2\nx,1.5,-1,1\ny,1,0,1': SLOPED,
    '"",x.a1,x.d,x.g,x.u,y.a1,y.d,y.g,y.u,GroupPars.MEAN_1\npar,1.5,-0.6,0.2,1,1,0,0,1,0': SLOPED,
    '"",par\nx.a1,1.5\nx.d,-0.6\ny.a1,1\ny.d,0\nGroupPars.MEAN_1,0\nGroupPars.COV_11,1': SLOPED,
    '"",Dffclt,Dscrmn\nx,0.4,1.5\ny,0,1': ["2pl", "3pl"],
    '"",c.i,beta.1i,beta.2i\nx,0.2,-0.6,1.5\ny,0,0,1': ["2pl", "3pl"],
    '"",(Intercept),z1\nx,0.6,1.5\ny,0,1': ["2pl"],
    '"",beta.i,beta\nx,0.6,1\ny,0,1': ["rasch"],
    '"",Extrmt1,Extrmt2,Dscrmn\nx,-1,0.5,2\ny,0,1,1': ["2pl", "grm"],
    '"",beta.1,beta.2,beta\nx,-1,0.5,2\ny,0,1,1': ["2pl", "grm"],
    '"",Catgr.1,Catgr.2,Dscrmn\nx,1,0.5,2\ny,0,1,1': ["2pl", "gpcm", "pcm"],
    "item,alphaj,betaj1,betaj2\nx,2,-1,0.5\ny,1,0,1": ["grm"],
    "item,alphaj,bj,c1,c2\nx,2,0.3,1,-0.5\ny,1,0,1,-0.5": ["grm"],
    "item,deltaj1,deltaj2\nx,1,0.5\ny,0,NA": ["gpcm"],
    "id,cats,model,par.1,par.2,par.3\nx,2,DRM,2,1,0.1\ny,3,GRM,2,-1,1": SLOPED,
    "ID,MODEL,PAR1,PAR2\nx,1PL,0.3,\ny,2PL,2,1": ["rasch", "pcm", *SLOPED],
    "ID,MODEL,PAR1,PAR2\nx,2,1,0\ny,2,2,1": SLOPED,
}


@pytest.mark.filterwarnings("ignore::catsim.errors.CatsimWarning")
@pytest.mark.parametrize("text", LAYOUTS)
def test_each_layout_goes_round_on_its_own_scale_and_metric(tmp_path, text):
    scale, metric = (1, 2), "normal"
    (path := tmp_path / "bank.csv").write_text(text)
    result, old = calibrated(path, LAYOUTS[text], scale=scale, metric=metric)
    new = assert_goes_round(result, old, tmp_path / "new.csv", scale=scale, metric=metric)
    assert (new.form, new.layout) == (old.form, old.layout) and new.names == result.items["item"]
    lines = (tmp_path / "new.csv").read_text().splitlines()
    assert all(any(re.fullmatch(f"{re.escape(line)}(,.*)?", other) for other in lines) for line in text.splitlines())
    assert as_scenario(tmp_path / "new.csv", metric).size == len(new.b)


def test_a_rating_scale_bank_takes_partial_credit_items(tmp_path):
    (path := tmp_path / "bank.csv").write_text("item,lambdaj,delta1,delta2\nx,0.3,-1,1\ny,0,-1,1\n")
    assert assert_goes_round(*calibrated(path, ["pcm"]), tmp_path / "new.csv").model == ["pcm"] * 3


@pytest.mark.parametrize(
    ("name", "models"),
    [
        ("banks/tcals-3pl.txt", ["3pl"]),
        ("blueprints/itempool_science_1000.csv", ["3pl", "gpcm"]),
        ("blueprints/itempool_reading_303.csv", ["3pl", "gpcm"]),
        ("blueprints/itempool_fatigue_95.csv", ["grm"]),
        ("winsteps-2026/ifile.txt", ["rasch"]),
        ("winsteps-2026/iafile.txt", ["rasch"]),
        ("winsteps-2016/lsat-ifile.txt", ["rasch"]),
    ],
)
@pytest.mark.filterwarnings("ignore::catsim.errors.CatsimWarning")
def test_real_banks_go_round(shared, tmp_path, name, models):
    path = tmp_path / f"new{(shared / name).suffix}"
    new = assert_goes_round(*calibrated(shared / name, models), path)
    old = (shared / name).read_bytes().splitlines()
    lines = [line for line in path.read_bytes().splitlines() if not line.startswith(b"; item ")]
    assert all(map(bytes.startswith, lines, old)) and as_scenario(path).size == len(new.b)


@pytest.mark.parametrize(
    ("text", "encoding", "added"),
    [
        (
            'Our bank\r\n\r\nItem;Difficulty;Notiz\r\nx;-0,50; schön\r\ny;,5;"a;\nb"\r\n',
            "cp1252",
            r"new_rasch;0,\d+;\r\n",
        ),
        ('"b" "se"\n"x"  -.5 0.1\n"y" .5 NA', "utf_8", r"\nnew_rasch 0\.\d+ 0\.1\d+\n"),
        ("item\tb\t\nx\t-.5\t\n\ny\t.5\t\n", "utf_16", r"new_rasch\t0\.\d+\t\n"),
        ('"","item","b"\n"1","x",-.5\n"2","y",.5\n"3","x",-.5\n', "utf_8_sig", r"4,new_rasch,0\.\d+\n"),
    ],
)
def test_a_text_file_keeps_every_character(tmp_path, text, encoding, added):
    (path := tmp_path / "bank.csv").write_bytes(text.encode(encoding))
    assert_goes_round(*calibrated(path, ["rasch"]), tmp_path / "new.csv")
    written = (tmp_path / "new.csv").read_bytes()
    assert written.startswith(path.read_bytes()) and re.fullmatch(added, written.decode(encoding)[len(text) :])
    wider = assert_goes_round(*calibrated(path, ["2pl"], further={"author": "Łukasz"}), tmp_path / "wider.csv")
    assert wider.further["author"][-1] == "Łukasz"


def test_totals_under_a_bank_are_not_kept_and_a_listed_item_is_filled_in(tmp_path):
    (path := tmp_path / "bank.csv").write_text("item,b,dok\nx,-1,1\nnew_rasch,,3\ny,2,2\nMean,0.5,2\n")
    result, _ = calibrated(path, ["rasch"])
    result.save_bank(tmp_path / "new.csv")
    assert re.fullmatch(r"item,b,dok\nx,-1,1\nnew_rasch,0\.\d+,3\ny,2,2\n", (tmp_path / "new.csv").read_text())


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".tsv"])
def test_other_formats_keep_text_as_text(tmp_path, suffix):
    frame = pandas.DataFrame({"item": ["007", "1.10"], "b": [-0.5, 0.123456789012], "=note": ["=1+1", None]})
    result, old = calibrated(frame_file(frame, tmp_path / "bank.parquet"), ["rasch"], further={"author": "=cmd()"})
    new = assert_goes_round(result, old, path := tmp_path / f"new{suffix}")
    assert new.names[:2] == ["007", "1.10"] and new.b[1] == 0.123456789012
    assert new.further == {"=note": ["=1+1", "", ""], "author": ["", "", "=cmd()"]}
    if suffix == ".xlsx":
        assert {cell.data_type for row in openpyxl.load_workbook(path).active for cell in row} == {"s", "n"}
        assert_goes_round(*calibrated(path, ["2pl"]), tmp_path / "third.xlsx")
    if suffix == ".tsv":
        assert not re.search(r"(^|\s)=", path.read_text())


def frame_file(frame, path):
    Table.of(frame.to_dict("list")).export(path)
    return path


def test_the_keys_columns_join_the_banks_and_none_is_taken_for_a_parameter(tmp_path):
    (path := tmp_path / "bank.csv").write_text("item,b,Domain,DOK,se\nx,-1,alg,1,.1\ny,1,geo,2,.1\n")
    further = {"strand": "geo", "dok": "3", "difficulty": "hard", "a": "2", "content": "@ann"}
    result, old = calibrated(path, ["rasch"], further=further)
    assert assert_goes_round(result, old, tmp_path / "new.csv").strands == ["alg", "geo", "geo"]
    row = read_csv(tmp_path / "new.csv")[-1]
    assert list(row.items())[-3:] == [("key_difficulty", "hard"), ("key_a", "2"), ("key_content", "'@ann")]
    assert row["DOK"] == "3" and float(row["se"]) == pytest.approx(result.items["se"][-1], abs=1e-4)


def test_an_item_without_a_strand_is_dealt_to_one_by_the_next_scenario(tmp_path):
    (path := tmp_path / "bank.csv").write_text("item,b,strand\nx,-1,alg\ny,1,geo\n")
    assert "unassigned for 2 items" in calibrated(path, ["rasch", "pcm"])[0].save_bank(tmp_path / "new.csv")
    with pytest.warns(CatsimWarning, match="dealt to the other strands"):
        assert sorted(as_scenario(tmp_path / "new.csv").contents.strands) == ["alg", "alg", "geo", "geo"]


IFILE = "; ITEM\n;ENTRY MEASURE ST COUNT SCORE MODLSE G NAME\n     1   -.50  1   100    60    .20 0 {}\n" + (
    "     2    .50  1   100    40    .20 0 {}\n"
)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (IFILE.format("x long division", "y sums"), ["x", "y"]),
        (IFILE.format("x", "y"), ["x long division", "y sums"]),
        (IFILE.format("I0001", "I0002"), ["x", "y"]),
        ('; ITEM\n";","ENTRY","MEASURE","ST","NAME"\n" ",1,-.5,1,"x"\n" ",2,.5,1,"y"', None),
        ("1 -0.5\n2 0.5\n", ["x", "y"]),
        ("5 -0.5 ; x\n9 0.5 ; y", None),
    ],
)
def test_winsteps_files_go_round_and_link_as_they_did(tmp_path, text, names):
    (path := tmp_path / "bank.txt").write_text(text)
    result, old = calibrated(path, ["rasch"], names, further={"strand": "alg"})
    assert_goes_round(result, old, new := tmp_path / "new.txt")
    assert new.read_text().startswith(text) and re.search("; item new_rasch.*, strand: alg\n", new.read_text())
    again = catsim.calibrate_rasch(sitting(old, ["rasch"], names)[0], bank=new)
    assert again.items["b"] == pytest.approx(result.items["b"], abs=1e-4) and again.calibration.held.all()


def test_an_ifile_goes_round_with_its_sfile_or_as_one_table(tmp_path):
    (ifile := tmp_path / "i.txt").write_text(IFILE.format("x", "y"))
    (sfile := tmp_path / "s.txt").write_text("1 0 0\n1 1 -1\n1 2 1\n2 0 0\n2 1 0\n")
    result, old = calibrated((ifile, sfile), ["rasch", "pcm"])
    assert_goes_round(result, old, tmp_path / "i2.txt", tmp_path / "s2.txt")
    assert_goes_round(result, old, tmp_path / "one.csv")
    with pytest.raises(CatsimError, match="--bank-output twice"):
        result.save_bank(tmp_path / "i3.txt")
    sfile.write_text("0 0\n1 -1\n2 1\n")
    with pytest.raises(CatsimError, match="one rating scale for all items"):
        calibrated((ifile, sfile), ["pcm"])[0].save_bank(tmp_path / "i3.txt", tmp_path / "s3.txt")
    assert not (tmp_path / "i3.txt").exists()


GGUM2004 = "".join(
    f" ITEM#  {k} DELTA= {delta} ALPHA= 1.2\n THRESHOLD# 1 TAU= 0\n THRESHOLD# 2 TAU= -1.1\n THRESHOLD# 3 TAU= -0.4\n"
    for k, delta in ((1, -1), (2, 1))
)


@pytest.mark.parametrize(
    "text",
    [
        "item,alpha,delta,tau_1,tau_2\nS1,1.2,-1,-1.1,-0.4\nS2,1.2,1,-1.1,-0.4\n",
        "item,a1,b1,t1,t2\nS1,1.2,-1,1.1,0.4\nS2,1.2,1,1.1,0.4\n",
        "item,alpha,delta,tau1,tau2,tau3\n1,1.2,-1,0,-1.1,-0.4\n2,1.2,1,0,-1.1,-0.4\n",
        "item,alpha,delta,tau1,tau2,tau3,tau4,tau5\nS1,1.2,-1,-1.1,-0.4,0,0.4,1.1\nS2,1.2,1,-1.1,-0.4,0,0.4,1.1\n",
        GGUM2004,
        None,
    ],
)
def test_statements_go_round_in_each_convention(tmp_path, text):
    rng, path = np.random.default_rng(2), tmp_path / "bank.csv"
    scores = ggum_answers(rng, rng.normal(size=400), [(1.2, delta, [-1.1, -0.4]) for delta in (-1, 1, 0.3, -0.5)])
    path.write_text(text or "")
    answers = pandas.DataFrame(scores, columns=["S1", "S2", "S3", "S4"])
    result = catsim.calibrate_ggum(answers, bank=text and path, method="mmap")
    result.save_bank(tmp_path / "new.csv")
    assert (tmp_path / "new.csv").read_text().startswith(text or "item,alpha,alpha_se,delta")
    new = np.column_stack(read_bank(tmp_path / "new.csv").statements)
    assert new == pytest.approx(result.calibration.items.values, abs=1e-4)


def field_test(folder):
    """Six anchors in RIT, of which a3 has drifted by a logit; a sound new item, and one that is scored backwards."""
    rows = [f"a{k},{190 + 4 * k}.0,{'xy'[k % 2]}" for k in range(6)]
    (folder / "bank.csv").write_text("\n".join(["item,measure,strand", *rows, ""]))
    answers, _, _ = sitting(read_bank(folder / "bank.csv", scale=Scale(200, 10)), ["rasch", "2pl"], None, [3], 1500)
    answers = answers.assign(new_2pl=1 - answers["new_2pl"]).melt("id", var_name="item", value_name="score")
    answers.to_csv(folder / "a.csv", index=False)
    return rows


def test_only_accepted_items_join_and_a_drifted_one_is_marked(tmp_path, monkeypatch):
    old = field_test(tmp_path)
    flags = ["--scale", "200,10", "--bank-output", "new.csv", "--output", "x.anc"]
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(app, ["calibrate", "rasch", "a.csv", "--bank", "bank.csv", *flags])
    assert "gained 1 accepted item. Marked as drifted, and unchanged: a3." in done.output
    rows = read_csv(tmp_path / "new.csv")
    assert [",".join(list(row.values())[:3]) for row in rows[:6]] == old
    assert [row["item"] for row in rows if row["drifted"]] == ["a3"] and [row["item"] for row in rows[6:]] == [
        "new_rasch"
    ]
    assert float(rows[3]["new_b"]) == pytest.approx(212, abs=3) and 0.4 < float(rows[3]["new_b_se"]) < 1
    assert float(rows[6]["measure"]) == pytest.approx(204, abs=2)
    anchors = read_bank(tmp_path / "x.anc", scale=Scale(200, 10))
    assert anchors.names == ["a0", "a1", "a2", "a4", "a5", "new_rasch"] and anchors.entries[-1] == "7"

    again = catsim.calibrate_rasch(tmp_path / "a.csv", bank=tmp_path / "new.csv", scale=(200, 10), method="fixed-item")
    again.save_bank(tmp_path / "third.csv")
    assert [list(row) for row in read_csv(tmp_path / "third.csv")] == [list(row) for row in rows]


def test_without_a_bank_one_is_started(tmp_path):
    field_test(tmp_path)
    key = pandas.DataFrame({"item": [*(f"a{k}" for k in range(6)), "new_rasch", "new_2pl"], "key": "1", "dok": 2})
    result = catsim.calibrate("2pl", tmp_path / "a.csv", key=key, metric="normal")
    path = tmp_path / "first.csv"
    assert "Started a bank with 7 accepted" in result.save_bank(path)
    assert next(csv.reader(path.open())) == [*result.items.columns, "key", "dok"]
    bank = read_bank(path, metric="normal")
    assert bank.a == pytest.approx(result.calibration.items.a[:7], abs=1e-3) and as_scenario(path, "normal").size == 7


def test_no_input_is_overwritten(tmp_path):
    field_test(tmp_path)
    (tmp_path / "key.csv").write_text("item,key\nnew_rasch,\n")
    (tmp_path / "planned.csv").write_text("item,b\nx,0\ny,1\n")
    as_scenario(tmp_path / "planned.csv")
    files = {"bank": tmp_path / "bank.csv", "key": tmp_path / "key.csv", "scenario": tmp_path / "planned.toml"}
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    answers = tmp_path / "a.csv"
    result = catsim.calibrate_rasch(answers, scale=(200, 10), **files)
    for path in before:
        for save in (result.save_bank, result.save_anchors):
            with pytest.raises(CatsimError, match="never overwritten"):
                save(path)
    files["bank"].write_text("item,b\na0,5\n")
    with pytest.raises(CatsimError, match="changed since it was read"):
        result.save_bank(tmp_path / "new.csv")


@pytest.mark.parametrize(
    ("text", "output", "words"),
    [
        ('"",(Intercept),z1\nx,0.6,1.5\ny,0,1', "new.csv", "layout of R ltm's cannot hold new_3pl, a 3PL item"),
        ("1 -0.5 ; x\n2 0.5 ; y", "new.csv", "cannot hold new_3pl, a 3PL item, since it has no slopes"),
        ("item,b\nx,0\ny,1", "new.json", "end a bank's name with one of .csv"),
    ],
)
def test_a_bank_that_cannot_be_written_is_refused_before_the_work(tmp_path, monkeypatch, text, output, words):
    (path := tmp_path / "bank.csv").write_text(text)
    sitting(read_bank(path), ["3pl"])[0].to_csv(tmp_path / "a.csv", index=False)
    monkeypatch.setattr("calibration.calibrate", None)
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(app, ["calibrate", "3pl", "a.csv", "--bank", "bank.csv", "--bank-output", output])
    assert isinstance(done.exception, CatsimError) and words in str(done.exception)
