from tests.browser.test_data import pick
from tests.importer.tables import csv
from tests.importer.test_design import STUDY


def test_weights_a_cluster_and_a_later_treatment_are_chosen(visit, tmp_path):
    (tmp_path / "study.csv").write_bytes(csv(STUDY.rename(columns={"w": "share"})))
    visitor = visit(height=720)
    visitor.upload(tmp_path / "study.csv")
    visitor.main.get_by_text("Sampling weights, clusters").click()
    visitor.settle()
    pick(visitor, "Sampling weights", "share")
    pick(visitor, "Cluster", "centre")
    pick(visitor, "Happens during follow-up", "wait")
    visitor.reload()
    visitor.main.get_by_text("How the file was read").click()
    visitor.sees("because it is a sampling weight: 'share'")
    visitor.sees("because it is the cluster: 'centre'")
    visitor.sees("'wait' happens during follow-up, and counts only from then on")
