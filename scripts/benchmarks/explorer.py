"""The size of the explorer's page for a 40-token prompt, and how long Chromium takes to draw it."""

import shutil

from harness import Turn
from measuring import Figures
from playwright.sync_api import sync_playwright

SENTENCE = (
    "The committee, which met in Brussels on Tuesday, said that the new rules on fishing "
    "would come into force next spring unless the smaller member states raised serious objections."
)
# Seconds from the start of the navigation to the end of the first frame that holds attention lines.
STOPWATCH = """
window.drawn = new Promise((resolve) => {
  const check = () => document.querySelector(".links path")
    ? setTimeout(() => resolve(performance.now() / 1000))
    : requestAnimationFrame(check);
  requestAnimationFrame(check);
});
"""


def open_page(turn: Turn) -> Figures:
    turn.provide(f"inspect '{SENTENCE}' --to de --beams 4 -o page.html")
    page = turn.folder / "page.html"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1920, "height": 1080})
        tab.add_init_script(STOPWATCH)
        tab.goto(page.as_uri())
        return {"seconds": tab.evaluate("drawn"), "MB": page.stat().st_size / 1e6}


ROWS = {"open": lambda bench, name: bench.compare(name, {"minnlp": open_page})}
