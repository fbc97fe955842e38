"""Open each page of a built site in headless Chromium, and list what a reader would trip over.

Usage: python .ci/site_faults.py _docs
"""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urlsplit

from playwright.sync_api import Page, Route, sync_playwright

PHONE = {"width": 375, "height": 800}
RAW_TEX = re.compile(r"\\[a-zA-Z]{2,}|\\[(\[]|\$\$|\$[^\s$][^$\n]*[_^{=][^$\n]*(?<!\s)\$")
WARNING = re.compile(r"\w*Warning: |Traceback \(most recent call last\)")

READ_PAGE = """() => {
    const all = (selector, root = document) => [...root.querySelectorAll(selector)];
    const prose = (document.querySelector("main") ?? document.body).cloneNode(true);
    all("pre, code, script, style, annotation", prose).forEach(node => node.remove());
    return {
        prose: prose.textContent,
        ids: all("[id]").map(node => node.id),
        links: all("a[href]").map(link => link.href),
        outputs: all(".cell-output").map(node => node.textContent),
        errors: all(".cell-output-stderr, .cell-output-error").map(node => node.textContent),
        widgets: all("script[type*='jupyter.widget-view']").length,
        broken: all("img").filter(image => !image.naturalWidth).map(image => image.src),
        undescribed: all("img").filter(image => !image.alt.trim()).map(image => image.src),
        overflow: document.documentElement.scrollWidth - window.innerWidth,
    };
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *args: object) -> None:
        pass


@contextmanager
def serve(site: Path) -> Iterator[str]:
    "Serve the folder `site` on this machine, and give its address."
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def browser_page() -> Iterator[Page]:
    "A phone-sized page in the Chromium that is on the PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport=PHONE)


def page_faults(content: dict) -> Iterator[str]:
    "The faults that show in one page by itself."
    for match in RAW_TEX.finditer(content["prose"]):
        yield f"raw TeX: {content['prose'][match.start() : match.end() + 30]!r}"
    for text in {*content["errors"], *filter(WARNING.search, content["outputs"])}:
        yield f"stored warning or traceback: {text.strip()[:100]!r}"
    if content["widgets"]:
        yield "stored widget: store a still figure with nbdev-test --save"
    yield from (f"missing image: {source[:100]}" for source in content["broken"])
    yield from (f"no alt text: {source[:100]}" for source in content["undescribed"])
    if content["overflow"] > 0:
        yield f"wider than a phone: by {content['overflow']} pixels"


def is_dead(link: str, site: Path, ids: dict[str, list[str]]) -> bool:
    "Whether a link within the site leads to no file, or to no such place in its page."
    parts = urlsplit(link)
    path = unquote(re.sub("/$", "/index.html", parts.path)).lstrip("/")
    if not (site / path).is_file() or path.endswith(".ipynb"):
        return True
    return bool(parts.fragment) and path in ids and unquote(parts.fragment) not in ids[path]


def site_faults(site: Path, address: str, page: Page) -> list[str]:
    "Every fault of the pages in the folder `site`, which is served at `address`."
    faults: list[str] = []
    contents: dict[str, dict] = {}

    def keep_local(route: Route) -> None:
        url = route.request.url
        if not url.startswith(address):
            faults.append(f"{name}: outside resource: {url}")
            return route.abort()
        if is_dead(url, site, {}):
            faults.append(f"{name}: missing resource: {url}")
        route.continue_()

    with page.route("**", keep_local):
        for file in sorted(site.rglob("*.html")):
            name = file.relative_to(site).as_posix()
            page.goto(address + name)
            contents[name] = page.evaluate(READ_PAGE)
        page.goto("about:blank")

    ids = {name: content["ids"] for name, content in contents.items()}
    for name, content in contents.items():
        faults += [f"{name}: {fault}" for fault in page_faults(content)]
        links = sorted({link for link in content["links"] if link.startswith(address)})
        faults += [f"{name}: dead link: {link}" for link in links if is_dead(link, site, ids)]
    return [fault.replace(address, "/") for fault in faults] if contents else ["no pages"]


def search_faults(address: str, page: Page, word: str) -> list[str]:
    "A fault, unless the search box of the front page finds `word`."
    page.goto(address)
    page.click("#quarto-search button")
    page.fill(".aa-Input", word)
    page.wait_for_selector(".search-result-link, .quarto-search-no-results:has-text('No results')")
    return [] if page.locator(".search-result-link").count() else [f"search: no {word!r} found"]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with serve(folder) as url, browser_page() as tab:
        found = site_faults(folder, url, tab) + search_faults(url, tab, "frontier")
    print(*found, f"{len(list(folder.rglob('*.html')))} pages, {len(found)} faults", sep="\n")
    sys.exit(bool(found))
