"""Python whose true profile is known. known.rb and known.php have the same first scenarios."""

import ctypes
import gc
import itertools
import os
import subprocess
import sys
import threading
import time
import zlib


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass


def three():
    spin(0.003)


def one():
    spin(0.001)


def shares():
    """A round lasts as long as a tick of many kernels."""
    for _ in range(400):
        three()
        one()


def x():
    for _ in range(20):
        pass


def y():
    for _ in range(20):
        pass


def a():
    x()


def b():
    y()


def alternate():
    end = time.thread_time() + 0.5
    while time.thread_time() < end:
        for _ in range(1000):
            a()
            b()


def called_back():
    spin(0.01)


def calls_c(library):
    library.call_back(ctypes.CFUNCTYPE(None)(called_back))


def callback():
    library = ctypes.CDLL(sys.argv[2])
    for _ in range(20):
        calls_c(library)


def produce():
    while True:
        spin(0.005)
        yield


def consume(producer):
    next(producer)


def generator():
    producer = produce()
    for _ in range(50):
        consume(producer)


def in_thread():
    spin(0.2)


def in_child():
    spin(0.2)


def family():
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    if not os.fork():
        in_child()
        os._exit(0)
    os.wait()
    subprocess.run([sys.executable, __file__, "in_child"], check=True)


def 名前():
    spin(0.1)


def größe():
    名前()


def lines():
    for _ in range(10):
        spin(0.01)  # first line
        spin(0.01)  # second line


def churn():
    """Each function is freed before the next is made, mostly at the same address."""
    for i in range(150):
        space = {"even": even, "odd": odd}
        source = f"def made_{i}():\n    {'odd' if i % 2 else 'even'}()\nmade_{i}()"
        exec(compile(source, f"source_{i}", "exec"), space)
        space.clear()


def even():
    spin(0.002)


def odd():
    spin(0.002)


def naps():
    time.sleep(0.4)


def dozes():
    print("ready", flush=True)
    sys.stdin.read()


def collects():
    kept = [[] for _ in range(200_000)]
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        gc.collect()
    return kept


def contends():
    thread = threading.Thread(target=in_thread)
    thread.start()
    spin(0.2)
    thread.join()
    naps()


def deep(levels=1500):
    sys.setrecursionlimit(2000)
    return deep(levels - 1) if levels else spin(0.1)


def without_the_lock(levels):
    if levels:
        return without_the_lock(levels - 1)
    end, data = time.thread_time() + 0.6, bytes(1 << 22)
    while time.thread_time() < end:
        zlib.adler32(data)


def sinks():
    sys.setrecursionlimit(2000)
    spin(0.15)
    without_the_lock(1200)


def rests():
    time.sleep(0.02)


def serves_and_rests():
    print("ready", flush=True)
    while True:
        one()
        rests()


def serves():
    threading.Thread(target=sleeper, daemon=True).start()
    print("ready", flush=True)
    while True:
        three()
        one()


def sleeper():
    time.sleep(600)


def small():
    """Each takes 400 bytes, and those of large() 40,000."""
    size = 400 - sys.getsizeof(b"")
    for _ in itertools.repeat(None, 100_000):
        bytes(size)


def large():
    size = 40_000 - sys.getsizeof(b"")
    for _ in itertools.repeat(None, 1000):
        bytes(size)


def leaks():
    size = 400 - sys.getsizeof(b"")
    kept = list(map(bytes, itertools.repeat(size, 50_000)))
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))


def objects():
    small()
    large()
    leaks()


async def step():
    spin(0.005)


async def task():
    for _ in range(40):
        await step()


def coroutine():
    import asyncio

    asyncio.run(task())


globals()[sys.argv[1]]()
