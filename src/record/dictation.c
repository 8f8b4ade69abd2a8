/* The calling thread's side of the scribe: it gives out ids, and composes the messages. */
#include "base/macros.h"
#include "record/mailbox.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define SEND(scribe, kind, ...)                                                                    \
    scribe_send(scribe, kind, (struct message_part[]){__VA_ARGS__},                                \
                ARRAY_SIZE(((struct message_part[]){__VA_ARGS__})))

static struct error *define(struct scribe *scribe, struct intern_table *table,
                            enum message_kind kind, const void *bytes, size_t size, uint32_t *ret)
{
    uint32_t known = intern_count(table);
    TRY(intern(table, bytes, size, ret));
    return *ret < known ? NULL : SEND(scribe, kind, {bytes, size});
}

struct error *scribe_text(struct scribe *scribe, const char *text, size_t size, uint32_t *ret)
{
    return define(scribe, &scribe_ids(scribe)->strings, MESSAGE_TEXT, text, size, ret);
}

bool scribe_has_string(struct scribe *scribe, const char *text)
{
    return intern_find(&scribe_ids(scribe)->strings, text, strlen(text)) != INTERN_ABSENT;
}

struct error *scribe_value_type(struct scribe *scribe, const char *name, const char *unit,
                                uint32_t *ret)
{
    struct value_type type;
    TRY(scribe_string(scribe, name, &type.name));
    TRY(scribe_string(scribe, unit, &type.unit));
    return define(scribe, &scribe_ids(scribe)->value_types, MESSAGE_VALUE_TYPE, &type, sizeof(type),
                  ret);
}

/* A set is in the order of its keys. One that is full takes no more. */
struct error *scribe_labels(struct scribe *scribe, uint32_t base, struct label label, uint32_t *ret)
{
    struct intern_table *sets = &scribe_ids(scribe)->label_sets;
    const struct label *old = intern_get(sets, base), *end = old + intern_size(sets, base) / 8;
    struct label labels[SCRIBE_MAX_LABELS], *next = labels;
    while (old < end && old->key < label.key)
        *next++ = *old++;
    old += old < end && old->key == label.key;
    if (label.value && (next - labels) + (end - old) < SCRIBE_MAX_LABELS)
        *next++ = label;
    while (old < end)
        *next++ = *old++;
    return define(scribe, sets, MESSAGE_LABELS, labels, (next - labels) * sizeof(*labels), ret);
}

struct error *scribe_add_label(struct scribe *scribe, const char *key, const char *value,
                               uint32_t *labels)
{
    struct label label;
    TRY(scribe_string(scribe, key, &label.key));
    TRY(scribe_string(scribe, value, &label.value));
    return scribe_labels(scribe, *labels, label, labels);
}

struct error *scribe_join_labels(struct scribe *scribe, uint32_t more, uint32_t *labels)
{
    if (!*labels || !more) {
        *labels |= more;
        return NULL;
    }
    const struct intern_table *sets = &scribe_ids(scribe)->label_sets;
    const struct label *added = intern_get(sets, more);
    for (size_t count = intern_size(sets, more) / sizeof(*added); count--;)
        TRY(scribe_labels(scribe, *labels, added[count], labels));
    return NULL;
}

struct error *scribe_thread(struct scribe *scribe, const struct program_identity *program,
                            uint32_t tid, const char *name, uint32_t *ret)
{
    struct thread_message thread = {*program, tid};
    copy_name(thread.name, name);
    return define(scribe, &scribe_ids(scribe)->threads, MESSAGE_THREAD, &thread, sizeof(thread),
                  ret);
}

static struct error *send_stack(struct scribe *scribe, struct stack_message message)
{
    const struct raw_stack *stack = &message.stack;
    return SEND(scribe, MESSAGE_STACK, {&message, sizeof(message)},
                {stack->user, stack->user_depth * sizeof(*stack->user)},
                {stack->kernel, stack->kernel_depth * sizeof(*stack->kernel)});
}

struct error *scribe_fill_slot(struct scribe *scribe, uint32_t slot, const struct raw_stack *stack,
                               uint32_t samples)
{
    return send_stack(scribe, (struct stack_message){*stack, slot, samples});
}

/* Keeping the addresses would take hundreds of bytes a stack. Among ten million stacks, the odds
 * that two have one hash are 1 in 300,000. */
static struct error *find_stack(struct scribe *scribe, uint64_t hash, uint32_t *ret, bool *ret_new)
{
    struct map *stacks = &scribe_ids(scribe)->stacks;
    *ret_new = (*ret = map_get(stacks, hash)) == MAP_ABSENT;
    if (*ret_new) {
        *ret = stacks->count + 1;
        TRY_ALLOC(*ret < SCRIBE_SLOT(0) && map_put(stacks, hash, *ret));
    }
    return NULL;
}

static uint64_t hash_on(uint64_t seed, const void *bytes, size_t size)
{
    return bytes ? XXH64(bytes, size, seed) : seed;
}

struct error *scribe_stack(struct scribe *scribe, const struct raw_stack *stack, uint32_t *ret)
{
    uint64_t hash = hash_on(stack->truncated | stack->allocates << 1 | stack->awaits_lock << 2,
                            stack->user, stack->user_depth * sizeof(*stack->user));
    hash = hash_on(hash, stack->kernel, stack->kernel_depth * sizeof(*stack->kernel));
    bool is_new;
    TRY(find_stack(scribe, hash, ret, &is_new));
    return is_new ? send_stack(scribe, (struct stack_message){*stack}) : NULL;
}

struct error *scribe_leaf(struct scribe *scribe, uint32_t base, uint32_t name, enum frame_kind kind,
                          uint32_t *ret)
{
    struct leaf_message leaf = {base, name, kind};
    bool is_new;
    TRY(find_stack(scribe, hash_on(MESSAGE_LEAF, &leaf, sizeof(leaf)), ret, &is_new));
    return is_new ? SEND(scribe, MESSAGE_LEAF, {&leaf, sizeof(leaf)}) : NULL;
}

struct error *scribe_add_sample(struct scribe *scribe, const struct sample *sample)
{
    return SEND(scribe, MESSAGE_SAMPLE, {sample, sizeof(*sample)},
                {sample->values, sample->value_count * sizeof(*sample->values)});
}

struct error *scribe_add_item(struct scribe *scribe, const struct item *item)
{
    /* Calls come by the million, and fill a third of an item. */
    size_t size = item->kind == ITEM_GPU_CALL
                      ? offsetof(struct item, gpu_call) + sizeof(item->gpu_call)
                      : sizeof(*item);
    return SEND(scribe, MESSAGE_ITEM, {item, size});
}

struct error *scribe_unload(struct scribe *scribe, struct module *module)
{
    return SEND(scribe, MESSAGE_UNLOAD, {&module, sizeof(struct module *)});
}
