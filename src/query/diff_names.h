/* Lines up the frames of two profiles, though the program was rebuilt, renamed or moved. */
#pragma once

#include "query/diff.h"

/* Fills `names`, `traits`, `renamed` and each side's `name_of_frame`. Name 0 is "". */
MUST_USE struct error *diff_align_names(struct diff *diff);
