#include "store/encoder.h"

#include "base/macros.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define NOT_CHAINED UINT32_MAX

void segment_encoder_init(struct segment_encoder *encoder, const struct profile *profile)
{
    *encoder = (struct segment_encoder){.profile = profile};
    for (unsigned type = 0; type < SECTION_COUNT; type++)
        section_writer_init(&encoder->sections[type], type);
}

void segment_encoder_deinit(struct segment_encoder *encoder)
{
    for (unsigned type = 0; type < SECTION_COUNT; type++) {
        section_writer_deinit(&encoder->sections[type]);
        vec_deinit(&encoder->ids[type]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(encoder->recent); i++) {
        vec_deinit(&encoder->recent[i].frames);
        vec_deinit(&encoder->recent[i].stacks);
    }
    map_deinit(&encoder->stack_ids);
    vec_deinit(&encoder->chained_frames);
    vec_deinit(&encoder->fact_hashes);
}

/* Accounts for a new row of `size` bytes, and returns its id. */
static uint32_t count_row(struct segment_encoder *encoder, enum section_type type, size_t size)
{
    encoder->block_bytes += size;
    if (type >= SECTION_STRINGS && type <= SECTION_LABEL_SETS)
        encoder->table_bytes += size;
    return ++encoder->counts[type];
}

#define ADD_ROW(encoder, type, ...)                                                                \
    count_row(encoder, type, section_add_row(&(encoder)->sections[type], (uint64_t[]){__VA_ARGS__}))

static void add_note(struct segment_encoder *encoder, enum section_type type, const char *first,
                     const char *second)
{
    section_add_texts(&encoder->sections[type], first, strlen(first), second);
    encoder->counts[type]++;
}

void segment_encoder_start(struct segment_encoder *encoder, int64_t wall_offset_ns)
{
    for (unsigned type = 0; type < SECTION_COUNT; type++)
        encoder->ids[type].count = encoder->counts[type] = 0;
    for (size_t i = 0; i < ARRAY_SIZE(encoder->recent); i++)
        encoder->recent[i].frames.count = 0;
    map_deinit(&encoder->stack_ids);
    encoder->chained_frames.count = encoder->fact_hashes.count = encoder->table_bytes = 0;
    ADD_ROW(encoder, SECTION_CLOCK, wall_offset_ns);
}

/* The segment's id for an entry of the profile, which `write` adds at its first use. */
static inline uint32_t local_id(struct segment_encoder *encoder, enum section_type type,
                                uint32_t id, uint32_t (*write)(struct segment_encoder *, uint32_t))
{
    if (!id)
        return 0;
    if (!vec_extend_to(&encoder->ids[type], (size_t)id + 1)) {
        encoder->out_of_memory = true;
        return 0;
    }
    if (!encoder->ids[type].items[id])
        encoder->ids[type].items[id] = write(encoder, id);
    return encoder->ids[type].items[id];
}

static uint32_t write_string(struct segment_encoder *encoder, uint32_t id)
{
    const struct intern_table *strings = &encoder->profile->strings;
    return count_row(encoder, SECTION_STRINGS,
                     section_add_texts(&encoder->sections[SECTION_STRINGS], intern_get(strings, id),
                                       intern_size(strings, id), NULL));
}

static uint32_t string_id(struct segment_encoder *encoder, uint32_t id)
{
    return local_id(encoder, SECTION_STRINGS, id, write_string);
}

static uint32_t write_binary(struct segment_encoder *encoder, uint32_t id)
{
    const struct binary *binary = profile_binary(encoder->profile, id);
    uint32_t path = string_id(encoder, binary->path);
    return ADD_ROW(encoder, SECTION_BINARIES, path, string_id(encoder, binary->build_id));
}

static uint32_t write_function(struct segment_encoder *encoder, uint32_t id)
{
    const struct function *function = profile_function(encoder->profile, id);
    uint32_t name = string_id(encoder, function->name);
    uint32_t file = string_id(encoder, function->file);
    uint32_t binary = local_id(encoder, SECTION_BINARIES, function->binary, write_binary);
    return ADD_ROW(encoder, SECTION_FUNCTIONS, name, file, binary, function->kind);
}

static uint32_t write_frame(struct segment_encoder *encoder, uint32_t id)
{
    const struct frame *frame = profile_frame(encoder->profile, id);
    uint32_t function = local_id(encoder, SECTION_FUNCTIONS, frame->function, write_function);
    return ADD_ROW(encoder, SECTION_FRAMES, function, frame->line);
}

static uint32_t write_process(struct segment_encoder *encoder, uint32_t id)
{
    const struct process *process = profile_process(encoder->profile, id);
    return ADD_ROW(encoder, SECTION_PROCESSES, process->pid, process->start_ns, process->exec_count,
                   string_id(encoder, process->name));
}

static uint32_t write_thread(struct segment_encoder *encoder, uint32_t id)
{
    const struct thread *thread = profile_thread(encoder->profile, id);
    uint32_t process = local_id(encoder, SECTION_PROCESSES, thread->process, write_process);
    return ADD_ROW(encoder, SECTION_THREADS, process, thread->tid,
                   string_id(encoder, thread->name));
}

static uint32_t write_label_set(struct segment_encoder *encoder, uint32_t id)
{
    size_t count;
    const struct label *labels = profile_labels(encoder->profile, id, &count);
    count = MIN(count, MAX_NOTES);
    for (size_t i = 0; i < count; i++) {
        uint32_t key = string_id(encoder, labels[i].key);
        ADD_ROW(encoder, SECTION_LABELS, key, string_id(encoder, labels[i].value));
    }
    return ADD_ROW(encoder, SECTION_LABEL_SETS, count);
}

/* As in the profile, a stack that directly follows its parent is found by position, and the map
 * holds only the places where chains branch. */
static struct error *find_child(struct segment_encoder *encoder, uint32_t parent, uint32_t frame,
                                uint32_t *ret)
{
    uint64_t key = key_pair(parent, frame);
    size_t last = encoder->chained_frames.count;
    if (parent < last) {
        *ret = encoder->chained_frames.items[parent] == frame ? parent + 1
                                                              : map_get(&encoder->stack_ids, key);
        if (*ret != MAP_ABSENT)
            return NULL;
        TRY_ALLOC(map_put(&encoder->stack_ids, key, last + 1));
    }
    TRY_ALLOC(vec_push(&encoder->chained_frames, parent == last ? frame : NOT_CHAINED));
    *ret = ADD_ROW(encoder, SECTION_STACKS, last + 1 - parent,
                   local_id(encoder, SECTION_FRAMES, frame, write_frame));
    return NULL;
}

static struct error *add_stack(struct segment_encoder *encoder, struct recent_stack *recent,
                               const uint32_t *frames, size_t depth, uint32_t *ret)
{
    TRY_ALLOC(vec_reserve(&recent->frames, depth) && vec_reserve(&recent->stacks, depth));
    size_t same = 0, comparable = MIN(depth, recent->frames.count);
    while (same < comparable && recent->frames.items[same] == frames[same])
        same++;
    uint32_t stack = same ? recent->stacks.items[same - 1] : 0;
    for (size_t i = same; i < depth; i++) {
        TRY(find_child(encoder, stack, frames[i], &stack));
        recent->frames.items[i] = frames[i];
        recent->stacks.items[i] = stack;
        recent->frames.count = i + 1;
    }
    *ret = stack;
    return NULL;
}

struct error *segment_encoder_add_sample(struct segment_encoder *encoder,
                                         const struct sample *sample, const uint32_t *frames,
                                         size_t depth)
{
    if (depth > MAX_STACK_DEPTH || sample->value_count > MAX_VALUE_TYPES)
        return error_new("a sample has over %d frames or %d values", MAX_STACK_DEPTH,
                         MAX_VALUE_TYPES);
    uint32_t stack;
    struct recent_stack *recent = &encoder->recent[sample->thread % ARRAY_SIZE(encoder->recent)];
    TRY(add_stack(encoder, recent, frames, depth, &stack));
    uint32_t thread = local_id(encoder, SECTION_THREADS, sample->thread, write_thread);
    uint32_t labels = local_id(encoder, SECTION_LABEL_SETS, sample->labels, write_label_set);
    for (uint32_t i = 0; i < sample->value_count; i++)
        ADD_ROW(encoder, SECTION_VALUES, sample->values[i].type,
                (int64_t)sample->values[i].amount - format_amount_base(sample->duration_ns));
    ADD_ROW(encoder, SECTION_SAMPLES, sample->time_ns, thread, stack, labels, sample->value_count,
            sample->duration_ns);
    return encoder->out_of_memory ? &error_no_memory : NULL;
}

struct error *segment_encoder_add_item(struct segment_encoder *encoder, const struct item *item,
                                       const uint32_t *frames, size_t depth)
{
    if (depth > MAX_STACK_DEPTH)
        return error_new("a stack has over %d frames", MAX_STACK_DEPTH);
    uint32_t stack;
    struct recent_stack *recent = &encoder->recent[item->thread % ARRAY_SIZE(encoder->recent)];
    TRY(add_stack(encoder, recent, frames, depth, &stack));
    uint32_t thread = local_id(encoder, SECTION_THREADS, item->thread, write_thread);
    uint32_t labels = local_id(encoder, SECTION_LABEL_SETS, item->labels, write_label_set);
    uint64_t cells[MAX_COLUMNS] = {item->time_ns, item->duration_ns, thread, stack, labels};
    uint64_t *cell = cells + ITEM_COMMON_COLUMNS;
    for (const struct item_field *field = item_fields[item->kind]; field->type; field++) {
        int64_t value = item_get(item, field);
        *cell++ = field->type == FIELD_STRING ? string_id(encoder, value) : value;
    }
    enum section_type type = SECTION_FIRST_ITEMS + item->kind;
    count_row(encoder, type, section_add_row(&encoder->sections[type], cells));
    return encoder->out_of_memory ? &error_no_memory : NULL;
}

static struct error *add_value_types(struct segment_encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    uint32_t count = intern_count(&profile->value_types);
    if (count > MAX_VALUE_TYPES)
        return error_new("a recording holds at most %d value types", MAX_VALUE_TYPES);
    for (uint32_t id = encoder->counts[SECTION_VALUE_TYPES]; id < count; id++) {
        const struct value_type *type = profile_value_type(profile, id);
        add_note(encoder, SECTION_VALUE_TYPES, profile_string(profile, type->name),
                 profile_string(profile, type->unit));
    }
    return NULL;
}

static struct error *add_run_changes(struct segment_encoder *encoder)
{
    const struct run_info *run = &encoder->profile->run;
    size_t fact_count = MIN(run->facts.count, MAX_NOTES);
    TRY_ALLOC(vec_extend_to(&encoder->fact_hashes, fact_count));
    for (size_t i = 0; i < fact_count; i++) {
        const struct fact *fact = &run->facts.items[i];
        uint64_t hash = XXH64(fact->value, strlen(fact->value), 0) | 1;
        if (hash != encoder->fact_hashes.items[i])
            add_note(encoder, SECTION_FACTS, fact->key, fact->value);
        encoder->fact_hashes.items[i] = hash;
    }
    for (size_t i = encoder->counts[SECTION_WARNINGS]; i < MIN(run->warnings.count, MAX_NOTES); i++)
        add_note(encoder, SECTION_WARNINGS, run->warnings.items[i], NULL);
    for (unsigned i = 0; i < QUALITY_COUNTER_COUNT; i++) {
        if (run->quality[i] != encoder->quality[i])
            ADD_ROW(encoder, SECTION_QUALITY, i, run->quality[i] - encoder->quality[i]);
        encoder->quality[i] = run->quality[i];
    }
    return NULL;
}

struct error *segment_encoder_end_block(struct segment_encoder *encoder, struct buffer *out)
{
    TRY(add_value_types(encoder));
    TRY(add_run_changes(encoder));
    for (unsigned type = 0; type < SECTION_COUNT; type++)
        section_drain(&encoder->sections[type], out);
    encoder->block_bytes = 0;
    return buffer_check(out);
}
