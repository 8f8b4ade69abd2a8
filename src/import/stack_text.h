/* Turns frames as folded text writes them into ids. A suffix such as "_[k]" becomes the frame's
 * kind, from which it is written again. */
#pragma once

#include "import/lines.h"
#include "import/shortcuts.h"
#include "model/profile.h"

/* Set `profile` and zero the rest. */
struct stack_parser {
    struct profile *profile;
    struct digest_map frames;
    struct shortcuts shortcuts;
    /* Of the stack at hand. */
    VEC(struct span) texts;
    VEC(struct digest) digests;
};

void stack_parser_deinit(struct stack_parser *parser);

MUST_USE struct error *stack_parser_frame(struct stack_parser *parser, struct span text,
                                          uint32_t *ret);

/* `text` is "outermost;...;leaf", from the last line of `lines`. */
MUST_USE struct error *stack_parser_stack(struct stack_parser *parser,
                                          const struct line_reader *lines, struct span text,
                                          uint32_t *ret);

/* FRAME_NATIVE for text that is no kind's suffix, and for a name that is no marker's. */
enum frame_kind frame_kind_of_suffix(struct span suffix);
enum frame_kind frame_kind_of_name(struct span name);
