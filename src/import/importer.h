/* Each format is one file that defines one of these, and a row in input.c. */
#pragma once

#include "codec/stream.h"
#include "model/profile.h"
#include "model/sample.h"

enum {
    /* How much of an input tells its format. */
    IMPORT_HEAD_BYTES = 256 * 1024,
};

struct importer {
    /* The value of FACT_FORMAT. */
    const char *name;
    /* `head` is the first IMPORT_HEAD_BYTES of the input, or all of a shorter one. */
    bool (*detect)(const char *head, size_t size);
    /* Reads from the start of the stream, as input_read() describes. */
    struct error *(*read)(struct stream *stream, struct profile *profile, struct sample_sink *sink);
};

extern const struct importer chrome_importer;
extern const struct importer folded_importer;
extern const struct importer gprofiler_importer;
extern const struct importer perf_data_importer;
extern const struct importer perf_script_importer;
extern const struct importer perf_stat_importer;
extern const struct importer pprof_importer;
