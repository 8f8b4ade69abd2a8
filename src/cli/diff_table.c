#include "cli/diff_table.h"

#include <math.h>

#include "base/macros.h"
#include "base/text.h"
#include "query/amount.h"
#include "query/quality.h"

/* A suspect has this share of the whole, and grew by this many standard deviations. */
#define SUSPECT_SHARE 0.05
#define SUSPECT_SCORE 1.8

static void write_name(struct output *out, const char *name)
{
    buffer_append_printable(&out->pending, name, strlen(name));
}

static void write_side(const struct diff *diff, enum side which, struct output *out)
{
    const struct diff_side *side = &diff->sides[which];
    const struct query *query = side->input.query;
    double total = aggregate_total(&query->aggregate, side->input.type);
    output_string(out, which == BEFORE ? "before  " : "after   ");
    write_name(out, side->input.title);
    output_printf(out, ": %s", amount_readable(total, diff_unit(diff)).text);
    if (query != diff->sides[!which].input.query) {
        output_byte(out, ' ');
        write_name(out, query_value_name(query, side->input.type));
    }
    if (!isnan(quality_of(&query->profile.run).samples)) {
        output_string(out, " (");
        quality_describe(&query->profile.run, &out->pending);
        output_byte(out, ')');
    }
    output_byte(out, '\n');
}

static struct amount_text signed_amount(const struct diff *diff, const struct change *change)
{
    double difference = change->amount[AFTER] - change->amount[BEFORE];
    struct amount_text result;
    snprintf(result.text, sizeof(result.text), "%s%.64s", difference > 0 ? "+" : "",
             amount_readable(difference, diff_unit(diff)).text);
    return result;
}

static struct amount_text relative_change(const struct change *change)
{
    double before = change->amount[BEFORE], after = change->amount[AFTER];
    struct amount_text result = {""};
    if (before > 0 && after / before >= 10)
        snprintf(result.text, sizeof(result.text), "x%.3g", after / before);
    else if (before > 0 && after != before)
        snprintf(result.text, sizeof(result.text), "%+.1f%%", 100 * (after / before - 1));
    return result;
}

static void write_whole(const struct diff *diff, struct output *out)
{
    if (diff->options.normalize) {
        output_printf(out, "Before is scaled by %.4g, to the total after.\n", diff->scale);
        return;
    }
    output_printf(out, "change  %s", signed_amount(diff, &diff->whole).text);
    if (*relative_change(&diff->whole).text)
        output_printf(out, " (%s)", relative_change(&diff->whole).text);
    if (diff->whole.judgement.significant)
        output_string(out, diff->options.max_drift ? ", more than the machine's speed explains"
                                                   : ", more than chance explains");
    else if (fabs(diff->drift) >= 0.0005)
        output_printf(out,
                      "; the %+.1f%% that unchanged functions share is put down to the machine",
                      100 * diff->drift);
    output_byte(out, '\n');
}

static double detectable(const struct function_change *function)
{
    return fmin(function->of[MEASURE_SELF].judgement.detectable,
                function->of[MEASURE_TOTAL].judgement.detectable);
}

static void write_row(const struct diff *diff, const struct function_change *function,
                      struct output *out)
{
    const char *unit = diff_unit(diff), *status = function_change_status(function);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        const struct change *change = &function->of[measure];
        output_printf(out, "%9s %10s %7s%c ", amount_readable(change->amount[BEFORE], unit).text,
                      signed_amount(diff, change).text, relative_change(change).text,
                      change->judgement.significant ? '*' : ' ');
    }
    char verdict[16] = "noise";
    if (strcmp(status, "same") != 0)
        snprintf(verdict, sizeof(verdict), "%s", status);
    else if (detectable(function) < 9.99)
        snprintf(verdict, sizeof(verdict), "noise %.0f%%", 100 * detectable(function));
    output_printf(out, "%-10s  ", verdict);
    write_name(out, diff_name(diff, function->name));
    output_byte(out, '\n');
}

/* Of the function whose change would be easiest to see. */
static void write_sensitivity(const struct diff *diff, struct output *out)
{
    const struct function_change *best = NULL;
    VEC_FOREACH (function, &diff->functions) {
        if (!best || detectable(function) < detectable(best))
            best = function;
    }
    if (!best || !isfinite(detectable(best)))
        return;
    output_printf(out, "The least growth that would show is about %.0f%%, in ",
                  100 * detectable(best));
    write_name(out, diff_name(diff, best->name));
    output_string(out, ".\n");
    if (diff->sides[BEFORE].has_counts && detectable(best) > 2 * diff->options.tolerance)
        output_string(out, "Record for longer or at a higher rate: four times the samples halve "
                           "the sampling noise.\n");
}

/* Growth that chance seldom gives, but too often for a star. */
static void write_suspect(const struct diff *diff, struct output *out)
{
    const struct function_change *suspect = NULL;
    const struct change *best = NULL;
    VEC_FOREACH (function, &diff->functions) {
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
            const struct change *change = &function->of[measure];
            if (change->judgement.excess > 0 &&
                change->amount[BEFORE] > SUSPECT_SHARE * diff->whole.amount[BEFORE] &&
                change->judgement.score > (best ? best->judgement.score : SUSPECT_SCORE)) {
                suspect = function;
                best = change;
            }
        }
    }
    if (!suspect)
        return;
    output_string(out, "Nearest to it is ");
    write_name(out, diff_name(diff, suspect->name));
    output_printf(out, ", at %+.1f%%; longer runs would settle that.\n",
                  100 * (best->amount[AFTER] / best->amount[BEFORE] - 1));
}

/* What one pair of runs cannot rule out. */
static void write_doubt(const struct diff *diff, struct output *out)
{
    const struct function_change *first = diff->functions.items;
    const double *total = first->of[MEASURE_TOTAL].amount;
    if (first->is_phase && fabs(log(total[AFTER] / total[BEFORE])) < 2 * diff->options.max_drift) {
        write_name(out, diff_name(diff, first->name));
        output_string(out,
                      " ran in one stretch, so a change in the machine's speed just then would "
                      "look the same. Record again to confirm it.\n");
    } else if (fabs(diff->drift) > diff->options.tolerance) {
        output_string(out, "A busy machine slows some code more than other code. Record again to "
                           "confirm it.\n");
    }
}

static void write_conclusion(const struct diff *diff, struct output *out)
{
    size_t count = diff->significant_count;
    if (count) {
        output_printf(out, "* %zu of %zu functions changed significantly.\n", count,
                      diff->functions.count);
        write_doubt(diff, out);
    } else {
        output_string(out, diff->whole.judgement.significant
                               ? "No single function changed significantly.\n"
                               : "No significant change.\n");
        write_suspect(diff, out);
        write_sensitivity(diff, out);
    }
    if (fabs(diff->drift) > diff->options.tolerance)
        output_string(out, "If the machine's speed was the same in both runs, --drift 0 counts "
                           "what all functions share.\n");
    if (!diff->sides[BEFORE].has_counts || !diff->sides[AFTER].has_counts)
        output_string(out, "This value comes with no count of samples, so its amounts are taken to "
                           "be exact.\n");
}

void diff_write_table(const struct diff *diff, size_t limit, struct output *out)
{
    write_side(diff, BEFORE, out);
    write_side(diff, AFTER, out);
    write_whole(diff, out);
    if (diff->functions.count)
        output_printf(out, "\n%9s %10s %8s %9s %10s %8s %-10s  %s\n", "self", "change", "", "total",
                      "change", "", "verdict", "function");
    for (size_t i = 0; i < MIN(limit, diff->functions.count); i++)
        write_row(diff, &diff->functions.items[i], out);
    if (diff->functions.count > limit)
        output_printf(out, "%zu more; -n 0 shows all.\n", diff->functions.count - limit);
    output_byte(out, '\n');
    write_conclusion(diff, out);
}
