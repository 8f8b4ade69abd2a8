#include "symbol/source_map.h"

#include <dwarf.h>

#include "base/map.h"
#include "symbol/dwarf_handle.h"

enum {
    MAX_SCOPE_DEPTH = 64
};

struct range {
    uint64_t start, end;
    /* The offset of a unit's entry, or an index into a unit's `functions`. */
    uint64_t target;
};
typedef VEC(struct range) range_list;

struct unit {
    /* With split DWARF, the first has the lines and the second the functions. */
    Dwarf_Die skeleton, root;
    VEC(Dwarf_Die) functions;
    range_list ranges;
};

struct source_map {
    struct dwarf_handle main, shared;
    range_list unit_ranges;
    bool all_units_listed;
    struct map unit_by_offset;
    VEC(struct unit) units;
};

/* The linker leaves the code that it discarded at address 0. */
static struct error *add_ranges(Dwarf_Die *entry, uint64_t target, range_list *list)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
        TRY_ALLOC(!start || start >= end || vec_push(list, (struct range){start, end, target}));
    return NULL;
}

static const struct range *find_range(const range_list *list, uint64_t address)
{
    const struct range *range = vec_floor(list, address);
    return range && address < range->end ? range : NULL;
}

static struct error *list_indexed_units(struct source_map *map)
{
    Dwarf_Aranges *index;
    size_t count;
    if (dwarf_getaranges(map->main.dwarf, &index, &count))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word length;
        Dwarf_Off unit;
        if (!dwarf_getarangeinfo(dwarf_onearange(index, i), &start, &length, &unit) && start &&
            length)
            TRY_ALLOC(vec_push(&map->unit_ranges, (struct range){start, start + length, unit}));
    }
    return NULL;
}

/* Clang writes no .debug_aranges, so the units that it leaves out are asked themselves. */
static struct error *list_other_units(struct source_map *map)
{
    map->all_units_listed = true;
    CLEANUP(map_deinit) struct map listed = {0};
    VEC_FOREACH (range, &map->unit_ranges)
        TRY_ALLOC(map_put(&listed, range->target, 0));
    size_t header_size;
    for (Dwarf_Off at = 0, next;
         !dwarf_nextcu(map->main.dwarf, at, &next, &header_size, NULL, NULL, NULL); at = next) {
        Dwarf_Die entry;
        if (map_get(&listed, at + header_size) == MAP_ABSENT &&
            dwarf_offdie(map->main.dwarf, at + header_size, &entry))
            TRY(add_ranges(&entry, at + header_size, &map->unit_ranges));
    }
    vec_sort(&map->unit_ranges, compare_leading_keys);
    return NULL;
}

struct error *source_map_create(const struct elf_image *image, const struct elf_image *shared,
                                struct source_map **ret)
{
    *ret = NULL;
    AUTO(source_map_destroy) struct source_map *map = calloc(1, sizeof(*map));
    TRY_ALLOC(map);
    TRY(dwarf_handle_open(&map->main, image));
    if (shared)
        TRY(dwarf_handle_open(&map->shared, shared));
    /* Left without the shared file, libdw would open whatever path the image names. */
    if (!map->main.dwarf || (!map->shared.dwarf && elf_section(image, ".gnu_debugaltlink")))
        return NULL;
    if (map->shared.dwarf)
        dwarf_setalt(map->main.dwarf, map->shared.dwarf);
    TRY(list_indexed_units(map));
    *ret = STEAL(map);
    return NULL;
}

void source_map_destroy(struct source_map *map)
{
    if (!map)
        return;
    VEC_FOREACH (unit, &map->units) {
        vec_deinit(&unit->functions);
        vec_deinit(&unit->ranges);
    }
    vec_deinit(&map->units);
    vec_deinit(&map->unit_ranges);
    map_deinit(&map->unit_by_offset);
    dwarf_handle_close(&map->main);
    dwarf_handle_close(&map->shared);
    free(map);
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block;
}

static struct error *index_functions(struct unit *unit)
{
    Dwarf_Die path[MAX_SCOPE_DEPTH];
    int depth = dwarf_child(&unit->root, &path[0]) ? -1 : 0;
    while (depth >= 0) {
        Dwarf_Die *entry = &path[depth];
        int tag = dwarf_tag(entry);
        if (tag == DW_TAG_subprogram) {
            size_t before = unit->ranges.count;
            TRY(add_ranges(entry, unit->functions.count, &unit->ranges));
            TRY_ALLOC(unit->ranges.count == before || vec_push(&unit->functions, *entry));
        }
        if (may_hold_functions(tag) && depth + 1 < MAX_SCOPE_DEPTH &&
            !dwarf_child(entry, entry + 1)) {
            depth++;
            continue;
        }
        while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]))
            depth--;
    }
    vec_sort(&unit->ranges, compare_leading_keys);
    return NULL;
}

static struct error *find_unit(struct source_map *map, uint64_t address, struct unit **ret)
{
    *ret = NULL;
    if (!find_range(&map->unit_ranges, address) && !map->all_units_listed)
        TRY(list_other_units(map));
    const struct range *range = find_range(&map->unit_ranges, address);
    if (!range)
        return NULL;
    uint32_t index = map_get(&map->unit_by_offset, range->target);
    if (index == MAP_ABSENT) {
        struct unit unit = {0};
        if (!dwarf_offdie(map->main.dwarf, range->target, &unit.skeleton))
            return NULL;
        uint8_t type;
        if (dwarf_cu_info(unit.skeleton.cu, NULL, &type, NULL, &unit.root, NULL, NULL, NULL) ||
            type != DW_UT_skeleton || !unit.root.addr)
            unit.root = unit.skeleton;
        index = map->units.count;
        TRY_ALLOC(vec_push(&map->units, unit));
        TRY_ALLOC(map_put(&map->unit_by_offset, range->target, index));
        TRY(index_functions(&map->units.items[index]));
    }
    *ret = &map->units.items[index];
    return NULL;
}

static const char *function_name(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    if (dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute) ||
        dwarf_attr_integrate(entry, DW_AT_MIPS_linkage_name, &attribute)) {
        /* In C it is an assembler label, such as "__GI_memcpy", and says less than the name. */
        const char *name = dwarf_formstring(&attribute);
        if (name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R'))
            return name;
    }
    return dwarf_diename(entry);
}

static bool read_number(Dwarf_Die *entry, unsigned name, Dwarf_Word *ret)
{
    Dwarf_Attribute attribute;
    return !dwarf_formudata(dwarf_attr(entry, name, &attribute), ret);
}

static void set_call_site(struct unit *unit, Dwarf_Die *inlined, struct source_place *caller)
{
    Dwarf_Word number;
    Dwarf_Files *files;
    size_t count;
    if (read_number(inlined, DW_AT_call_line, &number))
        caller->line = number;
    if (read_number(inlined, DW_AT_call_file, &number) &&
        !dwarf_getsrcfiles(&unit->skeleton, &files, &count))
        caller->file = dwarf_filesrc(files, number, NULL, NULL);
}

static void add_inlined_calls(struct unit *unit, Dwarf_Die scope, uint64_t address,
                              struct source_places *ret)
{
    bool more = !dwarf_child(&scope, &scope);
    while (more && ret->count < MAX_INLINE_DEPTH) {
        int tag = dwarf_tag(&scope);
        if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) ||
            dwarf_haspc(&scope, address) != 1) {
            more = !dwarf_siblingof(&scope, &scope);
            continue;
        }
        const char *name = tag == DW_TAG_inlined_subroutine ? function_name(&scope) : NULL;
        if (name) {
            set_call_site(unit, &scope, &ret->places[ret->count - 1]);
            ret->places[ret->count++] = (struct source_place){name};
        }
        more = !dwarf_child(&scope, &scope);
    }
}

struct error *source_map_find(struct source_map *map, uint64_t address, struct source_places *ret)
{
    ret->places[0] = (struct source_place){0};
    ret->count = 1;
    struct unit *unit;
    TRY(find_unit(map, address, &unit));
    if (!unit)
        return NULL;
    const struct range *range = find_range(&unit->ranges, address);
    if (range) {
        Dwarf_Die *function = &unit->functions.items[range->target];
        ret->places[0].function = function_name(function);
        add_inlined_calls(unit, *function, address, ret);
    }
    Dwarf_Line *line = dwarf_getsrc_die(&unit->skeleton, address);
    int number;
    if (line && !dwarf_lineno(line, &number)) {
        ret->places[ret->count - 1].file = dwarf_linesrc(line, NULL, NULL);
        ret->places[ret->count - 1].line = number;
    }
    return NULL;
}
