"""A PyOpenCL job that computes on the host between its launches."""

import time

import numpy
import pyopencl

SOURCE = "kernel void grow(global float *a) { a[get_global_id(0)] += 1; }"


def load_batch():
    end = time.thread_time() + 0.03
    while time.thread_time() < end:
        sum(range(1000))


def train_step(kernel, queue, values):
    kernel(queue, (1 << 16,), None, values).wait()


def train():
    context = pyopencl.create_some_context(interactive=False)
    queue = pyopencl.CommandQueue(context)
    kernel = pyopencl.Program(context, SOURCE).build().grow
    values = pyopencl.Buffer(context, 0, numpy.zeros(1 << 16, numpy.float32).nbytes)
    for _ in range(10):
        train_step(kernel, queue, values)
        load_batch()


train()
