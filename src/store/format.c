#include "store/format.h"

#include <stddef.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint32_t format_checksum(const void *bytes, uint32_t size)
{
    return XXH32(bytes, size, 0);
}

uint32_t format_header_checksum(const struct block_header *header)
{
    return format_checksum(header, offsetof(struct block_header, header_checksum));
}
