import gzip
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlwt

from survcore import InputError, load, load_sample
from survcore.importer import SAMPLES, Choices, read_sheet
from survcore.importer.formats import sources, workbook
from tests.importer.tables import assert_outcome, assert_same, csv, text, told, trial

PBC = pd.read_csv(SAMPLES["pbc"].path, keep_default_na=False, na_values=[""])
HEADER, *ROWS = csv(PBC).decode().splitlines()


def book(**sheets):
    data = io.BytesIO()
    with pd.ExcelWriter(data, engine="xlsxwriter") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
            writer.sheets[name].write(0, 0, "Registry export" if len(frame) else "")
    return data.getvalue()


def with_thousands(point, mark):
    def spell(value):
        return (
            f"{value:,.10g}".translate({ord(","): mark, ord("."): point}) if isinstance(value, int | float) else value
        )

    return csv(PBC.map(spell, na_action="ignore"), sep=";")


RESAVED = {
    "tabs": csv(PBC, sep="\t"),
    "bars": csv(PBC, sep="|"),
    "spaces": csv(PBC, sep=" ", na_rep="NA"),
    "decimal commas": csv(PBC, sep=";", decimal=","),
    "quoted decimal commas": csv(PBC, decimal=","),
    "thousands commas": with_thousands(".", ","),
    "thousands points": with_thousands(",", "."),
    "thousands spaces": with_thousands(",", "\u00a0"),
    "all quoted": csv(PBC, quoting=1),
    "space after each comma": csv(PBC, quoting=1).replace(b'","', b'", "'),
    "crlf": csv(PBC, lineterminator="\r\n"),
    "cr": csv(PBC, lineterminator="\r"),
    "byte-order mark": csv(PBC).decode().encode("utf-8-sig"),
    "utf-16": csv(PBC, sep="\t").decode().encode("utf-16"),
    "windows": csv(PBC).decode().encode("cp1252", "replace"),
    "capital names": csv(PBC.rename(columns=str.upper)),
    "titles": text("Liver trial, final", "Exported,2024-01-05", "", HEADER, *ROWS),
    "comments": text("#" + HEADER.replace(",", " name,"), "#" + ",".join("1" * 20), HEADER, *ROWS),
    "sep line": b"sep=;\n" + csv(PBC, sep=";"),
    "row of units": text(HEADER, ",days,,years" + "," * 16, *ROWS),
    "empty rows": text(HEADER, "", *ROWS[:9], "   ", "," * 19, *ROWS[9:], "", ""),
    "repeated header": text(HEADER, *ROWS[:50], HEADER, *ROWS[50:]),
    "total and remark": text(HEADER, *ROWS, "Total,801633" + "," * 18, "Source: the trial office"),
    "trailing separator": text(HEADER, *(f"{row}," for row in ROWS)),
    "trailing gaps omitted": text(HEADER, *(row.rstrip(",") for row in ROWS)),
    "row names": text(HEADER, *(f"{number},{row}" for number, row in enumerate(ROWS, 1))),
    "other gaps": csv(PBC, na_rep="[Not Available]"),
    "workbook": book(Patients=PBC),
    "parquet": PBC.to_parquet(),
    "frame": PBC,
    "indexed frame": PBC.set_index("Patient ID"),
    "nullable frame": PBC.convert_dtypes(),
}


@pytest.mark.parametrize("way", RESAVED)
def test_a_sample_saved_another_way_is_the_same_cohort(way):
    assert_same(load(RESAVED[way]), load_sample("pbc"))


@pytest.mark.parametrize(
    ("key", "patients", "events", "predictors"),
    [("gbsg2", 686, 299, 8), ("lung", 228, 165, 7), ("whas500", 500, 215, 13), ("pbc", 418, 161, 17),
     ("melanoma", 205, 57, 5), ("mgus", 1384, 115, 5), ("myeloma", 3882, 2769, 1), ("simulated", 300, 239, 5)],
)  # fmt: skip
def test_samples(key, patients, events, predictors):
    cohort = load_sample(key)
    assert (cohort.X.shape, cohort.n_events) == ((patients, predictors), events)
    assert cohort.unit in ("days", "months")


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_labels_name_the_roles_and_the_levels(write, tmp_path):
    frame = trial()
    coded = pd.DataFrame({"v1": frame["time"], "v2": 2 - frame["status"], "v3": frame["age"] % 3, "v4": frame["age"]})
    coded.loc[0, "v4"] = 0
    labels = {"v2": {1: "Dead", 2: "Alive"}, "v3": {0: "Mild", 1: "Moderate", 2: "Grave"}, "v4": {0: "Unknown"}}
    names = ["Follow-up in months", "Vital status", "Severity", "Age"]
    write(coded, tmp_path / "trial", column_labels=names, variable_value_labels=labels)
    cohort = load(tmp_path / "trial")
    assert_outcome(cohort, frame)
    assert (cohort.unit, list(cohort.X["v3"].cat.categories)) == ("months", ["Mild", "Moderate", "Grave"])
    np.testing.assert_array_equal(cohort.X["v4"], [np.nan, *frame["age"][1:]])
    assert_outcome(load(tmp_path / "trial", event_values=[1]), frame)


def test_sas_transport_zeros_are_events(tmp_path):
    frame = trial()
    adam = pd.DataFrame({"USUBJID": frame["id"], "AVAL": frame["time"], "CNSR": 1 - frame["status"]})
    pyreadstat.write_xport(adam, tmp_path / "adtte.xpt")
    assert_outcome(load(tmp_path / "adtte.xpt"), frame)


def test_the_sheet_with_patients_is_found_or_asked_for():
    glossary = pd.DataFrame({"Variable": ["time", "status"], "Meaning": ["Days", "Died"]})
    assert load(book(About=glossary, Patients=trial(), Spare=pd.DataFrame())).choices["sheet"] == "Patients"
    two = book(North=trial(30), South=trial(40))
    with pytest.raises(InputError, match=r"(?s)sheet='North'.*sheet='South'"):
        load(two)
    assert len(load(two, sheet="South")) == 40


def test_a_merged_cell_holds_for_each_of_its_rows():
    data = io.BytesIO()
    with pd.ExcelWriter(data, engine="xlsxwriter") as writer:
        trial(4)[["time", "status"]].assign(arm=["", "", "", "B"]).to_excel(writer, sheet_name="S", index=False)
        writer.sheets["S"].merge_range("C2:C4", "A")
    assert list(load(data.getvalue()).X["arm"]) == list("AAAB")


def test_open_document_gives_the_same_cohort_but_refuses_merged_rows(tmp_path):
    PBC.to_excel(path := tmp_path / "pbc.ods", index=False, engine="odf")
    assert_same(load(path), load(csv(PBC)))
    trial(4).assign(site="A").set_index(["site", "age"]).to_excel(path, engine="odf")
    with pytest.raises(InputError, match="merged over several rows"):
        load(path)


def test_old_excel_gives_the_same_cohort(tmp_path):
    old = xlwt.Workbook()
    sheet = old.add_sheet("Patients")
    for (row, column), cell in np.ndenumerate([PBC.columns, *PBC.astype(object).to_numpy()]):
        sheet.write(row, column, None if pd.isna(cell) else cell)
    old.save(path := tmp_path / "pbc.xls")
    assert_same(load(path), load(csv(PBC)))


@pytest.mark.parametrize("symbol", ["−", "≥", "µ", "\x1b[0m", "℃ № ✅"])
def test_sound_utf8_is_never_taken_for_another_encoding(symbol):
    lung = pd.read_csv(SAMPLES["lung"].path)
    loss = lung.pop("Weight loss (lb)")
    written = loss.map("{:g}".format, na_action="ignore").str.replace("-", "−")
    cohort = load(csv(lung.assign(loss=written, kind=lung["Sex"] + symbol)))
    np.testing.assert_array_equal(cohort.X["loss"], loss)
    assert list(cohort.X["kind"].cat.categories) == [f"Female{symbol}", f"Male{symbol}"]


def test_the_encoding_is_shown_and_can_be_chosen():
    data = "time;status;płeć\n5;1;żeńska\n7;0;męska".encode("cp1250")
    cohort = load(data, encoding="cp1250")
    assert list(cohort.X["płeć"]) == ["żeńska", "męska"]
    assert "cp1250" in told(cohort)


def test_a_comma_that_could_be_either_mark_is_asked_about():
    data = text("time;status", "1,250;1", "2,500;0")
    with pytest.raises(InputError, match="decimals or thousands"):
        load(data)
    assert [load(data, decimal=mark).y["time"][0] for mark in ",."] == [1.25, 1250]


def test_a_file_without_a_header_keeps_its_first_row():
    cohort = load(text("5,1", "7,0", "9,1"), time="Column 1", event="Column 2", event_values=[1])
    assert list(cohort.y["time"]) == [5, 7, 9]


def test_a_fuller_repeat_of_the_header_does_not_hide_the_rows_above_it():
    rows = [f"{n},{n % 2},{50 + n},1,2" for n in range(2, 12)]
    assert len(load(text("time,status,,,", *rows[:6], "time,status,a,b,c", *rows[6:]))) == 10


def test_a_row_with_a_stray_separator_is_excluded_by_its_number():
    cohort = load(text("Title", "id,age,time,status", "a,50,5,1", "", "b,6,1,7,0", "c,70,9,0", "d,55,3,1"))
    assert list(cohort.ids) == ["a", "c", "d"]
    assert list(cohort.excluded["row"]) == [5]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"time,status\n", "no rows"),
        (text("time,status,note", '5,1,"tall', "7,0,x", '9,1,y"', "3,1,z"), "row 2 is not closed"),
        (text("time,age,status", "5,60,1", "age,time,status", "50,9,1"), "Row 3 repeats the header"),
        (b"%PDF-1.7", "document"),
        (b"\x1f\x8b\x08", "compressed"),
        (book(Patients=trial(5))[:900], "damaged"),
        (b"$FL2 cut short", "damaged"),
        ("no such file.csv", "cannot be opened"),
        (42, "Give a path"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_files_get_their_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        load(data)


def test_input_past_a_limit_is_refused_before_a_table_is_built(monkeypatch):
    monkeypatch.setattr(sources, "build_sheet", None)
    with pytest.raises(InputError, match="1,000,000 rows"):
        load(b"time,status\n" + b"1,1\n" * 1_001_000)
    with pytest.raises(InputError, match="30,000 columns"):
        load(b"x," * 30_001 + b"\n" + b"1," * 30_001)
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks"):
        load(RESAVED["workbook"])
    monkeypatch.setattr(sources, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="MB"):
        load(SAMPLES["pbc"].path)


def test_names_that_begin_like_a_month_are_not_dates():
    frame = trial().join(pd.DataFrame({f"marker {number}": trial()["age"] + number for number in range(1000, 1200)}))
    assert "marker 1100" in load(csv(frame)).X


R_FILES = Path(__file__).with_name("r")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "choices"), [("kinds.rds", {}), ("workspace.RData", {"sheet": "d"})])
def test_r_files_keep_their_types(name, choices):
    sheet = read_sheet(R_FILES / name, None, Choices.of(choices))
    assert {name: column.cells[:3].to_pylist() for name, column in sheet.columns.items()} == {
        "id": ["P01", "P02", "P03"], "status": ["Dead", "Alive", "Dead"], "span": ["7", "14", "21"],
        "grade": ["3", "1", "2"], "n": ["1", None, "3"], "site": ["Zürich", None, "a"],
        "day": ["2020-01-31", "2020-02-01", None], "at": [f"2020-06-01 0{hour}:00:00" for hour in range(3)],
        "sex": ["Male", "Female", "Male"], "months": ["5", "8", "9"], "died": ["1", "0", "1"],
    }  # fmt: skip
    assert (sheet["n"].label, sheet["grade"].labels.levels) == ("Positive nodes", ["3", "2", "1"])


def test_a_workspace_has_a_sheet_for_each_data_frame():
    with pytest.raises(InputError) as asked:
        load(R_FILES / "workspace.RData")
    assert list(asked.value.answers) == ["d", "labs", "surv"]
    with pytest.raises(InputError, match="'y' is a matrix or a Surv object"):
        load(R_FILES / "workspace.RData", sheet="surv")
    choices = {"time": "months", "event": "died", "entry": "", "predictors": ["grade", "albumin"]}
    cohort = load(R_FILES / "workspace.RData", sheet="d", join={"sheet": "labs"}, **choices)
    assert (cohort.X["grade"].dtype, cohort.X["albumin"][:2].tolist()) == ("category", [4.2, 3.1])


def test_a_compressed_file_is_read_within_the_limit(monkeypatch):
    data = gzip.compress(csv(trial()))
    assert_outcome(load(data), trial())
    with pytest.raises(InputError, match="damaged"):
        load(data[:-40])
    monkeypatch.setattr(sources, "MAX_BYTES", len(data) + 1)
    with pytest.raises(InputError, match="over the limit"):
        load(data)


def test_a_data_frame_that_is_kept_as_a_file_is_read_as_before():
    frame = trial().set_index("id").assign(score=np.r_[999, 1:200], grade=pd.Categorical(np.arange(200) % 3, [2, 1, 0]))
    assert_same(load(sources.open_source(frame, None).packed()), load(frame))


def test_a_data_frame_is_taken_as_it_is():
    frame = trial().assign(score=np.r_[[-1] * 5, 999, 3:197], centre=np.arange(200) % 4)
    X = load(frame.assign(grade=pd.Categorical(frame["age"] % 3, [2, 1, 0])), include=["score", "grade"]).X
    assert X[["score", "centre"]].equals(frame[["score", "centre"]].astype(float))
    assert list(X["grade"].cat.categories) == ["2", "1", "0"]


@pytest.mark.parametrize(
    ("stated", "third"), [("%tm", "2010-03-01"), ("%tqCCYY!qq", "2010-07-01"), ("%th", "2011-01-01")]
)
def test_statas_periods_are_dates_unless_an_earlier_reading_took_them_for_numbers(tmp_path, stated, third):
    first = 50 * {"m": 12, "q": 4, "h": 2}[stated[2]]  # of 2010
    frame = pd.DataFrame({"start": [first] * 4, "end": first + np.array([1, 3, 2, np.nan]), "death": [1, 0, 1, 0]})
    pyreadstat.write_dta(frame, path := tmp_path / "periods.dta", variable_format={"start": stated, "end": stated})
    cohort = load(path, start="start", time="end", event="death")
    assert (cohort.unit, cohort.y["time"][2]) == ("days", (pd.Timestamp(third) - pd.Timestamp("2010")).days)
    earlier = replace(cohort.reading, conventions=replace(cohort.reading.conventions, period_dates=False))
    assert read_sheet(path, None, Choices(), earlier)["end"].numbers.values[2] == first + 2
