/* The text of a definition file, and errors that point into it. */
#pragma once

#include "base/buffer.h"
#include "metric/set.h"

struct definition_file {
    const char *name;
    /* UTF-8, with a NUL after it. */
    const char *text;
    size_t size;
};

/* The file may be packed, or be UTF-16. `ret` points into `storage`. */
MUST_USE struct error *definition_file_read(const char *path, struct buffer *storage,
                                            struct definition_file *ret);

/* "FILE:LINE:COLUMN: cause", for the place `at` in the text. Takes `cause` over. */
MUST_USE struct error *definition_error(const struct definition_file *file, const char *at,
                                        struct error *cause);

/* The loaders. Each adds to `scope`. */
MUST_USE struct error *load_json_definitions(struct metric_set *set,
                                             const struct definition_file *file, uint32_t scope,
                                             bool *ret_has_events);
MUST_USE struct error *load_rocprofiler_definitions(struct metric_set *set,
                                                    const struct definition_file *file,
                                                    uint32_t scope);
