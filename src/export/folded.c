#include "export/folded.h"

#include <math.h>

#include "base/macros.h"
#include "base/text.h"
#include "export/exporter.h"
#include "query/amount.h"

/* A stack is a row of words: "name;" for each caller, then "name". Each word is known by its rank
 * among all words, so that comparing rows of ranks sorts stacks by their bytes. */
struct line {
    const uint32_t *ranks;
    uint32_t depth, row, labels;
};

struct folder {
    const struct query *query;
    struct intern_table words;
    /* By 2 * name id, plus 1 for the leaf: at first the word's id, then its rank. */
    VEC(uint32_t) name_ranks;
    uint32_t *word_of_rank;
    VEC(struct line) lines;
    struct arena arena;
};

static void folder_deinit(struct folder *folder)
{
    intern_table_deinit(&folder->words);
    vec_deinit(&folder->name_ranks);
    free(folder->word_of_rank);
    vec_deinit(&folder->lines);
    arena_deinit(&folder->arena);
}

void folded_spell(const char *name, size_t size, bool for_terminal, struct buffer *ret)
{
    ret->size = 0;
    if (for_terminal)
        buffer_append_printable(ret, name, size);
    else
        buffer_append(ret, name, size);
    for (size_t i = 0; i < ret->size; i++) {
        if (ret->data[i] == ';')
            ret->data[i] = ':';
        else if (ret->data[i] == '\n' || ret->data[i] == '\r' || !ret->data[i])
            ret->data[i] = ' ';
    }
}

static int compare_words(const void *left, const void *right, void *words)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return strcmp(intern_get(words, a), intern_get(words, b));
}

static struct error *add_words(struct folder *folder, bool for_terminal)
{
    const struct intern_table *names = &folder->query->names.texts;
    CLEANUP(buffer_deinit) struct buffer word = {0};
    TRY_ALLOC(vec_extend_to(&folder->name_ranks, 2 * (size_t)intern_count(names)));
    for (size_t name = 0; name < intern_count(names); name++) {
        folded_spell(intern_get(names, name), intern_size(names, name), for_terminal, &word);
        TRY(intern(&folder->words, word.data, word.size, &folder->name_ranks.items[2 * name + 1]));
        buffer_append_byte(&word, ';');
        TRY(intern(&folder->words, word.data, word.size, &folder->name_ranks.items[2 * name]));
    }
    return buffer_check(&word);
}

static struct error *rank_words(struct folder *folder)
{
    uint32_t count = intern_count(&folder->words);
    AUTO_FREE uint32_t *rank_of_word = calloc((size_t)count + 1, sizeof(*rank_of_word));
    folder->word_of_rank = calloc((size_t)count + 1, sizeof(*folder->word_of_rank));
    TRY_ALLOC(rank_of_word && folder->word_of_rank);
    for (uint32_t id = 0; id < count; id++)
        folder->word_of_rank[id] = id;
    qsort_r(folder->word_of_rank, count, sizeof(uint32_t), compare_words, &folder->words);
    for (uint32_t rank = 0; rank < count; rank++)
        rank_of_word[folder->word_of_rank[rank]] = rank;
    VEC_FOREACH (entry, &folder->name_ranks)
        *entry = rank_of_word[*entry];
    return NULL;
}

static struct error *collect_lines(struct folder *folder)
{
    const struct query *query = folder->query;
    CLEANUP(vec_deinit) id_list frames = {0};
    for (size_t row = 0; row < query->aggregate.rows.count; row++) {
        /* With several values, a 0 only says that the stack belongs to another one. */
        if (aggregate_amount(&query->aggregate, row, query->value) == 0 &&
            query_value_count(query) > 1)
            continue;
        TRY(aggregate_frames(&query->aggregate, row, &frames));
        uint32_t *ranks = arena_alloc(&folder->arena, frames.count * sizeof(*ranks));
        struct line line = {ranks, frames.count, row, query->aggregate.rows.items[row].labels};
        TRY_ALLOC(ranks && vec_push(&folder->lines, line));
        for (size_t i = 0; i < frames.count; i++) {
            size_t name = frame_name_id(&query->names, frames.items[i]);
            ranks[i] = folder->name_ranks.items[2 * name + (i + 1 == frames.count)];
        }
    }
    return NULL;
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    for (uint32_t i = 0; i < MIN(a->depth, b->depth); i++) {
        if (a->ranks[i] != b->ranks[i])
            return COMPARE(a->ranks[i], b->ranks[i]);
    }
    return COMPARE(key_pair(a->depth, a->labels), key_pair(b->depth, b->labels));
}

static void write_line(const struct folder *folder, const struct line *line, double amount,
                       struct output *out)
{
    for (uint32_t i = 0; i < line->depth; i++) {
        uint32_t word = folder->word_of_rank[line->ranks[i]];
        output_write(out, intern_get(&folder->words, word), intern_size(&folder->words, word));
    }
    output_string(out, line->depth ? " " : UNNAMED_FUNCTION " ");
    if (fabs(amount) < 0x1p63 && amount == trunc(amount))
        output_integer(out, (int64_t)amount);
    else
        output_string(out, amount_exact(amount).text);
    output_byte(out, '\n');
}

struct error *folded_write_lines(const struct query *query, const char *const *prefixes,
                                 struct output *out)
{
    CLEANUP(folder_deinit) struct folder folder = {query};
    TRY(add_words(&folder, output_is_terminal(out)));
    TRY(rank_words(&folder));
    TRY(collect_lines(&folder));
    vec_sort(&folder.lines, compare_lines);

    long double amount = 0;
    for (size_t i = 0; i < folder.lines.count && !output_failed(out); i++) {
        const struct line *line = &folder.lines.items[i];
        amount += aggregate_amount(&query->aggregate, line->row, query->value);
        if (i + 1 < folder.lines.count && !compare_lines(line, line + 1))
            continue;
        output_string(out, prefixes ? prefixes[line->labels] : "");
        write_line(&folder, line, (double)amount, out);
        amount = 0;
    }
    return NULL;
}

static struct error *write_folded(const struct query *query, const void *options,
                                  struct output *out)
{
    return folded_write_lines(query, NULL, out);
}

const struct exporter folded_exporter = {
    .name = "folded",
    .extensions = {".folded", ".collapsed", ".txt"},
    .preferred_value = VALUE_CPU_SAMPLES,
    .write = write_folded,
};
