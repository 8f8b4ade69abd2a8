"""Calls functions 20 frames deep. Prints its shortest stretch and its CPU time, in seconds."""

import sys
import time


def descend(levels: int) -> int:
    if levels:
        return descend(levels - 1) + 1
    return sum(len(str(number)) for number in range(200))


def stretch() -> float:
    start = time.perf_counter()
    for _ in range(2000):
        descend(20)
    return time.perf_counter() - start


sys.stdout.write(f"result {min(stretch() for _ in range(30))} {time.process_time()}\n")
