import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tools.bench.folders import fill_once


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VKMLC_CACHE_DIR", str(tmp_path / "cache"))


def test_callers_at_the_same_time_share_one_filling():
    drafts = []

    def fill(draft):
        drafts.append(draft)
        time.sleep(0.1)
        (draft / "file").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        texts = pool.map(lambda _: (fill_once("a", fill) / "file").read_text(), range(4))
    assert list(texts) == ["whole"] * 4 and len(drafts) == 1


def test_a_failed_filling_is_not_kept():
    with pytest.raises(FileNotFoundError):
        fill_once("a", lambda draft: (draft / "missing").read_text())
    assert (fill_once("a", lambda draft: (draft / "file").touch()) / "file").exists()
