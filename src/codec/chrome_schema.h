/* What `export -f chrome` adds to the trace event format, so that its import gives the samples back
 * exactly. Other readers ignore it. */
#pragma once

/* A metadata event before all slices. Its `args.values` lists each value type as {name, unit}. */
#define CHROME_VALUES_EVENT "stackheat_values"

/* The member of a slice's `args` that lists its self amounts, in the order of the value types. */
#define CHROME_SELF_KEY "self"

/* Ids that stand in for absent or repeated ones begin above any that Linux gives. */
#define CHROME_FIRST_MADE_UP_ID (1U << 23)
