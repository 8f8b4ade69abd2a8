/* Reads the name, the file and the lines of a Ruby function. */
#pragma once

#include "runtime/runtime.h"

MUST_USE struct error *ruby_describe(const struct interpreter *interpreter, struct walk *walk,
                                     const struct walk_frame *frame, struct function_text *ret);
