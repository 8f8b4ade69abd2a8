#include "query/diff_names.h"

#include <ctype.h>

#include "base/macros.h"
#include "base/text.h"

/* The length of what `text` begins with, if one run has it and the next may not: the mark of an
 * inlined frame, a thread's id, or what a compiler appends to a copy or a piece of a function. */
static size_t passing_mark_length(const char *text)
{
    static const char *const pieces[] = {".cold", ".constprop",  ".isra",     ".llvm",
                                         ".part", ".localalias", ".lto_priv", ".__uniq"};
    if (starts_with(text, "_[i]"))
        return strlen("_[i]");
    if (starts_with(text, " (tid ") && strchr(text, ')'))
        return strchr(text, ')') + 1 - text;
    if (starts_with(text, " [clone .") && strchr(text, ']'))
        return strchr(text, ']') + 1 - text;
    for (size_t i = 0; i < ARRAY_SIZE(pieces) && *text == '.'; i++) {
        if (!starts_with(text, pieces[i]))
            continue;
        size_t length = strlen(pieces[i]);
        bool numbered = text[length] == '.' && isdigit((unsigned char)text[length + 1]);
        if (numbered)
            return length + 1 + strspn(text + length + 1, "0123456789");
        if (!i && (!text[length] || text[length] == ' ' || starts_with(text + length, "_[")))
            return length;
    }
    return 0;
}

/* What `other` calls the file of a frame without a symbol, if it has the same build. */
static const char *file_name_in(const struct profile *other, const struct profile *profile,
                                uint32_t frame)
{
    const struct function *function =
        profile_function(profile, profile_frame(profile, frame)->function);
    uint32_t build_id = profile_binary(profile, function->binary)->build_id;
    if (function->kind != FRAME_UNNAMED || !build_id)
        return NULL;
    for (uint32_t id = 1; id < intern_count(&other->binaries); id++) {
        const struct binary *binary = profile_binary(other, id);
        if (!strcmp(profile_string(other, binary->build_id), profile_string(profile, build_id)))
            return path_base(profile_string(other, binary->path));
    }
    return NULL;
}

static void spell(const struct diff *diff, enum side side, uint32_t name, struct buffer *out)
{
    const struct query *query = diff->sides[side].input.query;
    const char *text = frame_name_text(&query->names, name);
    const char *end = text + intern_size(&query->names.texts, name), *offset = strstr(text, "+0x");
    out->size = 0;
    if (side == BEFORE && offset) {
        const char *file = file_name_in(&diff->sides[AFTER].input.query->profile, &query->profile,
                                        query->names.first_frame.items[name]);
        if (file) {
            buffer_append_string(out, file);
            text = offset;
        }
    }
    while (text < end) {
        size_t skipped = out->size && strchr("._ ", *text) ? passing_mark_length(text) : 0;
        if (!skipped)
            buffer_append_byte(out, *text);
        text += MAX(skipped, 1);
    }
}

static struct error *name_frames(struct diff *diff, enum side side)
{
    const struct frame_names *names = &diff->sides[side].input.query->names;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    AUTO_FREE uint32_t *shared_ids = calloc(frame_name_count(names), sizeof(*shared_ids));
    TRY_ALLOC(shared_ids);
    for (uint32_t name = 0; name < frame_name_count(names); name++) {
        spell(diff, side, name, &text);
        TRY(intern(&diff->names, buffer_string(&text), text.size, &shared_ids[name]));
    }
    VEC_FOREACH (name, &names->of_frame)
        TRY_ALLOC(vec_push(&diff->sides[side].name_of_frame, shared_ids[*name]));
    return buffer_check(&text);
}

static void mark_traits(struct diff *diff, const struct diff_side *side)
{
    const struct query *query = side->input.query;
    for (uint32_t frame = 0; frame < side->name_of_frame.count; frame++) {
        uint32_t function = profile_frame(&query->profile, frame)->function;
        diff->traits.items[side->name_of_frame.items[frame]].kernel |=
            profile_function(&query->profile, function)->kind == FRAME_KERNEL;
    }
    VEC_FOREACH (row, &query->aggregate.rows) {
        for (uint32_t id = row->lead; id; id = profile_stack(&query->profile, id).parent) {
            uint32_t frame = profile_stack(&query->profile, id).frame;
            diff->traits.items[side->name_of_frame.items[frame]].lead = true;
        }
    }
}

/* The one outermost name that the other side lacks, or 0. Where there are processes, only they
 * count. `sides_of_name` has a bit for each side. */
static uint32_t lone_root(const struct diff *diff, enum side side, const uint8_t *sides_of_name)
{
    const struct query *query = diff->sides[side].input.query;
    bool has_leads = query->aggregate.rows.count && query->aggregate.rows.items[0].lead;
    uint32_t found = 0;
    for (uint32_t id = 1; id < query->profile.stacks.count; id++) {
        struct stack stack = profile_stack(&query->profile, id);
        if (stack.parent)
            continue;
        uint32_t name = diff->sides[side].name_of_frame.items[stack.frame];
        if (sides_of_name[name] != 1 << side || (has_leads && !diff->traits.items[name].lead))
            continue;
        if (found && found != name)
            return 0;
        found = name;
    }
    return found;
}

static bool calls_shared_name(const struct diff_side *side, uint32_t root,
                              const uint8_t *sides_of_name)
{
    const struct profile *profile = &side->input.query->profile;
    const uint32_t *name_of = side->name_of_frame.items;
    VEC_FOREACH (stack, &profile->stacks) {
        if (stack->parent && name_of[profile_stack(profile, stack->parent).frame] == root &&
            sides_of_name[name_of[stack->frame]] == (1 << BEFORE | 1 << AFTER))
            return true;
    }
    return false;
}

/* Folded stacks do not say whether their first frame is a process. It is taken for a renamed one if
 * it calls something that both sides have. */
static struct error *pair_renamed_program(struct diff *diff)
{
    AUTO_FREE uint8_t *sides_of_name = calloc(intern_count(&diff->names), 1);
    TRY_ALLOC(sides_of_name);
    for (enum side side = BEFORE; side <= AFTER; side++) {
        VEC_FOREACH (name, &diff->sides[side].name_of_frame)
            sides_of_name[*name] |= 1 << side;
    }
    uint32_t roots[2];
    for (enum side side = BEFORE; side <= AFTER; side++) {
        uint32_t root = roots[side] = lone_root(diff, side, sides_of_name);
        if (!root || (!diff->traits.items[root].lead &&
                      !calls_shared_name(&diff->sides[side], root, sides_of_name)))
            return NULL;
    }
    VEC_FOREACH (name, &diff->sides[BEFORE].name_of_frame) {
        if (*name == roots[BEFORE])
            *name = roots[AFTER];
    }
    memcpy(diff->renamed, roots, sizeof(roots));
    return NULL;
}

struct error *diff_align_names(struct diff *diff)
{
    uint32_t none;
    TRY(intern(&diff->names, "", 0, &none));
    TRY(name_frames(diff, BEFORE));
    TRY(name_frames(diff, AFTER));
    TRY_ALLOC(vec_extend_to(&diff->traits, intern_count(&diff->names)));
    mark_traits(diff, &diff->sides[BEFORE]);
    mark_traits(diff, &diff->sides[AFTER]);
    return pair_renamed_program(diff);
}
