/* The numbers of docs/format.md, which is the reference. */
#pragma once

#include <stdint.h>

#include "model/item.h"

#define FORMAT_MAGIC "\x89HEAT\r\n\x1a"
#define FORMAT_VERSION 1

enum {
    MAGIC_BYTES = sizeof(FORMAT_MAGIC) - 1,
    /* Of a block's payload, packed or unpacked. */
    MAX_BLOCK_BYTES = 16 << 20,
    MAX_WINDOW_LOG = 23,
    MAX_TEXT_BYTES = 1 << 16,
    /* Of each table of a segment. */
    MAX_TABLE_ROWS = 1 << 21,
    MAX_VALUE_TYPES = 256,
    /* Of facts, of warnings, and of the labels in a set. */
    MAX_NOTES = 256,
};

/* Times lie strictly between this and its negative, so that differences cannot overflow. */
#define MAX_TIME_NS (INT64_C(1) << 62)

enum block_flag {
    BLOCK_STARTS_SEGMENT = 1,
    BLOCK_ENDS_RECORDING = 2,
};

struct __attribute__((packed)) block_header {
    char magic[MAGIC_BYTES];
    uint16_t version, flags;
    uint32_t required_features;
    uint32_t sequence;
    uint32_t packed_size;
    int64_t start_ns, end_ns;
    uint32_t unpacked_size;
    uint32_t payload_checksum, header_checksum;
};
_Static_assert(sizeof(struct block_header) == 52, "the header has no padding");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the header is copied as it is");

/* In the order of reading: a section refers only to earlier ones, and to itself. */
enum section_type {
    SECTION_CLOCK,
    SECTION_FACTS,
    SECTION_WARNINGS,
    SECTION_QUALITY,
    SECTION_VALUE_TYPES,
    SECTION_STRINGS,
    SECTION_BINARIES,
    SECTION_FUNCTIONS,
    SECTION_FRAMES,
    SECTION_STACKS,
    SECTION_PROCESSES,
    SECTION_THREADS,
    SECTION_LABELS,
    SECTION_LABEL_SETS,
    SECTION_VALUES,
    SECTION_SAMPLES,
    /* One for each kind of item. */
    SECTION_FIRST_ITEMS,
    SECTION_COUNT = SECTION_FIRST_ITEMS + ITEM_KIND_COUNT,
};

enum {
    /* What all items have: time, duration, thread, stack and labels. */
    ITEM_COMMON_COLUMNS = 5
};

/* Amounts are stored less this, since a stretch of time mostly amounts to its own length. */
static inline uint64_t format_amount_base(int64_t duration_ns)
{
    return duration_ns > 0 ? duration_ns : 0;
}

__attribute__((nonnull)) uint32_t format_checksum(const void *bytes, uint32_t size);
__attribute__((nonnull)) uint32_t format_header_checksum(const struct block_header *header);
