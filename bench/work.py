"""Calls functions 20 frames deep. Prints its shortest stretch and its CPU time, in seconds; or with
`turns`, the time of one stretch for each line that it reads."""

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


if sys.argv[1:] == ["turns"]:
    for _ in sys.stdin:
        print(stretch(), flush=True)
else:
    sys.stdout.write(f"result {min(stretch() for _ in range(30))} {time.process_time()}\n")
