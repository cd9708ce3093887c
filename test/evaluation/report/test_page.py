import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from support import bags
from support.detectors import write_constant_detector

HTML_NAME = "<img src=x onerror=alert(1)>{{7*7}}"
IMAGE_TOPIC = f"/a_camera_with_a_very_long_name_that_has_no_line_break_point/{HTML_NAME}/image_raw"


@pytest.fixture(scope="module")
def browser():
    executable_path = shutil.which("chromium") or shutil.which("google-chrome")
    if not executable_path:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable_path, args=["--disable-background-networking"]
        )


def open_report(browser, path, viewport_width):
    """Open `path`, and assert that it makes no network request, logs nothing and does not overflow."""
    page = browser.new_context(viewport={"width": viewport_width, "height": 800}, offline=True).new_page()
    requested_urls, console_messages = [], []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.on("console", lambda message: console_messages.append(message.text))
    page.goto(path.as_uri())
    assert [url for url in requested_urls if not url.startswith("data:")] == [path.as_uri()]
    assert not console_messages
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport_width
    assert page.evaluate("[...document.querySelectorAll('.metrics')].every(t => t.offsetWidth <= innerWidth)")
    return page


def test_report_renders_offline_at_each_width_and_escapes_names(browser, dyolo, tmp_path):
    boxes = [(HTML_NAME, (10, 10, 60, 60)), ("car", (100, 60, 180, 140)), ("car", (400, 400, 420, 420))]
    records = [
        record
        for index in range(0, 60, 10)
        for record in (
            bags.make_image_record(index, topic=IMAGE_TOPIC),
            bags.make_ground_truth_record(index, boxes),
        )
    ]
    records.append(bags.make_image_record(60, np.zeros((192, 320, 3), np.uint8), IMAGE_TOPIC))
    bag_path = bags.write_mcap(tmp_path / f"{HTML_NAME}.mcap", records)
    model_paths = [
        write_constant_detector(tmp_path / f"{name}.onnx", [[70, 50, 40, 40, *scores]], (HTML_NAME, "car"))
        for name, scores in ((HTML_NAME, (0.9, 0.1)), ("other", (0.1, 0.9)))
    ]
    report_path = tmp_path / "report.html"
    result = dyolo(
        "eval",
        bag_path,
        "--report",
        report_path,
        "--fail-under",
        0.9,
        *(f"--model={model_path}" for model_path in model_paths),
    )
    assert result.code == 3

    for viewport_width in (1280, 360):
        page = open_report(browser, report_path, viewport_width)
        assert page.inner_text("h1") == bag_path.name
        assert page.inner_text(".timeline h2") == f"Timeline of {IMAGE_TOPIC}"
        assert page.locator("#comparison table").first.locator("tbody th").all_inner_texts() == [
            HTML_NAME,
            "other",
        ]
        assert page.locator("#curves figcaption").all_inner_texts() == [HTML_NAME, "car"]
        assert page.locator(".confusion").count() == page.locator(".failed").count() == 2
        assert page.locator(".timeline .skipped").count() == page.locator(".timeline .chart").count() == 5
        assert f"detected as {HTML_NAME}" in page.inner_text(".result .gallery")
        assert page.evaluate("document.images.length && [...document.images].every(i => i.naturalWidth)")
        assert page.locator("[onerror], script").count() == 0


def test_unlabelled_bag_report_has_timeline_and_no_accuracy(browser, dyolo, red_model_path, tmp_path):
    bag_path = bags.write_mcap(tmp_path / "drive.mcap", [bags.make_image_record(0)])
    assert dyolo("eval", bag_path, "--model", red_model_path, "--report", tmp_path / "report.html").code == 0
    page = open_report(browser, tmp_path / "report.html", 360)
    assert page.locator(".timeline figcaption").all_inner_texts() == [
        "Visibility",
        "Objects by class\ncar",
        "Objects in a frame",
        "Latency, ms",
    ]
    assert "AP50" not in page.inner_text("body")
