"""Find the block size at which NumPy evaluates a polynomial fastest: python examples/block_size.py

Small blocks pay Python's overhead on every call, and large ones fall out of the processor's cache.
"""

import time

import numpy as np

import dialin

DATA = np.linspace(0, 1, 2**22)


def milliseconds(block):
    # Processor time, unlike the clock on the wall, leaves out waits for other programs.
    started = time.process_time()
    for start in range(0, len(DATA), block):
        np.polyval(np.ones(12), DATA[start : start + block])
    return 1000 * (time.process_time() - started)


result = dialin.seek(
    milliseconds, low=512, high=len(DATA), integer=True, target="min", tolerance="10%"
)
for block, taken in result.history:
    print(f"{block:>9,} numbers a block: {taken:4.0f} ms")
print(result.message, *result.notes)
print(f"In one block it takes {milliseconds(len(DATA)):.0f} ms.")
