import io
import zipfile
from datetime import timedelta

import pandas as pd
import pyreadstat
import pytest

from survcore import InputError, load
from survcore.importer import Reading, reading_of_format_1
from tests.importer.tables import assert_outcome, csv, dates, told, trial

TRIAL = trial(50)


def workbook(edit, frame=TRIAL):
    data = io.BytesIO()
    with pd.ExcelWriter(data, engine="xlsxwriter") as writer:
        frame.to_excel(writer, sheet_name="Patients", index=False)
        edit(writer.sheets["Patients"], writer.book)
    return data.getvalue()


@pytest.mark.parametrize("column", [0, 16383])
@pytest.mark.slow
def test_a_formatted_blank_in_the_last_row_does_no_harm(column):
    data = workbook(lambda sheet, book: sheet.write_blank(1_048_575, column, None, book.add_format({"bold": True})))
    assert_outcome(load(data), TRIAL)


def test_a_stray_cell_far_away_is_refused_by_its_place():
    with pytest.raises(InputError, match="row 99,001 and column 1,000"):
        load(workbook(lambda sheet, _: sheet.write(99_000, 999, "x")))


@pytest.mark.slow
def test_a_stray_cell_does_not_stop_an_analysis_saved_in_format_1():
    data = workbook(lambda sheet, _: sheet.write(20_000, 259, "x"))
    with pytest.raises(InputError, match="stray cells"):
        load(data)
    choices = {"id": "id", "time": "time", "event": "status", "event_values": ["1"]}
    reading = Reading.from_dict(reading_of_format_1(data, "old", choices, ["age"]).to_dict())
    assert_outcome(load(data, reading=reading), TRIAL)


def test_a_stray_cell_far_away_in_open_document(tmp_path):
    TRIAL.to_excel(path := tmp_path / "trial.ods", index=False, engine="odf")
    stray = (
        b'<table:table-row table:number-rows-repeated="98949"><table:table-cell/></table:table-row><table:table-row>'
        b'<table:table-cell table:number-columns-repeated="999"/>'
        b'<table:table-cell office:value-type="float" office:value="1"/></table:table-row></table:table>'
    )
    data = io.BytesIO()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(data, "w") as changed:
        for name in source.namelist():
            changed.writestr(name, source.read(name).replace(b"</table:table>", stray))
    with pytest.raises(InputError, match="row 99,001 and column 1,000"):
        load(data.getvalue())


def test_hidden_rows_and_sheets_are_told():
    def hide(sheet, book):
        sheet.set_row(4, options={"hidden": True})
        book.add_worksheet("Withdrawn").hide()

    cohort = load(workbook(hide))
    assert_outcome(cohort, TRIAL)
    assert "with any hidden or filtered rows" in told(cohort)
    assert "of 'Patients' and 'Withdrawn'" in told(cohort)


def test_durations_are_days():
    def durations(sheet, book):
        for row, time in enumerate(TRIAL["time"], 1):
            sheet.write_datetime(row, 1, timedelta(hours=int(time)), book.add_format({"num_format": "[h]:mm"}))

    cohort = load(workbook(durations))
    assert (cohort.unit, list(cohort.y["time"] * 24)) == ("days", pytest.approx(list(TRIAL["time"])))


def test_an_error_in_place_of_a_date_of_death_is_asked_about():
    frame = pd.DataFrame({"dx date": dates(0 * TRIAL["time"]), "death date": dates(TRIAL["time"])})
    frame = frame.assign(**{"last seen": frame["death date"]}).mask(
        pd.DataFrame({"death date": TRIAL["status"] == 0}).reindex(columns=[*frame, "last seen"], fill_value=False)
    )
    with pytest.raises(InputError, match="#VALUE!"):
        load(workbook(lambda sheet, _: sheet.write_formula(3, 1, "=A1+1", None, "#VALUE!"), frame))


@pytest.mark.parametrize(
    ("write", "stated", "epoch", "unit"),
    [
        (pyreadstat.write_dta, "%tdDD/NN/CCYY", "1960-01-01", "D"),
        (pyreadstat.write_dta, "%tcDDmonCCYY_HH:MM", "1960-01-01", "ms"),
        (pyreadstat.write_dta, "%10.0g", "1960-01-01", "D"),
        (pyreadstat.write_xport, "WORDDATE18.", "1960-01-01", "D"),
        (pyreadstat.write_sav, "MOYR8", "1582-10-14", "s"),
    ],
)
def test_dates_are_counted_from_their_own_programs_epoch(write, stated, epoch, unit, tmp_path):
    began = dates(0 * TRIAL["time"]).astype("M8[D]") - pd.Series([epoch]).to_numpy().astype("M8[D]")
    frame = pd.DataFrame({"dx_date": began.astype(f"m8[{unit}]").astype(float), "last_fu": dates(TRIAL["time"])})
    write(frame.assign(dead=TRIAL["status"]), tmp_path / "trial", variable_format={"dx_date": stated})
    assert_outcome(load(tmp_path / "trial"), TRIAL)


def test_windows_text_with_a_run_of_dashes_opens():
    data = ("Registry ———— 2020\n" + csv(TRIAL).decode()).encode("cp1252")
    assert_outcome(load(data), TRIAL)
