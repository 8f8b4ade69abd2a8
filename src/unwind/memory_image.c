#include "unwind/memory_image.h"

#include "base/macros.h"

static bool same_file(const struct proc_mapping *a, const struct proc_mapping *b)
{
    return a->inode == b->inode && !strcmp(a->path, b->path);
}

/* The loader has added the load address to some pointers of the dynamic segment. */
static void undo_relocation(char *bytes, size_t size, uint64_t load_address)
{
    Elf64_Ehdr header;
    struct cursor file = cursor_over(bytes, size), segments = file;
    cursor_copy(&file, sizeof(header), &header);
    cursor_bytes(&segments, header.e_phoff);
    for (unsigned i = 0; header.e_type == ET_DYN && i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        cursor_copy(&segments, sizeof(segment), &segment);
        if (segment.p_type != PT_DYNAMIC || segment.p_offset > size)
            continue;
        size_t end = segment.p_offset + MIN(segment.p_filesz, size - segment.p_offset);
        for (size_t at = segment.p_offset; at + sizeof(Elf64_Dyn) <= end; at += sizeof(Elf64_Dyn)) {
            Elf64_Dyn entry;
            memcpy(&entry, bytes + at, sizeof(entry));
            if (entry.d_un.d_ptr - load_address < size)
                entry.d_un.d_ptr -= load_address;
            memcpy(bytes + at, &entry, sizeof(entry));
        }
    }
}

struct error *memory_image_read(uint32_t pid, const struct proc_maps *maps,
                                const struct mapped_file *file, struct elf_image **ret)
{
    const struct proc_mapping *code = vec_floor(&maps->mappings, file->start), *first = code;
    if (!code || file->start >= code->end || !code->inode ||
        (file->inode && file->inode != code->inode))
        return error_new("it is no longer mapped");
    const struct proc_mapping *last = code, *all = maps->mappings.items;
    while (first > all && same_file(first - 1, code))
        first--;
    while (last + 1 < all + maps->mappings.count && same_file(last + 1, code))
        last++;

    uint64_t size = 0;
    for (const struct proc_mapping *part = first; part <= last; part++)
        size = MAX(size, part->offset + (part->end - part->start));
    if (first->offset || size < sizeof(Elf64_Ehdr) || size > MAX_MEMORY_IMAGE_BYTES)
        return error_new("it is too large, or not mapped from its start");
    char magic[SELFMAG];
    if (!proc_read_memory(pid, first->start, sizeof(magic), magic) ||
        memcmp(magic, ELFMAG, SELFMAG) != 0)
        return error_new("it is no ELF file, or cannot be read");

    AUTO_FREE char *bytes = calloc(1, size);
    TRY_ALLOC(bytes);
    /* Neighbouring segments may map the same page of the file. The earlier one is written last:
     * it is read-only, or holds the dynamic segment. */
    for (ptrdiff_t i = last - first; i >= 0; i--)
        proc_read_memory(pid, first[i].start, first[i].end - first[i].start,
                         bytes + first[i].offset);
    if (file->head && memcmp(file->head, bytes, MIN(file->head_size, size)) != 0)
        return error_new("it is no longer mapped");

    Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;
    if (header->e_ident[EI_CLASS] != ELFCLASS64)
        return error_new("it is no 64-bit file");
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    undo_relocation(bytes, size, first->start);
    return elf_image_copy(bytes, size, ret);
}
