/* Reads the resident size of each process now and then, and records it when it has changed. */
#pragma once

#include "record/scribe.h"

/* A zeroed one is ready. */
struct resident {
    int64_t next_ns, peak_bytes;
};

/* Does nothing until it is due. `own_bytes` is how much of our shared memory is resident, which is
 * not the program's. */
MUST_USE struct error *resident_read(struct resident *resident, const struct tracker *tracker,
                                     struct scribe *scribe, int64_t own_bytes);
