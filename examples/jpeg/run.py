"""Find the best JPEG quality under each of several sizes, beside plain bisection.

    python examples/jpeg/run.py [PICTURE]

Needs Pillow. Every answer is checked against encoding at all 100 qualities.
"""

import sys

from encode import jpeg_bytes, picture

import dialin

image = picture(*sys.argv[1:])
sizes = {quality: jpeg_bytes(image, quality) for quality in range(1, 101)}


def encodes_by_bisection(limit):
    fits, too_large, encodes = 0, 101, 0
    while too_large - fits > 1:
        middle, encodes = (fits + too_large) // 2, encodes + 1
        fits, too_large = (middle, too_large) if sizes[middle] <= limit else (fits, middle)
    return encodes


ours = theirs = wrong = 0
print("   limit   quality   encodes   by bisection")
for share in (0.04, 0.06, 0.08, 0.1, 0.13, 0.16, 0.2, 0.3, 0.4, 0.6):
    limit = round(sizes[1] + share * (sizes[100] - sizes[1]))
    result = dialin.seek(
        lambda quality: jpeg_bytes(image, quality),
        low=1,
        high=100,
        integer=True,
        limits=f"<= {limit}B",
        exact=True,
        seed=0,
    )
    halvings = encodes_by_bisection(limit)
    ours, theirs = ours + result.tries_used, theirs + halvings
    wrong += result.setting != max(quality for quality in sizes if sizes[quality] <= limit)
    print(f"{limit / 1000:5.0f} kB {result.setting:9} {result.tries_used:9} {halvings:14}")
print(f"{ours} encodes against {theirs}; {wrong} wrong answers.")
sys.exit(wrong > 0 or ours >= theirs)
