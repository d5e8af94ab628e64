import itertools
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import torch

from minnlp.errors import MinnlpError, MinnlpWarning, UsageError
from minnlp.internals import Grid, zero
from minnlp.internals.explorer import explore, plot_grid

PROMPT = "translate English to German: I have read the green book."
FORTY_TOKENS = (
    "translate English to German: The committee, which met in Brussels on Tuesday, said that the new rules "
    "on fishing would come into force next spring unless the smaller member states raised serious objections."
)
PHONE, LAPTOP = {"width": 390, "height": 760}, {"width": 1280, "height": 720}
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@pytest.fixture(scope="module")
def page(t5):
    return explore(t5, PROMPT, beams=3)


@pytest.fixture(scope="module")
def early_winner(t5):
    page = explore(t5, "translate English to German: Yesterday we finally sold the old house.", beams=4)
    assert len(page.findings.search) > len(page.findings.output)  # the search went on after it finished
    return page


@pytest.fixture(scope="module")
def long_page(t5):
    return explore(t5, FORTY_TOKENS)


@pytest.fixture(scope="module")
def trace(t5):
    return t5.trace(PROMPT, ["*.pattern", "logits"], beams=3)


@pytest.fixture(scope="module")
def window():
    if not CHROMIUM:
        pytest.skip("needs Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        tab, faults = browser.new_page(viewport=LAPTOP, has_touch=True), []
        tab.set_default_timeout(10_000)
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda message: faults.append(message.text))
        tab.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        yield tab, faults


@pytest.fixture
def show(window, tmp_path):
    """Opens a document from a file. An error in it, or a request for anything else, fails the test."""
    (tab, faults), numbers = window, itertools.count()
    faults.clear()
    tab.mouse.move(0, 0)

    def show(document, ready=".stage", size=LAPTOP, address=""):
        path = tmp_path / f"page{next(numbers)}.html"  # the same address again would not load it anew
        tab.set_viewport_size(size)
        path.write_text(document, encoding="utf-8")
        tab.goto(path.as_uri() + address)
        tab.wait_for_selector(ready)
        return tab

    yield show
    assert not faults


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)
    return tab.inner_text(".readout")


def first_share(tab):
    return float(re.search(r"([\d.]+)%", tab.inner_text(".readout"))[1]) / 100


def point_at_cell(tab, pattern, row, column):
    box = tab.locator(".cells").bounding_box()
    x, y = (column + 0.5) / pattern.shape[-1], (row + 0.5) / pattern.shape[-2]
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def area(tab, selector):
    box = tab.locator(selector).first.bounding_box()
    return box["width"] * box["height"]


def is_whole(tab, selector):
    """Whether nothing that matches has contents beyond its edges."""
    fits = "node => node.scrollWidth <= node.clientWidth + 1 && node.scrollHeight <= node.clientHeight + 1"
    return tab.eval_on_selector_all(selector, f"nodes => nodes.length > 0 && nodes.every({fits})")


SMALLEST_TYPE = """() => Math.min(...[...document.querySelectorAll("header *, main *")]
  .filter(node => node.checkVisibility() && [...node.childNodes].some(child => child.data?.trim()))
  .map(node => parseFloat(getComputedStyle(node).fontSize) * (node.getScreenCTM?.().a ?? 1)))"""
LABELS_ARE_WHOLE = """labels => labels.every(label => {
  const [inner, outer] = [label, label.closest(".labels")].map(node => node.getBoundingClientRect());
  const [start, end] = label.closest(".rows") ? ["left", "right"] : ["top", "bottom"];
  const isClipped = getComputedStyle(label).overflow !== "visible";
  return !isClipped && inner[start] >= outer[start] - 1 && inner[end] <= outer[end] + 1;
})"""


def svg_texts(picture, path):
    picture.save(path)
    return [node.text for node in ElementTree.parse(path).findall(".//{*}text")]


@pytest.mark.parametrize(
    ("kind", "name"),
    [("cross", "decoder.2.cross"), ("encoder", "encoder.2.self"), ("decoder", "decoder.2.self")],
)
def test_the_page_shows_the_traced_attention(page, trace, show, kind, name):
    tab, pattern = show(page.html()), trace[f"{name}_attention.pattern"]
    for field, value in {"kind": kind, "layer": 2, "head": 5}.items():
        tab.click(f'[data-field="{field}"][data-value="{value}"]')
    tab.hover(".queries .token >> nth=6")
    assert first_share(tab) == pytest.approx(float(pattern[5, 6].max()), abs=0.01)
    assert tab.inner_text(".share b") == page.findings.attention[kind].keys[pattern[5, 6].argmax()]

    tab.click('[data-field="head"][data-value="-1"]')
    tab.hover(".keys .token >> nth=2")
    assert first_share(tab) == pytest.approx(float(pattern.mean(0)[:, 2].max()), abs=0.01)


def test_it_opens_on_a_head_that_aligns_and_a_click_outlasts_the_pointer(page, show):
    tab = show(page.html())
    tab.click(".queries >> text=Buch")
    tab.hover(".queries >> text=habe")
    assert tab.inner_text(".readout").startswith("To write habe it looks at have")
    tab.hover("footer")
    tab.wait_for_selector(".readout >> text=To write Buch it looks at book")
    assert press(tab, "ArrowLeft").startswith("To write ·e ")


def test_the_overview_picks_a_head_and_the_matrix_a_cell(page, trace, show):
    tab = show(page.only("heads").html())
    assert tab.locator(".overview canvas").count() == 6 * 8 and not tab.locator("nav button").count()
    tab.click(f".overview canvas >> nth={3 * 8 + 1}")
    pattern = trace["decoder.3.cross_attention.pattern"][1]
    tab.mouse.move(*point_at_cell(tab, pattern, *divmod(int(pattern.argmax()), pattern.shape[1])))
    assert first_share(tab) == pytest.approx(float(pattern.max()), abs=0.01)


def test_candidates_lenses_and_positions_are_the_models(t5, page, trace, show):
    tab = show(page.html())
    press(tab, "3", *["ArrowLeft"] * len(trace.ids))
    assert tab.inner_text(".bars .name") == "Ich"
    assert first_share(tab) == pytest.approx(float(trace["logits"][0].softmax(-1).max()), abs=0.01)
    assert press(tab, "5", "ArrowRight", "ArrowUp").startswith("Read from layer 4: habe")

    tab.keyboard.press("PageDown")
    readings = tab.locator(".reading p").all_inner_texts()
    assert len(readings) == 7 and "green book" in readings[1] and readings[-1] == trace.text

    encoder, decoder = (stack.position_bias(4)[0, 1, 3, 1] for stack in (t5.model.encoder, t5.model.decoder))
    expected = f"2 tokens back, head 1 adds {encoder:.1f} in the encoder (bucket 2) and {decoder:.1f} in"
    assert expected.replace("-", "−") in press(tab, "7", "ArrowDown", "ArrowLeft")


def test_the_tree_holds_every_candidate_and_replays(t5, page, trace, show):
    tab = show(page.only("search").html())
    candidates = [candidate for step in trace.steps for candidate in step]
    assert tab.locator(".tree .node").count() == len(candidates)
    assert tab.locator(".tree .node.pruned").count() == sum(each.fate == "pruned" for each in candidates)
    assert tab.locator(".tree .node.winner span").all_inner_texts() == page.findings.output

    pruned = trace.steps[4][-1]
    readout = press(tab, "r", *["ArrowRight"] * 4, *["ArrowDown"] * 6)
    assert readout.startswith(t5.decode(list(pruned.ids))) and "Pruned at step 5" in readout
    assert tab.locator(".tree .node:visible").count() == sum(map(len, trace.steps[:5]))


def test_a_kept_hypothesis_is_dead_when_it_has_no_living_child(page):
    columns = page.findings.search
    for column, following in zip(columns, [*columns[1:], []], strict=True):
        living = {node.parent for node in following if node.fate != "pruned"}
        assert {place for place, node in enumerate(column) if node.fate == "kept"} == living
    assert any(node.fate == "dead" for column in columns for node in column)


def test_forty_tokens_fit_two_megabytes_and_a_projector(t5, long_page, show):
    assert len(t5.tokenizer.encode(FORTY_TOKENS)) == 40
    document = long_page.html()
    assert len(document.encode()) < 2_000_000
    tab = show(document)
    for view in "1234567":
        tab.keyboard.press(view)
        assert tab.eval_on_selector(".stage", "stage => stage.scrollHeight <= stage.clientHeight + 1"), view
        assert tab.eval_on_selector("body", "body => body.scrollWidth <= innerWidth"), view
    tab.keyboard.press("1")
    assert tab.eval_on_selector(".token", "token => parseFloat(getComputedStyle(token).fontSize)") >= 20
    assert tab.inner_text("#output") == long_page.findings.text and is_whole(tab, "#texts, #texts p")


@pytest.mark.parametrize("size", [PHONE, LAPTOP], ids=["phone", "laptop"])
def test_every_view_is_legible_and_nothing_is_clipped(page, long_page, show, size):
    for each in (page, long_page):
        tab = show(each.html(), size=size)
        for view in "1234567":
            tab.keyboard.press(view)
            assert tab.evaluate(SMALLEST_TYPE) >= 11, view
            assert is_whole(tab, "html, .readout"), view
        tab.keyboard.press("2")
        assert tab.eval_on_selector_all(".labels span", LABELS_ARE_WHOLE)
        pane, cell = (tab.locator(part).bounding_box() for part in (".matrix-pane", ".cell-marker"))
        assert 0 < cell["x"] - pane["x"] < pane["width"] and 0 < cell["y"] - pane["y"] < pane["height"]


def test_a_tap_shows_all_of_a_long_translation(long_page, show):
    tab = show(long_page.html(), size=PHONE)
    assert not is_whole(tab, "#output")
    tab.tap("#output")
    assert is_whole(tab, "#texts, #texts p")


def test_unknown_tokens_show_and_an_output_that_was_cut_off_says_so(t5, show, tmp_path):
    with pytest.warns(MinnlpWarning, match="cut off"):
        cut = explore(t5, "translate English to French: A good heart.", max_new_tokens=6, raw=True)
    tab = show(cut.html())
    assert tab.inner_text("#output") == "Un bon c<unk>ur …"
    assert tab.inner_text("#method") == "greedy, cut off at 6 tokens"
    assert tab.locator(".queries .word").last.text_content() == "␣c<unk>ur"
    readout = press(tab, "4", *["ArrowRight"] * 6)
    assert "Cut off at step 6" in readout and "Finished" not in readout
    tab.keyboard.press("6")
    assert tab.locator(".reading p").last.inner_text() == "Un bon c<unk>ur …"
    assert "the output, cut off" in svg_texts(cut.plot("search"), tmp_path / "tree.svg")


@pytest.mark.parametrize(
    ("view", "chart"), [("attention", ".token"), ("heads", ".cells"), ("positions", ".chart")]
)
def test_plus_enlarges_a_chart_and_minus_goes_back(page, show, view, chart):
    tab = show(page.only(view).html())
    at_first = area(tab, chart)
    for presses in (1, 2, 4):
        press(tab, *"+" * presses)
        assert area(tab, chart) > at_first and is_whole(tab, "html, .readout")
    press(tab, *"-" * 7)
    assert area(tab, chart) == pytest.approx(at_first)


@pytest.mark.parametrize("device", ["mouse", "touch", "remote"])
def test_the_replay_advances_by_any_device_and_ends_on_the_output(early_winner, show, device):
    findings, tab = early_winner.findings, show(early_winner.html(), address="#view=candidates")
    steps = findings.search

    def activate(selector):
        if device == "remote":
            return tab.keyboard.press("PageDown")
        return (tab.click if device == "mouse" else tab.tap)(selector, force=True)

    if device != "remote":
        activate("nav >> text=Search")
    activate(".replay")
    for step in range(1, len(steps) + 1):
        assert tab.locator(".tree .node:visible").count() == sum(map(len, steps[:step]))
        assert tab.locator(".hypothesis.winner").count() == (step <= len(findings.output))
        activate(".next")
    assert tab.inner_text(".hypothesis.winner").strip() == findings.text + "</s>"
    assert tab.inner_text(".readout").endswith("This is the output.")
    if device == "remote":
        assert press(tab, "PageDown").startswith("Read from layer")
    else:
        activate(".back")
        assert f"at step {len(steps)}" in tab.inner_text(".readout")


def test_the_selection_outlasts_a_change_of_head_kind_or_view(page, trace, show):
    tab, output = show(page.html()), page.findings.output
    tab.click(".keys >> text=green")
    assert press(tab, "ArrowUp", "h", "2", "1").startswith("green is looked at by")

    tab.keyboard.press("2")
    patterns = trace["decoder.3.cross_attention.pattern"]
    tab.mouse.click(*point_at_cell(tab, patterns, output.index("Buch"), 7))
    tab.click('[data-field="layer"][data-value="3"]')
    tab.click('[data-field="head"][data-value="1"]')
    cell = press(tab, "ArrowRight")
    assert re.fullmatch("To write Buch it gives .*% of its attention to read", cell)
    assert first_share(tab) == pytest.approx(float(patterns[2, output.index("Buch"), 7]), abs=0.01)
    assert press(tab, "1") == press(tab, *"kkk") == cell
    assert "wrote Buch" in press(tab, "3")
    assert "Buch\nKept" in press(tab, "4")
    assert press(tab, *"5672") == cell


def test_a_reload_keeps_the_view(page, show):
    tab = show(page.html())
    for keys in (["k", "h", "ArrowRight", "+", "2"], ["4", "r", "ArrowRight", "ArrowDown"]):
        press(tab, *keys)
        before = tab.inner_html("main")
        tab.reload()
        tab.wait_for_selector(".stage")
        assert tab.inner_html("main") == before
    tab.click("nav >> text=Positions")
    assert "view=positions" in tab.evaluate("location.hash")


def test_an_address_can_only_choose_among_the_pages_own_values(page, show):
    usual = show(page.html()).inner_html("main")
    address = "#view=help&kind=constructor&head=<img src=x>&token=999&layer=1.5&zoom=1e9&__proto__=1&step=%"
    tab = show(page.html(), address=address)
    assert tab.inner_html("main") == usual
    tab.evaluate("location.hash = 'view=candidates&token=0'")
    tab.wait_for_selector(".readout >> text=At step 1 the model wrote Ich")


def test_markup_stays_text_in_several_frames_of_a_notebook(page, show):
    text = """</script></title><!--<script>console.log("ran")</script><img src=x> "$data" &amp; \u2028."""
    findings = replace(page.findings, text=text, output=[text, *page.findings.output[1:]])
    marked = replace(page, prompt=text, findings=findings)
    tab = show(marked.only("candidates")._repr_html_() + page._repr_html_(), ready="iframe")
    first, second = (tab.frame_locator(f"iframe >> nth={index}") for index in (0, 1))
    assert first.locator("#texts p").all_text_contents() == [text, text]
    assert first.locator(".token").first.text_content() == text and not first.locator("img").count()
    second.locator("text=Search").click()
    assert second.locator(".tree").count() == 1 and not first.locator(".tree").count()
    second.locator(".replay").click()
    tab.keyboard.press("PageDown")
    assert "at step 2" in second.locator(".readout").inner_text() and "#" not in tab.url


def test_lines_are_drawn_when_the_first_layout_comes_late(page, show):
    """As it does for a frame in JupyterLab."""
    hiding = '<style id="hiding">body { display: none !important } html { height: 100vh }</style></head>'
    tab = show(page.only("search").html().replace("</head>", hiding, 1), ready="html")
    assert tab.locator('.links path[d^="M 0 0"]').count()
    tab.evaluate("hiding.remove()")
    tab.wait_for_selector('.links path:not([d^="M 0 0"])', state="attached", timeout=5000)


def test_a_sample_shows_its_own_token_however_unlikely(t5):
    with pytest.warns(MinnlpWarning, match="cut off at 3 tokens"):
        findings = explore(t5, PROMPT, sample=True, seed=0, temperature=50.0, max_new_tokens=3).findings
    chosen = [next(option for option in options if option.chosen) for options in findings.candidates]
    assert [option.label for option in chosen] == findings.output
    assert max(option.rank for option in chosen) > len(findings.candidates[0])
    assert [node.label for column in findings.search for node in column if node.winner] == findings.output


def test_edits_in_force_show(t5):
    with t5.edit(zero("decoder.0.cross_attention.pattern", heads=[2])):
        weights = explore(t5, "translate English to German: Yes.").findings.attention["cross"].weights
    assert not weights[0, 2].any() and weights[0, 1].any()


def test_what_a_page_cannot_show_is_refused(t5, page, tmp_path):
    with pytest.raises(MinnlpError, match=r"301 tokens.*at most 256"):
        explore(t5, "the " * 300)
    for message, mistake in {
        "16 beams": lambda: explore(t5, PROMPT, beams=17),
        "256 new tokens": lambda: explore(t5, PROMPT, max_new_tokens=257),
        "one prompt": lambda: explore(t5, [PROMPT]),
        "choose from attention": lambda: page.only("beams"),
        "from 0 to 7": lambda: page.plot("attention", head=8),
        "cross, encoder or decoder": lambda: page.plot("heads", kind="self"),
        "from 1 to": lambda: page.plot("search", steps=(0, 3)),
        "must end in": lambda: page.save(tmp_path / "page.jpg"),
    }.items():
        with pytest.raises(UsageError, match=message):
            mistake()


@pytest.mark.parametrize(
    ("view", "options", "text"),
    [
        ("attention", {"kind": "decoder", "layer": 1}, "decoder self-attention, layer 1, mean of heads"),
        ("heads", {"kind": "encoder"}, "encoder self-attention"),
        ("candidates", {"steps": (1, 2)}, "Das"),
        ("search", {"steps": (2, 3)}, "step 3"),
        ("logit-lens", {"steps": (2, 2)}, "habe"),
        ("decoder-lens", {}, "Ich habe das grüne Buch gelesen."),
        ("positions", {}, "head 7"),
    ],
)
def test_each_view_is_a_figure(page, tmp_path, view, options, text):
    assert text in svg_texts(page.plot(view, **options), tmp_path / "figure.svg")


def test_a_figure_holds_the_traced_weights(page, trace):
    [image] = page.plot("attention", layer=4, head=3).figure.axes[0].images
    assert torch.allclose(torch.tensor(image.get_array()), trace["decoder.4.cross_attention.pattern"][3])


@pytest.mark.parametrize("shape", [(12, 300), (300, 3), (300,), (2, 4000)])
def test_a_long_tensor_wraps_into_panels_that_fit_a_page(shape):
    values = torch.arange(float(torch.Size(shape).numel())).view(shape).requires_grad_()
    figure = plot_grid(values).figure
    panels, table = [axes for axes in figure.axes if axes.images], torch.atleast_2d(values.detach())
    assert len(panels) > 1 and max(figure.get_size_inches()) < 12
    drawn = [torch.tensor(axes.images[0].get_array()) for axes in panels]
    assert torch.cat(drawn, dim=int(table.shape[1] > table.shape[0])).equal(table)
    left, _, _, top = panels[-1].images[0].get_extent()
    assert drawn[-1][0, 0] == table[round(top + 0.5), round(left + 0.5)]
    assert all(int(label.get_text()) == label.get_position()[0] for label in panels[-1].get_xticklabels())


def test_a_tensor_that_is_no_table_is_refused():
    with pytest.raises(UsageError, match=r"shape \[8, 3, 4\]; index it"):
        plot_grid(torch.zeros(8, 3, 4))
    with pytest.raises(UsageError, match="no values"):
        plot_grid(torch.zeros(0, 4))


def test_a_grid_keeps_its_dollars_in_every_format(tmp_path):
    labels = ["$5 or $6", r"$\oops{$"]
    picture = plot_grid(Grid(torch.tensor([[1.0, -2.0], [torch.nan, 0.0]]), labels, labels, "$x^2$"))
    texts = svg_texts(picture, tmp_path / "grid.svg")
    assert "$x^2$" in texts and all(texts.count(label) == 2 for label in labels)
    assert picture.figure.axes[0].images[0].get_clim() == (-2, 2)
    picture.save(tmp_path / "grid.PDF")
    assert (tmp_path / "grid.PDF").read_bytes().startswith(b"%PDF")
    assert picture._repr_png_().startswith(b"\x89PNG")
