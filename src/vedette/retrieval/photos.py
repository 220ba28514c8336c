"""Find the person that a user means in a photo."""

from pathlib import Path

from vedette.core.boxes import WHOLE_PICTURE
from vedette.core.errors import UsageError
from vedette.perception.people.detector import Detector
from vedette.video.images import as_picture, read_image
from vedette.video.picture import Pixels

# A phone's upright photo is 1.78 times as high as wide; a crop of one person is higher still.
CROPPED_SHAPE = 1.9
MIN_SCORE = 0.8
LEADING_AREA = 2.0


def person_in_photo(photo: Path | bytes) -> Pixels:
    pixels = read_image(photo)
    height, width, _ = pixels.shape
    if height >= CROPPED_SHAPE * width:
        return pixels
    found = Detector().submit(as_picture(pixels), WHOLE_PICTURE).result()
    boxes = [each.box for each in found if each.label == "person" and each.score >= MIN_SCORE]
    boxes.sort(key=lambda box: -box.width * box.height)
    if not boxes and height > width:
        return pixels
    areas = [box.width * box.height for box in boxes]
    if not boxes or (len(boxes) > 1 and areas[0] < LEADING_AREA * areas[1]):
        shown = f"{len(boxes)} people" if boxes else "nobody who can be made out"
        raise UsageError(f"the photo shows {shown}; crop it to one person, from head to foot")
    left, top, right, bottom = boxes[0]
    rows = slice(int(top * height), int(bottom * height) + 1)
    return pixels[rows, int(left * width) : int(right * width) + 1]
