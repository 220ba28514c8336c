from datetime import UTC, datetime
from pathlib import Path

import pytest
from media import scene, write_video

from vedette.video.origin import find_origin, origin_from_path

LOCAL = "2024-03-09T22:15:00"


@pytest.mark.parametrize(
    ("path", "camera", "start", "source"),
    [
        ("north/ch01_20240309221500.mp4", "north/ch01", LOCAL, "name"),
        ("nvr/192.168.1.64_01_20240309221500123.mp4", "nvr/192.168.1.64_01", LOCAL, "name"),
        ("x/NVR_ch2_main_20240309221500_20240309223000.dav", "x/NVR_ch2_main", LOCAL, "name"),
        ("5G0/2024-03-09/001/dav/22/22.15.00-22.15.12[M][0@0][0].dav", "5G0/001", LOCAL, "folder"),
        (
            "yard/2024-03-09/RecM01_20240309_221500_221530_6D28808_1A468F9.mp4",
            "yard",
            LOCAL,
            "name",
        ),
        ("yard/RecS02_DST20240309_221500_221530_6D28808.mp4", "yard/sub", LOCAL, "name"),
        ("ftp/2024/03/09/Front Door_00_20240309221500.mp4", "ftp/Front Door_00", LOCAL, "name"),
        ("recordings/2024-03-09/22/hall/15.00.mp4", "hall", LOCAL + "+00:00", "folder"),
        ("recordings/2024-03/09/22/hall/15.00.mp4", "hall", LOCAL + "+00:00", "folder"),
        ("hall/hall_2024-03-09_22-15-00.mkv", "hall", LOCAL, "name"),
        ("hall/20240309-221500-221530.mp4", "hall", LOCAL, "name"),
        ("hall/20240309_221500-0001.mp4", "hall", LOCAL, "name"),
        ("hall/2024-03-09T22:15:00-05:00.mp4", "hall", LOCAL + "-05:00", "name"),
        ("hall/20240309T221500Z.mp4", "hall", LOCAL + "+00:00", "name"),
        ("hall/1710022500.mp4", "hall", LOCAL + "+00:00", "name"),
        ("hall/20240309/221500.mp4", "hall", LOCAL, "folder"),
        ("hall/20240309/000012.mp4", "hall", None, "modified"),
        ("hall/20241399221500.mp4", "hall", None, "modified"),
        ("hall/09-03-2024 22.15.00.mp4", "hall", None, "modified"),
        ("hall/clip.mp4", "hall", None, "modified"),
    ],
)
def test_camera_and_start_from_the_path(path, camera, start, source):
    origin = origin_from_path(Path("/footage", path))
    assert (origin.camera, origin.time_source) == (camera, source)
    assert (origin.start and origin.start.isoformat()) == start


def test_a_tag_counts_only_where_the_name_has_no_time(tmp_path):
    tags = {"creation_time": "2025-01-02T03:04:05Z"}
    tagged = find_origin(write_video(tmp_path / "clip.mp4", scene(1), tags=tags))
    named = find_origin(write_video(tmp_path / "20240309221500.mp4", scene(1), tags=tags))
    assert tagged.start == datetime(2025, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert (tagged.time_source, named.start.isoformat()) == ("metadata", LOCAL)
