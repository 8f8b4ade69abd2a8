/* Reads a recording (docs/format.md) in one pass. Memory follows the number of distinct stacks. */
#pragma once

#include "codec/stream.h"
#include "model/profile.h"
#include "model/sample.h"

/* Whether a stream that begins with these bytes is a recording, of whatever version. */
bool recording_detect(const char *head, size_t size);

/* Adds the recording's names and run to `profile`, and hands each sample to `sink`. A torn or
 * damaged part is no error: it is dropped, with a warning in the profile's run. */
MUST_USE struct error *recording_read(struct stream *stream, struct profile *profile,
                                      struct sample_sink *sink);
