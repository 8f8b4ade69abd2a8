/* A sink that passes on the samples which the filters of docs/reading.md keep. */
#pragma once

#include "base/cleanup.h"
#include "model/profile.h"
#include "model/sample.h"

typedef VEC(const char *) text_list;

/* The filters as the user wrote them; NULL or empty for none. A sample must pass every filter, and
 * within a list one item is enough (for labels, one for each key). */
struct filter_options {
    const char *from, *to;
    text_list pids, threads, states, labels, focus, ignore;
};

struct filter;

/* A filter that makes no sense is an ERROR_USAGE. `options`, `profile` and `next` must outlive it.
 */
MUST_USE struct error *filter_create(const struct filter_options *options, struct profile *profile,
                                     struct sample_sink *next, struct filter **ret);
void filter_destroy(struct filter *filter);
DEFINE_CLEANUP(struct filter *, filter_destroy)

struct sample_sink *filter_sink(struct filter *filter);

/* Call it after the last sample. Offsets count from the ends of the run, which are only known now,
 * so with `from` or `to` all samples are passed on here, and the run's time is narrowed to the
 * range. A filter that cannot apply is an error, and one that matches nothing a warning. */
MUST_USE struct error *filter_finish(struct filter *filter);
