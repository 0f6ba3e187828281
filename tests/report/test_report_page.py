import shutil

import pytest
from plots.borrowed_draws import HOSTILE, with_hostile_labels

import hierddm as hd
from hierddm.report.audit import audit_report

SECTIONS = ["verdict", "data", "estimates", "group", "people", "priors", "loo", "methods"]


@pytest.fixture(scope="module")
def visit():
    """Opens a file with the network blocked, and checks what holds for every page."""
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def opened(path):
            page, trouble = browser.new_page(viewport={"width": 400, "height": 800}), []

            def only_this_file(route):
                if route.request.url == path.as_uri():
                    return route.continue_()
                trouble.append(route.request.url)
                return route.abort()

            page.route("**/*", only_this_file)
            page.on("console", lambda message: trouble.append(message.text))
            page.goto(path.as_uri())
            assert trouble == []
            assert page.locator("script, b, img:not([src^='data:'])").count() == 0
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            return page

        yield opened
        browser.close()


def test_the_report_opens_offline_with_the_verdict_first(fit, visit, tmp_path):
    hostile = with_hostile_labels(fit)
    page = visit(hostile.report(tmp_path / "report.html").path)
    assert page.eval_on_selector_all("section", "all => all.map(s => s.id)") == SECTIONS
    assert page.locator(".finding").first.inner_text() == str(fit.diagnostics)
    row = page.locator("#estimates tbody tr").first.locator("td").all_inner_texts()
    assert row[:4] == ["v", HOSTILE["easy"], "", f"{hostile.summary()['mean'][0]:.3f}"]
    assert HOSTILE["hard"] in page.locator("#estimates").inner_text()
    names = [text.split(" · ")[0] for text in page.locator(".person h3").all_inner_texts()]
    assert sorted(names) == hostile.trials.subjects
    assert page.locator(".person svg").count() == 4 * 3
    assert f"{hostile.loo().elpd:,.1f}" in page.locator("#loo").inner_text()
    methods = page.locator("#methods").inner_text()
    assert "seed 1." in methods
    assert f"hierddm {hd.__version__}" in methods
    assert "(simulated)" not in page.title()


def test_the_comparison_and_the_audit_open_offline(fit, visit, tmp_path):
    fits = {"<b>$one$</b>": fit, "two": hd.Fit(fit.record)}
    page = visit(hd.comparison_report(fits, tmp_path / "comparison.html").path)
    verdict = page.locator("#verdict").inner_text()
    assert "<b>$one$</b> predicts best, but not clearly better than two" in verdict
    trials = with_hostile_labels(fit).trials
    report = audit_report(hd.audit(trials), trials.labels).written_to(tmp_path / "audit.html")
    assert visit(report.path).locator(".person svg").count() == 4


def test_truth_marks_the_data_as_simulated(fit):
    truth = fit.summary().query("parameter in ('v', 't')")[["parameter", "difficulty", "mean"]]
    truth = truth.rename(columns={"mean": "truth"}).iloc[::-1]
    truth.loc[truth["difficulty"] == "hard", "truth"] = 99.0
    report = fit.report(truth=truth)
    assert report.path is None
    assert "These data are simulated." in report.html
    assert "hold 2 of the 3 true values" in report.html
    assert report._repr_html_().startswith("<iframe sandbox")
    with pytest.raises(hd.InputError, match="truth must be"):
        fit.report(truth=truth.drop(columns="truth"))
