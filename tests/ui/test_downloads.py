from streamlit.runtime.media_file_storage import MediaFileKind
from streamlit.runtime.memory_media_file_storage import MemoryMediaFileStorage

from survcore.ui.downloads import media_type


def test_a_large_file_that_changes_by_one_byte_is_served_anew():
    storage, old = MemoryMediaFileStorage("/media"), bytes(3 * 2**20)
    for content in old, old[:200_000] + b"1" + old[200_001:]:
        kind = media_type("text/html", content)
        address = storage.load_and_get_id(content, kind, MediaFileKind.DOWNLOADABLE, "report.html")
        assert storage.get_file(address).content == content
