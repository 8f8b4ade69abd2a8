#include "symbol/kernel_symbols.h"

#include "base/text.h"
#include "os/proc.h"

enum {
    /* The list gives no sizes. An address further than this from its symbol is in unlisted code. */
    MAX_FUNCTION_BYTES = 128 << 10,
    USUAL_LIST_BYTES = 16 << 20,
};

/* strtoull() would take a third of the time of loading. */
static uint64_t parse_hex(char **text)
{
    uint64_t value = 0;
    for (; **text > ' '; ++*text)
        value = value << 4 | ((**text & 0xf) + (**text > '9' ? 9 : 0));
    return value;
}

static bool ends_code(const char *name)
{
    return *name == '_' && (!strcmp(name, "_etext") || !strcmp(name, "_einittext"));
}

struct error *kernel_symbols_load(const char *path, struct kernel_symbols *kernel)
{
    kernel->symbols.count = 0;
    /* Growing by steps would cost a page fault for every 4 KiB. */
    TRY_ALLOC(buffer_reserve(&kernel->text, USUAL_LIST_BYTES));
    struct error *error = read_whole_file(path, &kernel->text);
    if (error == &error_no_memory)
        return error;
    char *rest = error ? NULL : kernel->text.data;
    error_free(error);

    /* "address type name[\t[module]]", in order but for the modules. */
    size_t in_order = 0;
    for (char *line = rest; line && (rest = strchr(line, '\n')); line = rest + 1) {
        *rest = '\0';
        struct kernel_symbol symbol = {parse_hex(&line)};
        if (!symbol.start || rest - line < 4 || starts_with(line + 3, "__pfx_"))
            continue;
        char type = (char)(line[1] | 0x20), *name = line + 3;
        symbol.name = (type == 't' || type == 'w') && !ends_code(name) ? name : NULL;
        size_t count = kernel->symbols.count;
        if (in_order == count && (!count || kernel->symbols.items[count - 1].start <= symbol.start))
            in_order++;
        TRY_ALLOC(vec_push(&kernel->symbols, symbol));
    }
    if (in_order < kernel->symbols.count)
        vec_sort(&kernel->symbols, compare_leading_keys);
    return NULL;
}

void kernel_symbols_deinit(struct kernel_symbols *kernel)
{
    vec_deinit(&kernel->symbols);
    buffer_deinit(&kernel->text);
}

const char *kernel_symbols_find(const struct kernel_symbols *kernel, uint64_t address)
{
    const struct kernel_symbol *symbol = vec_floor(&kernel->symbols, address);
    if (!symbol || address - symbol->start >= MAX_FUNCTION_BYTES)
        return NULL;
    /* Of aliases, `memset` is better than `__pi_memset`. */
    const char *name = symbol->name;
    for (; name && symbol > kernel->symbols.items && symbol[-1].start == symbol->start; symbol--) {
        if (symbol[-1].name && strspn(symbol[-1].name, "_") < strspn(name, "_"))
            name = symbol[-1].name;
    }
    return name;
}
