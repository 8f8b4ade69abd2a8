#include "elf/frame_table.h"

static struct error *build_index(struct indexed_section *indexed)
{
    for (uint64_t at = 0, next; frame_section_next(&indexed->section, at, &next); at = next) {
        struct frame_entry entry;
        /* The linker leaves the entries of discarded functions at address 0. */
        if (frame_section_entry(&indexed->section, at, &entry) && entry.start &&
            entry.end > entry.start)
            TRY_ALLOC(vec_push(&indexed->index, (struct frame_index_row){entry.start, at}));
    }
    vec_sort(&indexed->index, compare_leading_keys);
    return NULL;
}

struct error *frame_table_init(struct frame_table *table, const struct elf_image *image)
{
    *table = (struct frame_table){.debug_frame.section.is_debug_frame = true};
    struct frame_section *eh_frame = &table->eh_frame.section;
    struct frame_section *debug_frame = &table->debug_frame.section;
    eh_frame->bytes = debug_frame->bytes = cursor_over(NULL, 0);
    if (!image || !image->native)
        return NULL;

    const struct section *section = elf_section(image, ".eh_frame");
    if (section) {
        eh_frame->bytes = elf_section_bytes(image, section);
        eh_frame->address = section->header.sh_addr;
    }
    const Elf64_Phdr *header = elf_segment(image, PT_GNU_EH_FRAME);
    if (header &&
        frame_section_read_header(eh_frame, elf_bytes_at(image, header->p_vaddr), header->p_vaddr))
        eh_frame->bytes = elf_bytes_at(image, eh_frame->address);
    if (!eh_frame->table)
        TRY(build_index(&table->eh_frame));

    section = elf_section(image, ".debug_frame");
    uint64_t size = section ? elf_unpacked_size(image, section) : 0;
    if (size) {
        TRY_ALLOC(table->unpacked = malloc(size));
        if (elf_unpack(image, section, size, table->unpacked))
            debug_frame->bytes = cursor_over(table->unpacked, size);
    } else {
        debug_frame->bytes = elf_section_bytes(image, section);
    }
    return build_index(&table->debug_frame);
}

void frame_table_deinit(struct frame_table *table)
{
    vec_deinit(&table->eh_frame.index);
    vec_deinit(&table->debug_frame.index);
    free(STEAL(table->unpacked));
}

static bool section_floor(const struct indexed_section *indexed, uint64_t address,
                          struct frame_entry *ret)
{
    if (indexed->section.table)
        return frame_section_floor(&indexed->section, address, ret);
    const struct frame_index_row *row = vec_floor(&indexed->index, address);
    return row && frame_section_entry(&indexed->section, row->offset, ret);
}

bool frame_table_floor(const struct frame_table *table, uint64_t address, struct frame_entry *ret)
{
    bool found = section_floor(&table->eh_frame, address, ret);
    if (found && address < ret->end)
        return true;
    struct frame_entry other;
    if (!section_floor(&table->debug_frame, address, &other) || (found && other.start < ret->start))
        return found;
    *ret = other;
    return true;
}
