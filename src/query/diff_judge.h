/* Decides which of a comparison's changes exceed the noise. docs/diff.md explains the method. */
#pragma once

#include "query/diff.h"

/* Needs the names aligned and the totals set. Sets the drift, the judgement of the whole, and the
 * functions, in no order. */
MUST_USE struct error *diff_judge(struct diff *diff, struct noise_model model);
