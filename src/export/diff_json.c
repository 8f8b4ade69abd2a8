#include "export/diff_json.h"

#include <math.h>

#include "base/macros.h"

static void write_change(const struct change *change, const char *key, struct json_writer *json)
{
    json_begin_object(json, key);
    json_put_number(json, "before", change->amount[BEFORE]);
    json_put_number(json, "after", change->amount[AFTER]);
    json_put_number(json, "change", change->amount[AFTER] - change->amount[BEFORE]);
    json_put_number(json, "excess", round(change->judgement.excess * 1e3) / 1e3);
    json_put_bool(json, "significant", change->judgement.significant);
    json_put_number(json, "detectable", round(change->judgement.detectable * 1e4) / 1e4);
    json_end_object(json);
}

static void write_side(const struct diff_side *side, const char *key, struct json_writer *json)
{
    const struct query *query = side->input.query;
    json_begin_object(json, key);
    json_put_string(json, "input", side->input.title);
    json_put_string(json, "value", query_value_name(query, side->input.type));
    json_put_number(json, "total", aggregate_total(&query->aggregate, side->input.type));
    json_put_number(json, "samples", side->has_counts ? side->samples : NAN);
    json_end_object(json);
}

void diff_write_json(const struct diff *diff, size_t limit, struct json_writer *json)
{
    write_side(&diff->sides[BEFORE], "before", json);
    write_side(&diff->sides[AFTER], "after", json);
    json_put_string(json, "unit", diff_unit(diff));
    json_put_bool(json, "normalized", diff->options.normalize);
    json_put_number(json, "drift", diff->drift);
    write_change(&diff->whole, "total", json);
    json_put_integer(json, "function_count", (int64_t)diff->functions.count);
    json_put_integer(json, "significant_count", (int64_t)diff->significant_count);
    json_begin_array(json, "functions");
    for (size_t i = 0; i < MIN(limit, diff->functions.count); i++) {
        const struct function_change *function = &diff->functions.items[i];
        json_begin_object(json, NULL);
        json_put_text(json, "name", diff_name(diff, function->name),
                      intern_size(&diff->names, function->name));
        json_put_string(json, "status", function_change_status(function));
        json_put_bool(json, "significant", function_change_is_significant(function));
        write_change(&function->of[MEASURE_SELF], "self", json);
        write_change(&function->of[MEASURE_TOTAL], "total", json);
        json_end_object(json);
    }
    json_end_array(json);
}
