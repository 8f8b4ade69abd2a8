/* Reads the name, the file and the lines of a CPython code object. */
#pragma once

#include "runtime/runtime.h"

MUST_USE struct error *python_describe(const struct interpreter *interpreter, struct walk *walk,
                                       const struct walk_frame *frame, struct function_text *ret);
