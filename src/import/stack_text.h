/* Turns frames as folded text writes them into ids. A suffix such as "_[k]" becomes the frame's
 * kind, from which it is written again. */
#pragma once

#include "base/buffer.h"
#include "import/lines.h"
#include "model/profile.h"

struct stack_level {
    /* The offset in the text of what follows the frame. */
    uint32_t end;
    uint32_t stack;
};

/* Set `profile` and zero the rest. */
struct stack_parser {
    struct profile *profile;
    /* Each text seen, and by its id its frame. */
    struct intern_table texts;
    VEC(uint32_t) frames;
    /* The stack before this one: in a sorted file, most of the two is the same. */
    struct buffer previous;
    VEC(struct stack_level) levels;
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
