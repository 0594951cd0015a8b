"""The report, the trace and the pipeline cache, from the commands."""

import json
from collections import Counter
from html.parser import HTMLParser
from itertools import pairwise

import pytest
from harness import ONE_RUN, Graph, compile_model, inspect, succeed

HOSTILE = "<script>alert('x')</script>&amp;\"'</title></svg>{0}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.ids, self.links, self.text = Counter(), set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.ids |= {value for name, value in attributes if name == "id"}
        self.links |= {value for name, value in attributes if name in ("href", "src")}

    def handle_data(self, text):
        self.text += text


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    g, folder = Graph(), tmp_path_factory.mktemp("inside")
    x = g.random(1, 3, 8, 8)
    y = g.Softmax(g.Conv(g.Relu(g.Conv(x, g.weight(8, 3, 3, 3))), g.weight(4, 8, 3, 3)))
    g.nodes[0].name = HOSTILE
    return compile_model(g.model(y), folder, "--report", folder / "report.html")


def test_report_stands_alone_and_keeps_names_as_text(pack):
    page, variants = Page(pack.with_name("report.html").read_text()), inspect(pack)["variants"]
    assert not page.tags["script"] and page.tags["rect"]
    assert page.links and page.links <= {f"#{name}" for name in page.ids}
    assert f"{HOSTILE} Conv, Relu_1 Relu" in page.text
    assert page.text.count("void main()") >= sum(variant["kernels"] for variant in variants)


def test_trace_has_each_dispatch_of_each_run_in_order(pack, tmp_path):
    trace = tmp_path / "trace.json"
    succeed("vkpack", "bench", pack, "--runs", 3, "--variant", "portable", "--trace", trace)
    events = json.loads(trace.read_text())["traceEvents"]
    dispatches = [event for event in events if "nodes" in event["args"]]
    assert len(dispatches) == 3 * inspect(pack)["variants"][-1]["dispatches"]
    assert any(HOSTILE in event["args"]["nodes"] for event in dispatches)
    assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-6 for a, b in pairwise(dispatches))


def test_second_load_uses_the_saved_cache(pack, tmp_path):
    bench = "vkpack", "bench", pack, *ONE_RUN, "--json", "--cache", tmp_path / "cache"
    assert [json.loads(succeed(*bench))["used_cache"] for _ in range(2)] == [False, True]
