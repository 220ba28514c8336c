import json
import os
import shutil

import pytest
from media import run, scene, write_video
from served import serving

import vedette


@pytest.fixture(scope="module")
def server(site_master, tmp_path_factory):
    archive = shutil.copytree(site_master / "archive", tmp_path_factory.mktemp("web") / "archive")
    with serving("--archive", archive) as running:
        running.archive = archive
        running.settle()
        yield running


def test_every_route_needs_a_login(server):
    paths = server.get("openapi.json")["paths"]
    assert len(paths) > 15
    for path in paths.keys() - {"/api/login"}:
        for method in paths[path]:
            for authorization in (None, "Bearer wrong"):
                assert server.ask(method.upper(), path, authorization=authorization).status == 401


def test_the_link_logs_in_until_logout(server):
    assert not server.ask("GET", "/?token=wrong").headers["set-cookie"]
    cookie = server.ask("GET", f"/?token={server.token}").headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and server.token not in cookie
    as_browser = {"authorization": None, "cookie": cookie.split(";")[0]}
    assert server.ask("GET", "/api/status", **as_browser).status == 200
    server.ask("POST", "/api/logout", **as_browser)
    assert server.ask("GET", "/api/status", **as_browser).status == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.example"},
        {"origin": "http://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec_fetch_site": "same-site"},
    ],
)
def test_other_sites_and_names_are_refused(server, headers):
    assert server.ask("GET", "/api/status", **headers).status == 403


@pytest.mark.parametrize(
    "path",
    [
        "/api/thumbnails/..%2Fvedette.sqlite",
        "/page/../app.py",
        "/page/%2e%2e/app.py",
        "/api/recordings/99/video?start_s=0&end_s=1",
        "/api/recordings/1/video?start_s=0&end_s=1000",
        "/api/recordings/1/video?start_s=nan&end_s=1",
        "/api/recordings/99999999999999999999",
        "/api/timeline?start=0&end=inf",
        "/api/timeline?start=0&end=1&buckets=999999999",
        "/api/incidents?kind=nothing",
        "/api/incidents?until=9999-12-31",
        "/api/search?text=" + "a" * 400,
        "/api/place?camera=north&time=nan",
        "/api/people?like=12345",
    ],
)
def test_bad_requests_are_explained(server, path):
    reply = server.ask("GET", path)
    assert 400 <= reply.status < 500 and isinstance(json.loads(reply.data)["detail"], str)


def test_uploads_are_limited_and_person_searches_logged(server):
    assert server.ask("POST", "/api/people/photo", content_length="30000000").status == 413
    assert server.ask("POST", "/api/marks", content_length="300000").status == 413
    assert server.ask("POST", "/api/people/photo", b"<svg/>").status == 400
    assert server.get("people?like=1")[0]["matches"] == "same outfit"
    entry = json.loads((server.archive / "access.log").read_text().splitlines()[-1])
    assert (entry["action"], entry["like"], entry["by"]) == ("person search", [1], "web 127.0.0.1")


def test_the_api_lists_what_the_command_does(server):
    printed = run("incidents", "--json", "--all", "--archive", server.archive).stdout
    listed = server.get("incidents?include_weak=true&limit=500")["incidents"]
    assert listed == [json.loads(line) for line in printed.splitlines()]


def test_a_file_that_was_swapped_after_its_scan_is_not_served(tmp_path):
    clip = write_video(tmp_path / "a.mp4", scene(3, [(0, 3)]))
    vedette.scan(clip, people=False)
    with serving() as server:
        assert server.ask("GET", path := "/api/recordings/1/video?start_s=0&end_s=1").status == 200
        write_video(clip, scene(1))
        assert b"changed since" in server.ask("GET", path).data


def test_other_addresses_need_a_password_and_guesses_are_limited():
    assert "VEDETTE_PASSWORD" in run("serve", "--host", "0.0.0.0").stderr
    with serving(env=os.environ | {"VEDETTE_PASSWORD": "pässword & more"}) as server:
        assert "token" not in server.link
        guesses = ["pässword & more"] + ["guess"] * 11
        statuses = [server.ask("POST", "/api/login", {"secret": g}).status for g in guesses]
        assert statuses == [204] + [401] * 10 + [429]
