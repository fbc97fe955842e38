"""Each check of the site can fail, and a sound page passes them all."""

import pytest
from PIL import Image
from site_faults import browser_page, serve, site_faults

SOUND = r"""
<h1 id="top">It costs $5, or $6 with tax</h1> <a href="index.html#top">up</a> <a href="./">home</a>
<img src="dot.png" alt="A dot"> <code>\frac</code> <div class="cell-output">0.5</div>
<math><semantics><mi>ν</mi><annotation>\nu</annotation></semantics></math>
"""


@pytest.fixture(scope="module")
def page():
    with browser_page() as page:
        yield page


def faults_of(html, folder, page):
    Image.new("RGB", (1, 1)).save(folder / "dot.png")
    with serve(folder) as address:
        # The same server under its other name stands in for the internet.
        html = html.replace("ELSEWHERE/", address.replace("127.0.0.1", "localhost"))
        (folder / "index.html").write_text(f"<meta charset=utf-8><main>{html}</main>", "utf-8")
        return site_faults(folder, address, page)


def test_a_sound_page_passes(tmp_path, page):
    assert faults_of(SOUND, tmp_path, page) == []


def test_an_empty_site_fails(tmp_path, page):
    with serve(tmp_path) as address:
        assert site_faults(tmp_path, address, page) == ["no pages"]


@pytest.mark.parametrize(
    ("html", "fault"),
    [
        ('<a href="gone.html">link</a>', "dead link"),
        ('<a href="index.html#gone">link</a>', "dead link"),
        (r"<p>$$\frac{a}{b} \tag{1}$$</p>", "raw TeX"),
        ("<p>the value $x_i$</p>", "raw TeX"),
        ('<img src="gone.png" alt="A dot">', "missing image"),
        ('<img src="dot.png">', "no alt text"),
        ('<div class="cell-output cell-output-stderr"><pre>careful</pre></div>', "stored warning"),
        ('<div class="cell-output"><pre>UserWarning: careful</pre></div>', "stored warning"),
        ('<div class="cell-output cell-output-error"><pre>KeyError</pre></div>', "traceback"),
        ('<script type="application/vnd.jupyter.widget-view+json"></script>', "stored widget"),
        ('<script src="ELSEWHERE/math.js"></script>', "outside resource"),
        ('<style>@import "ELSEWHERE/font.css";</style>', "outside resource"),
        ('<script src="gone.js"></script>', "missing resource"),
        ('<div style="width: 900px">wide</div>', "wider than a phone"),
    ],
)
def test_each_fault_is_found(html, fault, tmp_path, page):
    assert any(fault in found for found in faults_of(SOUND + html, tmp_path, page))
