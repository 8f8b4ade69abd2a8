#include "elf/go_table.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_SP_WRITE = 2,
};

static struct cursor from_offset(struct cursor bytes, uint64_t offset)
{
    cursor_bytes(&bytes, offset);
    return bytes;
}

void go_table_init(struct go_table *table, const struct elf_image *image)
{
    *table = (struct go_table){0};
    if (!image || !image->native)
        return;
    const struct section *section = elf_section(image, ".gopclntab");
    if (!section)
        section = elf_section(image, ".data.rel.ro.gopclntab");
    struct cursor whole = elf_section_bytes(image, section), header = whole;
    uint32_t magic = cursor_u32(&header);
    if (magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20)
        return;
    table->has_start_lines = magic == MAGIC_GO_1_20;
    cursor_u32(&header); /* the sizes of an instruction and of a pointer */
    uint64_t count = cursor_u64(&header);
    cursor_u64(&header); /* the number of files */
    table->text_start = cursor_u64(&header);
    table->names = from_offset(whole, cursor_u64(&header));
    cursor_bytes(&header, 16); /* compilation units and file names */
    table->values = from_offset(whole, cursor_u64(&header));
    table->functions = from_offset(whole, cursor_u64(&header));

    /* Where the field is left to a relocation, or unused, Go's own linker begins .text with Go's
     * code. After another linker, C code comes first and the start is unknown. */
    const struct section *text = elf_section(image, ".text");
    if (!table->text_start && text && !elf_section(image, ".eh_frame"))
        table->text_start = text->header.sh_addr;
    if (table->text_start && count < cursor_left(&table->functions) / 8)
        table->function_count = count;
}

/* Each row is a function's offset in the code, and the offset of its description. A last row
 * marks the end of the code. */
static uint32_t cell(const struct go_table *table, uint64_t row, unsigned column)
{
    struct cursor cursor = from_offset(table->functions, row * 8 + column * 4);
    return cursor_u32(&cursor);
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *ret)
{
    uint64_t offset = address - table->text_start, low = 0, high = table->function_count;
    if (!high || offset < cell(table, 0, 0) || offset >= cell(table, high, 0))
        return false;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        if (cell(table, middle, 0) <= offset)
            low = middle;
        else
            high = middle;
    }
    struct cursor fields = from_offset(table->functions, cell(table, low, 1));
    ret->start = table->text_start + cursor_u32(&fields);
    struct cursor name = from_offset(table->names, cursor_u32(&fields));
    ret->name = cursor_string(&name);
    cursor_bytes(&fields, 8); /* arguments, deferred return */
    ret->frame_sizes = cursor_u32(&fields);
    cursor_bytes(&fields, table->has_start_lines ? 21 : 17); /* lines, other tables, id */
    uint8_t flags = cursor_u8(&fields);
    ret->outermost = flags & FLAG_TOP_FRAME;
    ret->switches_stacks = flags & FLAG_SP_WRITE;
    return !fields.failed && !name.failed;
}

int32_t go_frame_size(const struct go_table *table, const struct go_function *function,
                      uint64_t address)
{
    /* Pairs of a zigzag change of the value, and the length of code for which it then holds. */
    struct cursor pairs = from_offset(table->values, function->frame_sizes);
    uint32_t value = -1;
    for (uint64_t end = function->start; function->frame_sizes && !pairs.failed;) {
        uint32_t change = cursor_varint(&pairs);
        if (!change && end != function->start)
            break;
        value += (change >> 1) ^ -(change & 1);
        end += cursor_varint(&pairs);
        if (address < end)
            return (int32_t)value;
    }
    return -1;
}
