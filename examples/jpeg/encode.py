"""Print the size of a picture as a JPEG: python examples/jpeg/encode.py QUALITY [PICTURE]

Needs Pillow. With no picture, it draws one that has smooth areas, edges and grain.
"""

import io
import random
import sys

from PIL import Image

SIZE = 640, 480


def picture(path=None):
    if path:
        return Image.open(path).convert("RGB")
    dice = random.Random(0)
    drawn = Image.effect_mandelbrot(SIZE, (-0.8, 0.05, -0.7, 0.125), 200).convert("RGB")
    for shrink, weight in ((64, 0.6), (8, 0.2), (2, 0.1), (1, 0.04)):
        width, height = SIZE[0] // shrink, SIZE[1] // shrink
        noise = Image.frombytes("RGB", (width, height), dice.randbytes(3 * width * height))
        drawn = Image.blend(drawn, noise.resize(SIZE), weight)
    return drawn


def jpeg_bytes(image, quality):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return file.tell()


if __name__ == "__main__":
    print(f"size: {jpeg_bytes(picture(*sys.argv[2:]), int(sys.argv[1]))} B")
