/* Tells serial mode when nothing but our gate keeps a kernel from running. */
#pragma once

#include "layer.h"

/* Just before the kernel is enqueued with this list. Gives an event that completes when all that
 * the kernel will wait for has, or NULL. The caller releases it. */
cl_event readiness_event(struct queue *queue, cl_uint wait_count, const cl_event *waits);
