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

static const char *build_of_unnamed(const struct profile *profile, uint32_t id)
{
    const struct function *function = profile_function(profile, id);
    uint32_t build_id = profile_binary(profile, function->binary)->build_id;
    return function->kind == FRAME_UNNAMED && build_id ? profile_string(profile, build_id) : NULL;
}

/* Frames without a symbol are "FILE+0xSTART". Each build id gets the FILE that it is first met
 * with, so that a copy under another name lines up. */
struct build_names {
    struct intern_table build_ids;
    VEC(const char *) first_frames;
};

static void build_names_deinit(struct build_names *builds)
{
    intern_table_deinit(&builds->build_ids);
    vec_deinit(&builds->first_frames);
}

/* Appends FILE, if `*text` is such a frame, and steps over its own. */
static struct error *spell_file(struct build_names *builds, const char *build_id, const char **text,
                                struct buffer *out)
{
    const char *offset = strstr(*text, "+0x");
    if (!build_id || !offset)
        return NULL;
    uint32_t id;
    TRY(intern(&builds->build_ids, build_id, strlen(build_id), &id));
    if (id == builds->first_frames.count)
        TRY_ALLOC(vec_push(&builds->first_frames, *text));
    const char *first = builds->first_frames.items[id];
    buffer_append(out, first, strstr(first, "+0x") - first);
    *text = offset;
    return NULL;
}

static struct error *spell(const struct query *query, uint32_t name, struct build_names *builds,
                           struct buffer *out)
{
    const char *text = frame_name_text(&query->names, name);
    const char *end = text + intern_size(&query->names.texts, name);
    uint32_t function =
        profile_frame(&query->profile, query->names.first_frame.items[name])->function;
    out->size = 0;
    TRY(spell_file(builds, build_of_unnamed(&query->profile, function), &text, out));
    while (text < end) {
        size_t skipped = out->size && strchr("._ ", *text) ? passing_mark_length(text) : 0;
        if (!skipped)
            buffer_append_byte(out, *text);
        text += MAX(skipped, 1);
    }
    return NULL;
}

static struct error *name_frames(struct diff *diff, enum side side, struct build_names *builds)
{
    const struct frame_names *names = &diff->sides[side].input.query->names;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    AUTO_FREE uint32_t *shared_ids = calloc(frame_name_count(names), sizeof(*shared_ids));
    TRY_ALLOC(shared_ids);
    for (uint32_t name = 0; name < frame_name_count(names); name++) {
        TRY(spell(diff->sides[side].input.query, name, builds, &text));
        TRY(intern(&diff->names, buffer_string(&text), text.size, &shared_ids[name]));
    }
    VEC_FOREACH (name, &names->of_frame)
        TRY_ALLOC(vec_push(&diff->sides[side].name_of_frame, shared_ids[*name]));
    return buffer_check(&text);
}

/* The kernel's ways in from an interrupt, on x86-64 and on arm64. */
static bool is_interrupt_entry(const char *name)
{
    static const char *const prefixes[] = {"asm_sysvec_", "asm_common_interrupt", "el0_interrupt",
                                           "el1_interrupt"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        if (starts_with(name, prefixes[i]))
            return true;
    }
    return false;
}

static void mark_traits(struct diff *diff, const struct diff_side *side)
{
    const struct query *query = side->input.query;
    for (uint32_t frame = 0; frame < side->name_of_frame.count; frame++) {
        uint32_t function = profile_frame(&query->profile, frame)->function;
        uint32_t name = side->name_of_frame.items[frame];
        if (profile_function(&query->profile, function)->kind == FRAME_KERNEL) {
            diff->traits.items[name].kernel = true;
            diff->traits.items[name].interrupt = is_interrupt_entry(diff_name(diff, name));
        }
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
    CLEANUP(build_names_deinit) struct build_names builds = {0};
    TRY(name_frames(diff, AFTER, &builds));
    TRY(name_frames(diff, BEFORE, &builds));
    TRY_ALLOC(vec_extend_to(&diff->traits, intern_count(&diff->names)));
    mark_traits(diff, &diff->sides[BEFORE]);
    mark_traits(diff, &diff->sides[AFTER]);
    return pair_renamed_program(diff);
}
