from playwright.sync_api import expect


def test_a_sample_far_down_the_list_opens_at_the_top_of_its_page(visit):
    visitor = visit(width=390, height=844)
    visitor.press("Liver disease")
    visitor.sees("418 patients: 161 died")
    expect(visitor.main.get_by_text("418 patients: 161 died")).to_be_in_viewport()
