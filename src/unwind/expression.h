/* The DWARF expressions that call frame instructions may hold. */
#pragma once

#include "base/cursor.h"
#include "unwind/snapshot.h"

/* `initial`, unless NULL, is pushed first. False if the expression is damaged, runs too long, or
 * needs a register or memory that the snapshot lacks. */
bool expression_evaluate(struct cursor code, const struct snapshot *snapshot,
                         const struct registers *registers, const uint64_t *initial, uint64_t *ret);
