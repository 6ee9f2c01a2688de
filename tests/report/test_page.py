import json
import re
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import huggingface_hub
import pytest

from dhd_jax import Detector
from dhd_jax.inference.stored import load_trained
from dhd_jax.training.finishing import finish
from tests.support import opened

HOSTILE = '<script>"$x^$" & {{ 7*7 }}</script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.sources = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def test_a_run_ends_with_a_whole_report_that_needs_no_other_file(trained):
    page, scores = Page(trained / "report.html"), json.loads((trained / "scores.json").read_text())["student"]
    assert {"Training", "Classes", "Confusion", "Best frames", "Worst frames", "Sampling points"} <= set(page.texts)
    assert len(page.sources) > 4 and all(source.startswith("data:image/") for source in page.sources)
    assert (
        f"mAP {scores['map']:.1f} (AP50, area)" in page.texts and f"{scores['best_f1']['min_score']:.3f}" in page.texts
    )
    matrix = (trained / "report.html").read_text().split("</thead>")[1].split("</table>")[0].split("<tr>")[1:-1]
    counted = {re.search("<th>(.*?)</th>", row)[1]: sum(map(int, re.findall(r">(\d+)</td>", row))) for row in matrix}
    assert {name: count for name, count in counted.items() if count} == {
        name: found["boxes"] for name, found in scores["classes"].items()
    }


def test_names_stay_text(trained, data, tmp_path):
    network, division = load_trained(trained), opened(data).divide()
    classes = [category._replace(name=f"{HOSTILE}{category.id}") for category in network.classes]
    frames = [
        replace(frame, image=frame.image.rename(frame.image.with_stem(f"<b>{n}")))
        for n, frame in enumerate(division.scored)
    ]
    (run := tmp_path / "<i>").mkdir()
    finish(run, {"student": network._replace(classes=classes)}, division._replace(scored=frames))
    page = Page(run / "report.html")
    assert not page.tags & {"script", "i"} and any(HOSTILE in text for text in page.texts)
    assert any(text.startswith("<b>") for text in page.texts)


def test_the_best_threshold_is_the_default_from_a_folder_and_from_the_hub(dhd, trained, rooms, tmp_path, monkeypatch):
    threshold = json.loads((trained / "scores.json").read_text())["student"]["best_f1"]["min_score"]
    assert dhd("predict", trained, rooms / "images", "--out", tmp_path, "--no-pictures").status == 0
    least = min(record["score"] for record in json.loads((tmp_path / "detections.json").read_text()))
    assert threshold != 0.5 and least == pytest.approx(threshold, abs=0.02) and least >= threshold

    def download(name, file, revision="main"):
        if not (trained / file).exists() or file in withheld:
            raise huggingface_hub.errors.EntryNotFoundError(file)
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        return shutil.copy(trained / file, tmp_path / name)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    withheld = []
    assert Detector.load("someone/scored").min_score == threshold
    withheld.append("scores.json")
    assert Detector.load("someone/unscored").min_score == 0.5
