/* A sink that notes which values each file has, so that a merge drops none unnoticed. */
#pragma once

#include "query/query.h"

struct census_file {
    char *name;
    /* By value type. Empty if the file has no samples. */
    VEC(bool) has_value;
};

struct census {
    struct sample_sink sink, *next;
    VEC(struct census_file) files;
};

void census_init(struct census *census, struct sample_sink *next);
void census_deinit(struct census *census);

/* Call it before the first sample of each file. */
MUST_USE struct error *census_begin_file(struct census *census, const char *name);

/* Sets the value of a finished query to `name`. If that is NULL: to `preferred`, which may be NULL
 * too, or else to the first; but one that every file has comes before one that some lack, and
 * failing that the sum of their counts of samples. */
MUST_USE struct error *census_pick_value(struct census *census, const char *name,
                                         const char *preferred, struct query *query);

/* Adds a warning to the query's run if any file has samples, but none of its value. */
MUST_USE struct error *census_warn_of_left_out(const struct census *census, struct query *query);
