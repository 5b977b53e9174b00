"""`sweeper serve`: its guards, what it reads, and the live page in a real browser."""

import gzip
import shutil
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from browsers import choose, opened, select_point, settled
from factories import COLLAPSED, make_run, write_run
from long_sweep import write_group
from sweeper import api
from sweeper.cli.main import main
from sweeper.report import section
from sweeper.report.live import sweep as live
from sweeper.store import files
from sweeper.store.attempt import Attempt
from sweeper.store.evaluation_files import COMPLETIONS
from sweeper.store.rollouts import step_path

SMALL = {"benchmarks": {"chains": 20}}


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(section, "FIGURES", [])
    for name in ("STATE_SECONDS", "LIST_SECONDS", "PAGE_SECONDS", "REST"):
        monkeypatch.setattr(live, name, 0)


@pytest.fixture
def folder(tmp_path):
    return write_run(tmp_path / "runs", make_run(**SMALL), "text of {problem}.")


@pytest.fixture
def url(folder):
    with api.serve(folder.root) as url:
        yield url


def get(url, route="", *, path=None, method="GET", headers=None, **query):
    address = urlsplit(url)
    connection = HTTPConnection(address.netloc, timeout=60)
    target = f"{address.path}{route}?{urlencode(query)}" if path is None else path
    connection.request(method, target, headers=headers or {})
    answer = connection.getresponse()
    answer.content = answer.read()
    connection.close()
    return answer


def test_only_the_whole_address_opens_the_page(url, folder):
    secret = urlsplit(url).path
    assert urlsplit(url).hostname == "127.0.0.1"
    for path in ("/", "/state", secret[:-2] + "/", secret.swapcase(), f"/x{secret}", "/%ff/"):
        answer = get(url, path=path)
        assert answer.status == 403 and secret[1:-1].encode() not in answer.content
    for host in ("example.invalid", "127.0.0.1.example.invalid:80", ""):
        assert get(url, "state", headers={"Host": host}).status == 403
    tunnelled = get(url, headers={"Host": "localhost:9000"})
    assert tunnelled.status == 200
    assert tunnelled.headers["Referrer-Policy"] == "no-referrer"
    assert tunnelled.headers["Cache-Control"] == "no-store"
    assert "Set-Cookie" not in tunnelled.headers
    with api.serve(folder.root) as other:
        assert get(other, path=secret).status == 403


def test_it_writes_nothing_and_sends_one_problems_text(url, folder):
    def listing():
        return {path: path.stat().st_mtime_ns for path in folder.root.rglob("*")}

    before = listing()
    assert [get(url, route).status for route in ("", "state")] == [200, 200]
    answer = get(url, "text", address=f"completions/{folder.name}/chains/10", problem=3)
    lines = gzip.decompress(answer.content).splitlines()
    assert [n for n, line in enumerate(lines) if b"text of" in line] == [3] and len(lines) == 20
    assert {get(url, method=method).status for method in ("POST", "PUT", "DELETE")} == {501}
    assert listing() == before


def test_an_address_is_looked_up_and_is_never_a_path(url, folder):
    get(url)
    name = folder.name
    for address in (
        "",
        str(folder.spec_path),
        f"completions/{name}/chains/../chains/10",
        f"completions/../runs/{name}/chains/10",
        f"rollouts/{name}/../run.json",
        f"rollouts/../runs/{name}/1",
        "problems/\0",
    ):
        assert get(url, "text", address=address).status == 404
    for route in (f"{name}/run.json", "../run.json", "kept"):
        assert get(url, route, run="..").status == 404
    assert get(url, "text", address=f"completions/{name}/chains/10", problem="x").status == 404


def test_no_link_leads_out_of_the_root(url, folder, tmp_path):
    outside = write_run(tmp_path / "other", make_run("own", changes={"reward.title": "Outsider"}))
    Attempt(outside, 1).report(state="failed", cause="Outsider")
    write_group(outside, 1, ["a", "b", "c"])
    (folder.root / outside.id).symlink_to(outside.path)
    step_path(folder, 1).parent.symlink_to(step_path(outside, 1).parent)
    linked = folder.evaluation("chains", 10) / COMPLETIONS
    linked.unlink()
    linked.symlink_to(outside.evaluation("chains", 10) / COMPLETIONS)
    for route in ("", "state"):
        content = get(url, route).content
        assert b"Outsider" not in content and b"leads out of the run root" in content
    for query in ({}, {"problem": 0}):
        answer = get(url, "text", address=f"completions/{folder.name}/chains/10", **query)
        assert answer.status == 409 and b"leads out of the run root" in answer.content
    assert get(url, "text", address=f"rollouts/{folder.name}/1").status == 404


def test_only_a_run_with_news_is_read_again_and_not_before_a_pause(folder, monkeypatch):
    other = write_run(folder.root, make_run("own", state="running", **SMALL))
    read, read_folders = [], live.read_folders

    def counting(folders, for_report):
        read.append({each.name for each in folders})
        return read_folders(folders, for_report)

    monkeypatch.setattr(live, "read_folders", counting)
    with api.serve(folder.root) as url:
        get(url), get(url)
        Attempt(other, 1).report(state="running", step=61)
        monkeypatch.setattr(live, "REST", 10_000)
        get(url)
        Attempt(other, 1).report(state="running", step=62)
        get(url)
    assert read == [{folder.name, other.name}, {other.name}]


def test_bad_arguments_are_refused(url, folder, tmp_path, capsys):
    for arguments, words in [
        ([tmp_path], "is no run root"),
        ([folder.root, "--name", "typo"], "There is no sweep 'typo'"),
        ([folder.root, "--port", 70000], "from 0 to 65535"),
        ([folder.root, "--port", urlsplit(url).port], "cannot be used"),
    ]:
        assert main(["serve", *map(str, arguments)]) == 2
        assert words in capsys.readouterr().err


def poll(page):
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def test_the_page_follows_a_sweep_from_before_its_first_run(browser, tmp_path):
    (tmp_path / "shared").mkdir()

    def reach(accuracies, **status):
        """The run is made elsewhere and copied in, as the server may look at any moment."""
        run = make_run("own", accuracies, state="running", **SMALL)
        made = write_run(tmp_path / f".{len(accuracies)}", run, "step {step} " + "and on " * 2000)
        write_group(made, 8, ["a", "b", "c"])
        for source in (made.root / "shared", made.path):
            skipped = shutil.ignore_patterns("status.json")
            shutil.copytree(source, tmp_path / source.name, dirs_exist_ok=True, ignore=skipped)
        stored = files.read_json(made.attempt(1) / "status.json") | status
        stored["owner"]["root"] = str(tmp_path)
        stored["curve"] = [[r.step, r.accuracy, r.tokens] for r in run.curve]
        files.write(tmp_path / made.id / "attempts/1/status.json", files.encode(stored))
        poll(page)
        return made.name

    with api.serve(tmp_path) as url, opened(browser, url) as page:
        panel = page.locator("#live")
        expect(panel).to_contain_text("No runs yet")
        name = reach((), activity="evaluating the base model")
        expect(panel.locator("tbody")).to_contain_text("evaluating the base model")
        expect(settled(page).locator(".x-notice")).to_contain_text("no finished evaluation")
        reach(COLLAPSED[:2])
        text = page.locator(".x-pane .x-text").last
        expect(text).to_contain_text("step 10 ")
        choose(page, item=17).get_by_label("Typeset maths").uncheck()
        settled(page).scroll_into_view_if_needed()
        text.focus()
        text.evaluate("(node) => { node.scrollTop = 300; node.isTheSame = true; }")
        top = text.bounding_box()["y"]

        reach(COLLAPSED[:5], alerts=["dropped <b>at step 30"])
        expect(panel.locator(".live-alerts")).to_contain_text("dropped <b>at step 30")
        expect(page.locator("#explorer [name=step] option")).to_have_count(5)
        settled(page)
        assert text.evaluate("(node) => [node.isTheSame, node.scrollTop]") == [True, 300]
        expect(text).to_be_focused()
        assert text.bounding_box()["y"] == pytest.approx(top, abs=2)
        select_point(page, name, 40)
        expect(text).to_contain_text("step 40 ")
        explorer = select_point(page, name, 9, "training")
        expect(explorer.locator(".x-notice")).to_contain_text("Step 9 was not kept. Step 8 is")

        page.route("**/state", lambda route: route.abort())
        poll(page)
        expect(panel.get_by_role("alert")).to_contain_text("no longer up to date")
