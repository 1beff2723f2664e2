"""The site of the committed results, as a reader without a network meets it."""

import contextlib
import io
import shutil
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from conftest import ROOT

from etre_core.cli import main
from etre_core.experiments.reports.site.pages import LINK

pytestmark = pytest.mark.slow

NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    results = tmp_path_factory.mktemp("site") / "cpu"
    shutil.copytree(ROOT / "results/cpu", results, ignore=shutil.ignore_patterns("runs", "html", "trials"))
    (results / "html/_static").mkdir(parents=True)  # an earlier build, and a copy that its user made of a page
    for name in ("_static/site.css", "_static/math.ttf", "99_gone.html", "99_gone copy.html"):
        (results / "html" / name).write_text('<link href="_static/site.css?v=1" />')
    (results / "html/searchindex.js").write_text('Search.setIndex({"docnames":["03_uast","99_gone"]})')
    with contextlib.redirect_stderr(io.StringIO()) as warnings:
        assert main(["html", str(results)]) == 0
    assert "the site lacks" not in warnings.getvalue()
    return results / "html"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.feed(path.read_text())
        self.ids = {own.get("id") for _, own in self.tags}

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))


def test_every_link_leads_somewhere_and_every_picture_has_words(site):
    pages, broken = {path.resolve(): Page(path) for path in site.rglob("*.html")}, []
    for path, page in pages.items():
        for tag, own in page.tags:
            url = urlsplit(own.get("href") or own.get("src") or "")
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            anchored = not url.fragment or target not in pages or unquote(url.fragment) in pages[target].ids
            if (tag != "a" if url.netloc else not (target.exists() and anchored)) or (tag == "img" and not own["alt"]):
                broken.append((path.name, own))
    assert broken == [] and {f"{path.stem}.html" for path in NOTEBOOKS} < {path.name for path in pages}
    assert sum(tag == "img" and " " in own["alt"] for page in pages.values() for tag, own in page.tags) > 30


@pytest.mark.parametrize("folder", ["notebooks", "results/cpu/notebooks"])
def test_a_notebooks_links_work_where_it_lies(folder):
    cells = [cell for path in ROOT.glob(f"{folder}/*.ipynb") for cell in nbformat.read(path, 4).cells]
    texts = [cell.source for cell in cells if cell.cell_type == "markdown"]
    texts += [out.get("data", {}).get("text/markdown", "") for cell in cells for out in cell.get("outputs", ())]
    targets = {link[3] for text in texts for link in LINK.finditer(text)}
    assert len(targets) > 15 and [target for target in targets if not (ROOT / folder / target).exists()] == []


@pytest.mark.parametrize("name", ["index", "manual/start", "manual/settings", *(path.stem for path in NOTEBOOKS)])
def test_a_page_fits_a_phone_sets_its_equations_and_needs_no_network(site, browser, name):
    page = browser(site / f"{name}.html", width=390)
    assert page.fetched == [] and page.evaluate("document.documentElement.scrollWidth") <= 390
    cut_off = """[...document.querySelectorAll("article :is(table, pre, math)")].filter(part => {
        let box = part;
        while (box && getComputedStyle(box).overflowX != "auto") box = box.parentElement;
        return (box || part).getBoundingClientRect().right > 391;
    }).length"""
    assert page.evaluate(cut_off) == 0
    prose = "\n".join(page.locator("article p, article .equation").all_inner_texts())
    assert "\\" not in prose and page.locator(".related-pages a").count() > 0
    page.close()


def test_a_notebook_opens_with_its_answer_and_links_its_tables_and_figures(site, browser):
    page = browser(site / "03_uast.html")
    top = page.locator("article").inner_text().partition("Profile cpu")[0]
    assert "its teacher's F1 by" in top and len(top) < 1500 and "import " not in top and "demo" not in top
    assert page.locator(".equation math").count() >= 7 and "(9)" in page.locator(".equation").last.inner_text()
    assert page.get_by_text("def bald(").is_visible() and not page.get_by_text("plt.subplots").first.is_visible()
    for file in ("tables/uast_1.csv", "tables/uast_1.tex", "figures/uast_method.png"):
        assert page.locator(f'a[href="{file}"]').count() == 1


def test_a_build_removes_the_page_of_a_notebook_that_is_gone_and_no_other(site):
    assert not (site / "99_gone.html").exists() and (site / "99_gone copy.html").exists()
    assert (site / "03_uast.html").exists()


def test_the_front_page_links_the_glossary_and_each_papers_main_table(site):
    article = (site / "index.html").read_text().partition("<article")[2].partition("toctree-wrapper")[0]
    assert all(f'href="{page}.html"' in article for page in ("manual/glossary", "tables/uast_1", "tables/tempacl_3"))


@pytest.fixture
def earlier_results(tmp_path):
    (tmp_path / "notebooks").mkdir()
    cell = nbformat.v4.new_markdown_cell("# Mine\nSee [this](../docs/replication.md).")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "notebooks/20_mine.ipynb")
    return tmp_path


def test_a_dead_link_in_the_manual_stops_the_build(earlier_results, refused, monkeypatch):
    (earlier_results / "project/docs").mkdir(parents=True)
    (earlier_results / "project/README.md").write_text("# etre\nSee [this](docs/nowhere.md).")
    monkeypatch.setattr("etre_core.experiments.reports.site.pages.PROJECT", earlier_results / "project")
    assert "[this](docs/nowhere.md) leads to no page" in refused("html", earlier_results)


def test_notebooks_that_link_an_earlier_releases_manual_still_make_a_site(earlier_results, capsys):
    assert main(["html", str(earlier_results)]) == 0
    assert "../docs/replication.md" in capsys.readouterr().err
    assert "See this." in (earlier_results / "html/20_mine.html").read_text()


def test_a_phone_shows_our_gain_and_its_verdict_and_a_laptop_whole_tables_and_listings(site, browser):
    for name in ("11_summary", "03_uast"):
        page = browser(site / f"{name}.html", width=390)
        verdict = page.locator("th", has_text="verdict").first.bounding_box()
        assert verdict["x"] + verdict["width"] <= 390
    page = browser(site / "03_uast.html", width=1280)
    scrolling = """[...document.querySelectorAll("article :is(.table-wrapper, pre)")]
        .filter(part => part.scrollWidth > part.clientWidth + 1).map(part => part.innerText.slice(0, 60))"""
    assert page.evaluate(scrolling) == []


def test_the_search_finds_a_term(site, browser):
    page = browser(site / "index.html")
    page.locator(".sidebar-search").fill("BALD")
    page.keyboard.press("Enter")
    page.locator("#search-results a", has_text="Glossary").first.wait_for()
    assert page.fetched == []
