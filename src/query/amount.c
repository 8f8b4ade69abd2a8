#include "query/amount.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "model/sample.h"

struct scale {
    const char *suffix;
    double size;
};

static const struct scale time_scales[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {NULL}};
static const struct scale byte_scales[] = {{"B", 1},        {"KiB", 0x1p10}, {"MiB", 0x1p20},
                                           {"GiB", 0x1p30}, {"TiB", 0x1p40}, {NULL}};

static const struct {
    const char *name;
    const struct scale *scales;
    /* In the first scale. */
    double size;
} units[] = {
    {UNIT_NANOSECONDS, time_scales, 1}, {"microseconds", time_scales, 1e3},
    {"milliseconds", time_scales, 1e6}, {"seconds", time_scales, 1e9},
    {UNIT_BYTES, byte_scales, 1},
};

/* Without zeros at the end of the fraction. */
static struct amount_text with_digits(double amount, int significant)
{
    struct amount_text result;
    int decimals = 0;
    if (isfinite(amount) && amount != trunc(amount))
        decimals = MIN(MAX(significant - 1 - (int)floor(log10(fabs(amount))), 0), 320);
    char *end = result.text + snprintf(result.text, sizeof(result.text), "%.*f", decimals, amount);
    while (decimals && end[-1] == '0')
        end--;
    end[decimals && end[-1] == '.' ? -1 : 0] = '\0';
    return result;
}

struct amount_text amount_exact(double amount)
{
    /* The digits past DBL_DIG are the rounding of sums, not what the input said. */
    return with_digits(amount, DBL_DIG);
}

static struct amount_text with_commas(double amount)
{
    struct amount_text result;
    if (!(fabs(amount) < 1e21) || (amount != 0 && fabs(amount) < 1e-6)) {
        snprintf(result.text, sizeof(result.text), "%.3g", amount);
        return result;
    }
    struct amount_text plain = with_digits(amount, 6);
    const char *at = plain.text;
    char *out = result.text;
    if (*at == '-')
        *out++ = *at++;
    for (size_t left = strcspn(at, "."); left--;) {
        *out++ = *at++;
        if (left && left % 3 == 0)
            *out++ = ',';
    }
    memcpy(out, at, strlen(at) + 1);
    return result;
}

static struct amount_text scaled(double amount, const struct scale *scale)
{
    struct amount_text result = {"0"};
    if (amount == 0)
        return result;
    while (scale[1].suffix && fabs(amount) >= scale[1].size * 0.9995)
        scale++;
    double number = amount / scale->size;
    int decimals = fabs(number) < 9.995 ? 2 : fabs(number) < 99.95 ? 1 : 0;
    if (scale->size == 1 && number == trunc(number))
        decimals = 0;
    snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, number, scale->suffix);
    return result;
}

struct amount_text amount_readable(double amount, const char *unit)
{
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (!strcmp(unit, units[i].name))
            return scaled(amount * units[i].size, units[i].scales);
    }
    return with_commas(amount);
}
