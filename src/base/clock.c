#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

static const struct {
    const char *name;
    double ns;
} units[] = {{"ns", 1},   {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
             {"m", 6e10}, {"min", 6e10}, {"h", 3.6e12}, {"d", 8.64e13}};

static double unit_ns(const char *name, size_t length)
{
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (strlen(units[i].name) == length && !memcmp(units[i].name, name, length))
            return units[i].ns;
    }
    return 0;
}

bool parse_duration(const char *text, int64_t *ret_ns)
{
    double total = 0;
    const char *at = text;
    do {
        char *end;
        double number = strtod(at, &end);
        if (end == at || end != at + strspn(at, "0123456789."))
            return false;
        size_t length = strcspn(end, "0123456789.");
        double unit = !length && at == text ? 1e9 : unit_ns(end, length);
        if (unit == 0)
            return false;
        total += number * unit;
        at = end + length;
    } while (*at);
    if (total >= 4e18)
        return false;
    *ret_ns = (int64_t)__builtin_round(total);
    return true;
}
