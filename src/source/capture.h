/* Reads the stacks that the preloaded library has copied. */
#pragma once

#include "base/cursor.h"
#include "track/event.h"

/* Reads a struct sample_record and its stack into the event's `name` and `stack`, which then points
 * into `bytes`. Sets `bytes->failed` if the record is cut short. */
void capture_read_sample(struct cursor *bytes, struct sample_record *ret_record, struct event *ret);

/* For a record of capture_record() in target/capture.h: `bytes` is at its header, and is left at
 * its payload. tracker_unwind() of the stack begins at the caller of the hook. */
void capture_read(struct cursor *bytes, struct event *ret);
