"""Copy a labelled folder with every clip made harder, slowed, or held on its last frame.

python recipes/degrade_clips.py DATA/fights OUT/fights_dark dark
"""

import shutil
import subprocess
import sys
from pathlib import Path

FILTERS = {
    "noisy": "hue=s=0,noise=c0s=14:c0f=t",
    "dark": "lutyuv=y=16+(val-16)*0.25:u=128+(val-128)*0.25:v=128+(val-128)*0.25,noise=c0s=3:c0f=t",
    "half": "scale=trunc(iw/4)*2:trunc(ih/4)*2,pad=2*iw:2*ih:iw/3:ih/2:gray",
    "held": "tpad=stop_mode=clone:stop_duration=15",
    "2fps": "fps=2",
    "1fps": "fps=1",
    "slow": "setpts=6*PTS,fps=15",
}


def degrade(clip: Path, copy: Path, how: str) -> None:
    encoding = ["-vf", FILTERS[how], "-preset", "ultrafast", "-crf", "23", "-threads", "1"]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", clip, *encoding, copy], check=True)


def main() -> None:
    source, target, how = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    shutil.copytree(
        source, target, ignore=shutil.ignore_patterns("*.mp4"), copy_function=shutil.copyfile
    )
    for clip in sorted(source.rglob("*.mp4")):
        (copy := target / clip.relative_to(source)).parent.chmod(0o755)
        degrade(clip, copy, how)


if __name__ == "__main__":
    main()
