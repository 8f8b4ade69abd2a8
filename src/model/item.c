#include "model/item.h"

// clang-format off
#define STRING(member) {FIELD_STRING, offsetof(struct item, member)}
#define NUMBER(member) {FIELD_NUMBER, offsetof(struct item, member)}
#define SERIAL(member) {FIELD_SERIAL, offsetof(struct item, member)}
// clang-format on

const struct item_field item_fields[ITEM_KIND_COUNT][MAX_ITEM_FIELDS + 1] = {
    [ITEM_RANGE] = {STRING(range.name)},
    [ITEM_MARK] = {STRING(range.name)},
    [ITEM_READING] = {STRING(reading.name), STRING(reading.unit), NUMBER(reading.value),
                      SERIAL(reading.enabled_ns), SERIAL(reading.running_ns)},
};
