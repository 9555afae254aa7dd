"""The console in a real browser. With SCREENSHOT=1, one test also remakes docs/console.png."""

import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect, sync_playwright
from support import demo, eventually, serve

REMAKES_SCREENSHOT = "SCREENSHOT" in os.environ
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"

VOLUME_BY_NATION = """\
SELECT n_name AS nation, sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM lineitem JOIN orders ON o_orderkey = l_orderkey JOIN customer ON c_custkey = o_custkey
JOIN nation ON n_nationkey = c_nationkey JOIN region ON r_regionkey = n_regionkey
WHERE r_name = 'ASIA' AND o_orderdate >= '1994-01-01' AND o_orderdate < '1995-01-01'
GROUP BY nation ORDER BY revenue DESC"""
EXPLODING_JOIN = "SELECT max(a.o_orderkey - b.o_orderkey) FROM orders a JOIN orders b USING (o_orderpriority)"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "The console's tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def tarn(tmp_path_factory):
    with demo(tmp_path_factory.mktemp("demo"), 1 if REMAKES_SCREENSHOT else 0.002) as server:
        yield server


@pytest.fixture
def page(browser):
    """A page on which a script that fails, a missing file or a breach of the policy fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1440, "height": 900}, locale="en-GB") as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "/api/" in line.location["url"] or faults.append(line.text))
        yield page
    assert faults == []


def start(page: Page, sql: str) -> None:
    page.get_by_role("textbox", name="SQL").fill(sql)
    page.keyboard.press("Control+Enter")


def run(page: Page, sql: str) -> None:
    start(page, sql)
    expect(page.get_by_role("button", name="Run", exact=True)).to_be_enabled()


def cells(page: Page):
    return page.locator(".grid tbody td:not(:last-child)")


def test_a_query_leads_to_its_profile_as_a_graph_and_a_tree(page, tarn):
    page.goto(tarn.console)
    run(page, VOLUME_BY_NATION)
    expect(cells(page)).to_have_text([str(value) for row in tarn.query(VOLUME_BY_NATION) for value in row])
    run(page, VOLUME_BY_NATION)
    page.get_by_role("link", name="Profile").click()

    graph, details = page.get_by_role("tree", name="Plan graph"), page.get_by_role("region", name="Operator")
    expect(graph.locator(".costliest")).to_have_attribute("aria-selected", "true")
    if REMAKES_SCREENSHOT:
        page.screenshot(path=Path(__file__).parents[2] / "docs/console.png")
    names = graph.locator(".name").all_text_contents()
    assert graph.locator(".edge").count() == len(names) - 1
    corners = graph.get_by_role("treeitem").evaluate_all("all => all.map(it => it.getAttribute('transform'))")
    assert len(set(corners)) == len(names)
    graph.get_by_text("Scan region", exact=True).click()
    expect(details).to_contain_text(re.compile("Files read1 of 1.*r_name = 'ASIA'"))

    page.get_by_role("button", name="Tree").click()
    page.reload()
    tree = page.get_by_role("tree", name="Plan tree")
    expect(tree.locator("strong")).to_have_text(names)
    tree.get_by_role("treeitem", selected=True).filter(has_text="Scan region").press("ArrowLeft")
    expect(details.get_by_role("heading", level=2)).to_contain_text("Join")


def test_advice_is_one_click_from_the_editor(page, tarn):
    page.goto(tarn.console)
    run(page, EXPLODING_JOIN)
    page.get_by_role("link", name="1 suggestion").click()
    advice = page.get_by_role("article")
    expect(advice).to_contain_text("A join multiplies its rows")
    statement = advice.locator("pre").text_content()
    advice.get_by_role("link", name="Open in editor").click()
    expect(page.get_by_role("textbox", name="SQL")).to_have_value(f"{EXPLODING_JOIN};\n\n{statement}")
    page.keyboard.press("Control+Enter")
    expect(cells(page).first).to_have_text(str(tarn.query(statement)[0][0]))
    expect(page.get_by_role("group", name="Statement")).to_have_count(0)

    page.get_by_role("link", name="Advice", exact=True).click()
    expect(page.get_by_role("article").locator("pre")).to_have_text(statement)


def test_a_query_is_canceled_from_the_editor_and_from_the_history(page, tarn):
    page.goto(tarn.console)
    for place in ["Editor", "History"]:
        start(page, f"SELECT pg_sleep(600) AS from_{place}")
        expect(page.locator(".toolbar")).to_contain_text("running")
        expect(page.get_by_role("progressbar")).to_be_visible()
        page.get_by_role("link", name=place, exact=True).click()
        page.locator(f".{place.lower()}").get_by_role("button", name="Cancel", exact=True).click()
        page.get_by_role("link", name="Editor", exact=True).click()
        expect(page.get_by_role("alert")).to_contain_text("canceling statement due to user request")
        expect(page.get_by_role("progressbar")).to_be_hidden()

    page.goto(f"{tarn.console}/#/history?status=canceled&text=PG_SLEEP")
    expect(page.locator(".list tbody a")).to_contain_text(["from_History", "from_Editor"])
    page.get_by_role("button", name="Started").click()
    expect(page.locator(".list tbody a")).to_contain_text(["from_Editor", "from_History"])


def test_the_editor_runs_the_selection_and_marks_an_error(page, tarn):
    page.goto(f"{tarn.console}/#/editor?sql=CREATE TABLE by_link (a int)")
    editor = page.get_by_role("textbox", name="SQL")
    expect(editor).to_have_value("CREATE TABLE by_link (a int)")
    editor.fill("SELECT 1 / 0;\nSELECT '🏔', nothing")
    editor.press("Shift+Home")
    editor.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text(re.compile('"nothing" does not exist.*line 2, column 13'))
    expect(page.locator("mark")).to_have_text("nothing")

    run(page, "DROP TABLE IF EXISTS by_link; SELECT NULL, 'NULL', 9007199254740993.10")
    expect(page.get_by_role("status")).to_contain_text("does not exist, skipping")
    expect(cells(page)).to_have_text(["NULL", "NULL", "9007199254740993.10"])
    expect(page.locator(".null")).to_have_count(1)
    expect(cells(page).last).to_have_css("text-align", "right")
    run(page, "SELECT * FROM lineitem")
    expect(page.get_by_text("Cut off: only the first 10,000 rows")).to_be_visible()


def test_nothing_runs_in_place_of_a_session_that_has_ended(page, tarn):
    page.goto(tarn.console)
    run(page, "BEGIN")
    page.reload()
    expect(page.get_by_text("In a transaction")).to_be_visible()
    of_console = "FROM pg_stat_activity WHERE application_name LIKE 'tarn console%'"
    tarn.query(f"SELECT pg_terminate_backend(pid) {of_console}")
    eventually(lambda: not tarn.query(f"SELECT {of_console}"))
    run(page, "CREATE TABLE once AS SELECT 1 AS a")
    expect(page.get_by_role("alert")).to_contain_text("nothing was run")
    run(page, "CREATE TABLE once AS SELECT 1 AS a")
    expect(page.get_by_role("complementary", name="Tables")).to_contain_text("once")


def test_markup_in_data_names_and_statements_stays_text(page, tarn):
    page.goto(tarn.console)
    run(page, f"""CREATE TABLE "{MARKUP}" AS SELECT '{MARKUP}' AS "{MARKUP}" """)

    def expect_text(selector: str) -> None:
        expect(page.locator(selector).filter(has_text=MARKUP).first).to_be_visible()
        expect(page.locator("main img, main b")).to_have_count(0)

    page.locator(".relations summary", has_text=MARKUP).click()
    expect_text(".relations .column")
    run(page, f"SELECT '{MARKUP}'::int")
    expect_text(".message")
    run(page, f"""SELECT * FROM "{MARKUP}" WHERE "{MARKUP}" = '{MARKUP}'""")
    for selector in [".layers pre", ".grid th", ".grid td"]:
        expect_text(selector)
    page.get_by_role("link", name="Profile").click()
    for selector in [".statement code", ".graph .operator", ".side h2", ".property code", ".pipelines li"]:
        expect_text(selector)
    page.get_by_role("button", name="Tree").click()
    expect_text(".tree .operator")
    page.get_by_role("link", name="History").click()
    for selector in [".list a", ".list p"]:
        expect_text(selector)


def test_a_password_is_asked_for_and_not_kept(page, tmp_path):
    def log_in(user: str, password: str) -> None:
        page.get_by_label("User").fill(user)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Log in").click()

    with serve(tmp_path / "lake", tmp_path / "cache", {"TARN_HTTP": "127.0.0.1:0", "TARN_PASSWORD": "sésame"}) as tarn:
        page.goto(tarn.console)
        log_in("tarn", "guess")
        expect(page.get_by_role("alert")).to_have_text('password authentication failed for user "tarn"')
        log_in("tarn", "sésame")
        run(page, "CREATE USER bi PASSWORD 'of bi'")
        assert "sésame" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")

        page.get_by_role("button", name="Log out").click()
        log_in("bi", "of bi")
        expect(page.get_by_role("textbox", name="SQL")).to_be_empty()
        run(page, "SELECT current_user")
        expect(cells(page)).to_have_text(["bi"])
        page.get_by_role("link", name="History").click()
        expect(page.locator(".list tbody a")).to_have_text(["SELECT current_user"])
