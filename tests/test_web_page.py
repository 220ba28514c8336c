"""The page, in a real browser."""

import time
import zipfile

import pytest
from conftest import program
from media import ffmpeg, scene, write_video
from playwright.sync_api import expect, sync_playwright
from served import serving

import vedette
from vedette.archive import open_archive
from vedette.archive.watch_status import save_status
from vedette.live.dispatch import Dispatcher
from vedette.live.messages import incident_alert

expect.set_options(timeout=30_000)
IS_PLAYING = "video => video.readyState > 2 && video.played.length > 0"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a server's link. Script errors and requests to anywhere else fail the test."""
    faults, context = [], browser.new_context(viewport={"width": 1400, "height": 900})

    def open_page(server):
        page = context.new_page()
        page.on("pageerror", lambda error: error.name == "Error" or faults.append(error))
        page.on("request", lambda r: f"127.0.0.1:{server.port}" in r.url or faults.append(r.url))
        page.goto(server.link)
        return page

    yield open_page
    context.close()
    assert not faults


def wait_for_video(page, condition=IS_PLAYING):
    for _ in range(300):
        if page.locator("video").evaluate(condition):
            return
        page.wait_for_timeout(100)
    pytest.fail(f"never true: {condition}; {page.locator('.message').inner_text()}")


def click(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def test_the_investigators_job(site, visit):
    with serving() as server:
        server.settle()
        page = visit(server)
        expect(page.locator("#incomplete")).to_contain_text("unread or missing")
        # The clips last only seconds, and must not end while a busy machine catches up.
        page.locator("video").evaluate("video => video.defaultPlaybackRate = 0.1")
        page.get_by_label("Kind").select_option("fall")
        page.locator("#filters select").select_option("ward")
        page.locator("#review h2").click()
        cards = page.locator("#review .card")
        expect(cards).to_have_count(1)
        page.keyboard.press("Space")
        wait_for_video(page)  # It was recorded in H.265.
        expect(page.locator(".box.event")).to_be_visible()

        page.keyboard.press("x")
        expect(page.locator("#review .empty")).to_be_visible()
        assert vedette.incidents(kind="fall", camera="ward")[0].verdict == "rejected"
        page.keyboard.press("z")
        expect(page.locator("#review .card[aria-selected=true]")).to_have_count(1)
        page.keyboard.press("c")
        page.get_by_label("Verdict").select_option("confirmed")
        expect(cards).to_contain_text("confirmed")

        click(page, "Clear")
        page.get_by_role("link", name="Search").click()
        page.get_by_role("searchbox").fill("people walking outdoors")
        page.keyboard.press("Enter")
        page.locator("#search .card", has_text="north").first.click()
        wait_for_video(page)
        page.locator("video").evaluate("video => video.pause()")
        page.locator("button.box:visible").first.click(force=True)
        expect(page.locator("#people > .note")).to_contain_text("same outfit only")
        page.locator("#people .cards .card", has_text="south").first.get_by_role("button").click()
        expect(page.locator(".route .card")).to_contain_text(["north", "south"])

        click(page, "Export route…")
        with page.expect_download() as download:
            click(page, "Export")
        names = zipfile.ZipFile(download.value.path()).namelist()
        assert "report.html" in names and sum(name.endswith(".mkv") for name in names) >= 2


def test_marking_photos_settings_and_forgetting(site, visit):
    with serving() as server:
        server.settle()
        page = visit(server)
        page.locator("#filters select").select_option("ward")
        expect(page.locator("#lanes canvas")).to_have_count(1)
        click(page, "Mark a span")
        lane = page.locator("#lanes canvas")
        middle = lane.bounding_box()["width"] / 2
        lane.drag_to(
            lane,
            source_position={"x": middle - 50, "y": 9},
            target_position={"x": middle + 50, "y": 9},
        )
        page.get_by_label("What happens here?").fill("<i>slip")
        click(page, "Save")
        page.locator("#review [name=kind]").select_option("<i>slip")
        expect(page.locator("#review .card", has_text="<i>slip")).to_have_count(1)
        page.locator("#review .card").click()
        expect(page.locator("#player .why")).to_contain_text("spans that were marked as <i>slip")

        page.get_by_role("link", name="People").click()
        page.locator("[type=file]").set_input_files(vedette.people(camera="ward")[0].thumbnail)
        expect(page.locator("#people h2")).to_have_text("Candidates for the photo")
        expect(page.locator("#people .cards .card").first).to_contain_text("ward")

        page.get_by_role("link", name="Cameras").click()
        expect(page.locator(".gaps")).to_contain_text("not a known video format")
        page.get_by_label("Time zone").fill("Mars")
        click(page, "Save")
        expect(page.locator("#toast")).to_contain_text("Unknown time zone")
        page.get_by_label("Time zone").fill("Asia/Seoul")
        click(page, "Save")
        expect(page.locator("#toast")).to_contain_text("Saved")
        click(page, "Forget…")
        click(page, "Forget")
        expect(page.locator(".gaps")).to_contain_text("forgotten")
        assert vedette.people(camera="ward") == [] and vedette.cameras()[-1].zone == "Asia/Seoul"


def test_playing_seeks_and_runs_on_into_the_next_file(visit, tmp_path):
    (tmp_path / "hall").mkdir()
    plain = write_video(tmp_path / "plain.mp4", scene(60))
    for name in ("20240309_120000.ts", "20240309_120100.ts"):
        ffmpeg("-i", plain, "-c", "copy", tmp_path / "hall" / name)
    vedette.scan(tmp_path / "hall", people=False)
    with serving() as server:
        page = visit(server)
        page.locator("#lanes canvas").click(position={"x": 100, "y": 9})
        wait_for_video(page)
        for time_s in (40, 1):
            page.locator("video").evaluate(f"video => video.currentTime = {time_s}")
            wait_for_video(
                page, f"v => v.currentTime > {time_s + 0.3} && v.currentTime < {time_s + 9}"
            )
        page.locator("video").evaluate("video => video.playbackRate = 8")
        wait_for_video(page, "video => video.currentTime > 27")
        expect(page.locator("#player .note")).to_contain_text("20240309_120100.ts")


def test_empty_failed_and_logged_out_states_explain_themselves(archive, visit):
    with serving() as server:
        page = visit(server)
        expect(page.locator("#review .empty")).to_contain_text("vedette scan")
        (archive / "kinds.toml").write_text("[broken")
        expect(page.locator("#problem")).to_contain_text("not valid TOML")
        click(page, "Log out")
        page.get_by_label("Password or token").fill("wrong")
        click(page, "Log in")
        expect(page.locator("#login .error")).to_contain_text("not the token")
        page.get_by_label("Password or token").fill(server.token)
        click(page, "Log in")
        expect(page.locator("#app")).to_be_visible()
    expect(page.locator("#problem")).to_contain_text("does not answer")


def test_live_alerts_health_and_zones(site, archive, visit):
    (fall,) = vedette.incidents(kind="fall", camera="ward")
    with open_archive(archive) as store:
        (found,) = store.incidents.find(id=fall.id)
    alert = incident_alert(archive, found, fall, fall.thumbnail.read_bytes(), None)
    ward = vedette.CameraStatus(
        "ward", "down", "<b>gone</b>", False, {"fall": 0.5}, None, 0, 0, 0, 0
    )
    with serving() as server:
        page = visit(server)
        page.get_by_role("link", name="Live", exact=True).click()
        expect(page.locator("#live")).to_contain_text("No alerts")
        Dispatcher(archive, [], None).raise_alert(alert)
        save_status(archive, vedette.WatchStatus(True, time.time() + 600, [ward], 0, []))
        expect(page.locator("#blind")).to_contain_text("ward is down")
        expect(page.locator(".tile")).to_contain_text("<b>gone</b>")
        page.locator("#live .card img").click()
        wait_for_video(page)
        click(page, "Acknowledge")
        expect(page.locator("#live .card button")).to_have_count(0)
        assert vedette.alerts()[0].acknowledged

        page.get_by_role("link", name="Cameras", exact=True).click()
        page.get_by_role("button", name="Zones…").last.click()
        expect(page.locator(".effect")).to_contain_text("had 1 alert. With these zones: 1")
        size = (sheet := page.locator(".drawing svg")).bounding_box()
        for x, y in ((0.01, 0.1), (0.99, 0.1), (0.99, 0.99), (0.01, 0.99)):
            sheet.click(position={"x": x * size["width"], "y": y * size["height"]})
        click(page, "Close zone")
        expect(page.locator("dialog .badge")).to_have_text("lost")
        page.locator("dialog").get_by_role("button", name="Save").click()
        expect(page.locator("#toast")).to_contain_text("Saved")
    assert not vedette.incidents(camera="ward")
