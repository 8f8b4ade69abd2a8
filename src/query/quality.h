/* How far to trust a run: the figures that every view shows. */
#pragma once

#include "base/buffer.h"
#include "codec/json_writer.h"
#include "model/run_info.h"

/* A figure that the input lacks is NAN. */
struct quality {
    /* Samples per second of the CPU time that they stand for. */
    double rate_hz;
    /* Shares, from 0 to 1. */
    double complete_stacks, unnamed_frames;
    double samples, lost_samples, unsampled_cpu_ns;
};

struct quality quality_of(const struct run_info *run);

/* Appends the known figures as one line without a newline, such as "2,490 samples at 998 Hz, 99.9%
 * complete stacks, none lost, 4.00 ms unsampled". */
void quality_describe(const struct run_info *run, struct buffer *out);

/* Writes two members: "quality", in which a figure that is lacking is null, and "warnings". */
void quality_write_json(const struct run_info *run, struct json_writer *json);
