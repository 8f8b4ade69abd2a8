/* Embeds the source text around the lines that were sampled. */
#pragma once

#include "report/writer.h"

struct source_counts {
    /* Files that the profile names, and those of them that could be read. */
    size_t named, found;
};

/* Writes the member "sources", for a writer whose sites are lines. A file is looked for under
 * `folder`, if that is not NULL, and then at its own path. Call it after the last site was used. */
MUST_USE struct error *report_write_sources(struct report_writer *writer, const char *folder,
                                            struct source_counts *ret);
