/* Samples stream from a reader to a sink. Their ids belong to the profile that both share. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define VALUE_CPU_TIME "cpu-time"
#define VALUE_CPU_SAMPLES "cpu-samples"
#define UNIT_NANOSECONDS "nanoseconds"
#define UNIT_COUNT "count"
#define UNIT_BYTES "bytes"

/* The time of a sample from an input that has none. */
#define SAMPLE_NO_TIME INT64_MIN

struct sample_value {
    uint32_t type;
    /* Exact for whole numbers up to 2^53. Imported ones may be fractional or negative. */
    double amount;
};

struct sample {
    int64_t time_ns;
    uint32_t stack, thread, labels;
    /* A type that is not listed is 0. */
    uint32_t value_count;
    const struct sample_value *values;
};

/* Embedded, as the first member, in whatever takes samples. */
struct sample_sink {
    /* `sample` is valid only during the call. An error ends the reading. */
    struct error *(*take)(struct sample_sink *sink, const struct sample *sample);
};
