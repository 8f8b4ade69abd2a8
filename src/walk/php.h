/* Follows the frames of PHP 8.2 and later, as it is built for one thread. A position is a line. */
#pragma once

#include "walk/walk.h"

enum {
    /* In `kept`. */
    PHP_HAS_LEFT_FIBER,
    PHP_LAST_FRAME,
    PHP_LAST_FUNCTION,
    PHP_LAST_FINGERPRINT,
    PHP_LAST_FILE,
    PHP_LAST_FILE_HASH,
};

/* These are the same in every version, which scripts/offsets_php.py checks. */
enum {
    PHP_FUNCTION_IN_C = 1,
    PHP_FUNCTION_IN_PHP = 2,
    PHP_FUNCTION_EVALUATED = 4,
    /* C has called it. */
    PHP_FRAME_IS_TOP = 1 << 17,
    PHP_TYPE_AT = 4,
    PHP_TYPE_MASK = 0xf,
    PHP_TYPE_STRING = 6,
    PHP_LENGTH_AT = 16,
    PHP_TEXT_AT = 24,
};

/* Sets `failed` if it is no string. */
WALK_INLINE struct walk_text php_text(struct walk *walk, uint64_t object)
{
    walk->failed |= (walk_u32(walk, object + PHP_TYPE_AT) & PHP_TYPE_MASK) != PHP_TYPE_STRING;
    return (struct walk_text){object + PHP_TEXT_AT, walk_u64(walk, object + PHP_LENGTH_AT)};
}

/* `object` may be 0. */
WALK_INLINE uint64_t php_mix_text(struct walk *walk, uint64_t hash, uint64_t object)
{
    if (!object)
        return hash;
    struct walk_text text = php_text(walk, object);
    return walk->failed ? 0 : walk_mix_text(walk, hash, text.address, text.size);
}

/* Sets `failed` if it is no function. */
WALK_INLINE uint32_t php_fingerprint(struct walk *walk, const struct php_offsets *at,
                                     uint64_t function)
{
    uint8_t type = walk_u8(walk, function);
    uint64_t owner = walk_u64(walk, function + at->function_class);
    uint64_t hash = php_mix_text(walk, type, walk_u64(walk, function + at->function_name));
    if (owner)
        hash = php_mix_text(walk, hash, walk_u64(walk, owner + at->class_name));
    if (type == PHP_FUNCTION_IN_C)
        return hash;
    uint64_t file = walk_u64(walk, function + at->function_file);
    walk->failed |= !file || (type != PHP_FUNCTION_IN_PHP && type != PHP_FUNCTION_EVALUATED);
    if (file != walk->kept[PHP_LAST_FILE])
        walk->kept[PHP_LAST_FILE_HASH] = php_mix_text(walk, 0, file);
    walk->kept[PHP_LAST_FILE] = walk->failed ? 0 : file;
    return walk_mix(hash, walk->kept[PHP_LAST_FILE_HASH]);
}

WALK_INLINE void php_begin(struct walk *walk, const struct walk_plan *plan)
{
    const struct php_layout *layout = &plan->php;
    if (walk->thread_pointer != layout->thread_pointer)
        return;
    walk->next = walk_u64(walk, layout->frame);
    walk->holds_lock = true;
    if (layout->collecting && walk_u8(walk, layout->collecting))
        walk->flags |= WALK_COLLECTS_GARBAGE;
}

/* The frame is told its instruction only before what may call or fail. Until then it is in a
 * register, and the frame's is old, or even another function's. */
WALK_INLINE uint32_t php_line(struct walk *walk, const struct php_offsets *at, uint64_t frame,
                              uint64_t function)
{
    uint64_t code = walk_u64(walk, function + at->function_code);
    uint64_t bytes = (uint64_t)walk_u32(walk, function + at->function_size) * at->instruction_size;
    uint64_t instruction = walk->reserved_register;
    if (instruction - code >= bytes)
        instruction = walk_u64(walk, frame + at->frame_instruction);
    return walk_u32(walk, instruction - code < bytes ? instruction + at->instruction_line
                                                     : function + at->function_first_line);
}

/* One frame without a function stands for all the generators that yield from the running one, and
 * holds the outermost. Gives the frame of the next of them, or 0. */
WALK_INLINE uint64_t php_next_delegator(struct walk *walk, const struct php_offsets *at,
                                        uint64_t placeholder)
{
    uint64_t last = walk->kept[PHP_LAST_FRAME];
    uint64_t outermost = walk_u64(walk, placeholder + at->frame_object);
    uint64_t inner = walk_u64(walk, last + at->frame_generator);
    if (!outermost || inner == outermost || walk_u64(walk, inner + at->generator_frame) != last)
        return 0;
    bool has_one_user = walk_u32(walk, inner + at->generator_user_count) == 1;
    uint64_t next = has_one_user ? walk_u64(walk, inner + at->generator_user) : outermost;
    return walk_u64(walk, next + at->generator_frame);
}

WALK_INLINE enum walk_step php_step(struct walk *walk, const struct walk_plan *plan,
                                    struct walk_frame *ret)
{
    const struct php_offsets *at = &plan->php.at;
    uint64_t frame = walk->next;
    walk->next = walk_u64(walk, frame + at->frame_previous);
    uint64_t function = walk_u64(walk, frame + at->frame_function);
    bool is_top = walk_u32(walk, frame + at->frame_flags) & PHP_FRAME_IS_TOP;
    bool is_in_c = !function || walk_u8(walk, function) == PHP_FUNCTION_IN_C;
    /* One that PHP has called and that has no caller is still being linked in. */
    if (walk->failed || (!walk->next && !is_top && !is_in_c))
        return WALK_LOST;
    uint64_t delegator =
        function || !walk->kept[PHP_LAST_FRAME] ? 0 : php_next_delegator(walk, at, frame);
    if (delegator) {
        walk->next = frame;
        frame = delegator;
        function = walk_u64(walk, frame + at->frame_function);
        is_top = is_in_c = false;
    }
    walk->kept[PHP_LAST_FRAME] = frame;
    /* A fiber begins with a function of no name. The frames beyond have another native stack. */
    if (!function || (is_in_c && !walk_u64(walk, function + at->function_name))) {
        walk->kept[PHP_HAS_LEFT_FIBER] |= function != 0;
        ret->flags = WALK_FRAME_HIDDEN;
        return WALK_GAVE_FRAME;
    }
    if (!is_in_c) {
        ret->flags = is_top && !walk->kept[PHP_HAS_LEFT_FIBER] ? WALK_FRAME_ENTRY : 0;
        ret->position = php_line(walk, at, frame, function);
    }
    walk->reserved_register = 0;
    if (function != walk->kept[PHP_LAST_FUNCTION])
        walk->kept[PHP_LAST_FINGERPRINT] = php_fingerprint(walk, at, function);
    ret->fingerprint = walk->kept[PHP_LAST_FINGERPRINT];
    ret->code = walk->kept[PHP_LAST_FUNCTION] = walk->failed ? 0 : function;
    return WALK_GAVE_FRAME;
}
