import os
from io import BytesIO

from PIL import Image

from runtally.drivers.replay import pictures


def test_a_frame_too_large_for_the_page_is_made_smaller(journal):
    Image.frombytes("L", (1280, 720), os.urandom(1280 * 720)).save(png := BytesIO(), "PNG")
    [picture] = pictures(journal, [journal.keep_evidence(png.getvalue(), "png")]).values()
    assert (picture.media_type, len(picture.data) <= 400 << 10) == ("image/webp", True)
