#include "metric/formula.h"

#include <math.h>
#include <string.h>

void formula_deinit(struct formula *formula)
{
    vec_deinit(&formula->steps);
    vec_deinit(&formula->variables);
}

struct value value_of(double number)
{
    /* Adding zero turns -0 into 0. */
    return isfinite(number) ? (struct value){VALUE_KNOWN, number + 0.0}
                            : (struct value){VALUE_UNDEFINED, NAN};
}

static double whole_xor(double left, double right)
{
    if (fabs(left) >= 0x1p63 || fabs(right) >= 0x1p63)
        return NAN;
    return (double)((int64_t)left ^ (int64_t)right);
}

static double calculate(enum step_kind kind, double left, double right)
{
    switch (kind) {
    case STEP_ADD:
        return left + right;
    case STEP_SUBTRACT:
        return left - right;
    case STEP_MULTIPLY:
        return left * right;
    case STEP_DIVIDE:
        return right != 0 ? left / right : NAN;
    case STEP_REMAINDER:
        return fmod(left, right);
    case STEP_RATIO_OR_ZERO:
        return right != 0 ? left / right : 0;
    case STEP_LESS:
        return left < right;
    case STEP_LESS_OR_EQUAL:
        return left <= right;
    case STEP_GREATER:
        return left > right;
    case STEP_GREATER_OR_EQUAL:
        return left >= right;
    case STEP_EQUAL:
        return left == right;
    case STEP_UNEQUAL:
        return left != right;
    case STEP_AND:
        return left != 0 && right != 0;
    case STEP_OR:
        return left != 0 || right != 0;
    case STEP_XOR:
        return whole_xor(left, right);
    case STEP_MIN:
        return fmin(left, right);
    case STEP_MAX:
        return fmax(left, right);
    default:
        return NAN;
    }
}

/* Whether this operand settles an "and" or an "or", whatever the other is. */
static bool settles(enum step_kind kind, struct value operand)
{
    return (kind == STEP_AND || kind == STEP_OR) && operand.state == VALUE_KNOWN &&
           (operand.number != 0) == (kind == STEP_OR);
}

static struct value combine(const struct step *step, const struct value *steps)
{
    struct value left = steps[step->left], right = steps[step->right];
    if (step->kind == STEP_IF) {
        struct value condition = steps[step->condition];
        if (condition.state != VALUE_KNOWN)
            return condition;
        return condition.number != 0 ? left : right;
    }
    if (step->kind == STEP_FIRST)
        return left.state == VALUE_MISSING && right.state != VALUE_MISSING ? right : left;
    if (left.state == VALUE_KNOWN && right.state == VALUE_KNOWN)
        return value_of(calculate(step->kind, left.number, right.number));
    if (settles(step->kind, left) || settles(step->kind, right))
        return value_of(step->kind == STEP_OR);
    bool may_settle = step->kind == STEP_AND || step->kind == STEP_OR;
    if (may_settle && (left.state == VALUE_PENDING || right.state == VALUE_PENDING))
        return (struct value){VALUE_PENDING, NAN};
    return left.state >= right.state ? left : right;
}

struct value formula_evaluate(const struct formula *formula, const struct value *variables,
                              struct value *ret_steps)
{
    for (size_t i = 0; i < formula->steps.count; i++) {
        const struct step *step = &formula->steps.items[i];
        if (step->kind == STEP_NUMBER)
            ret_steps[i] = value_of(step->number);
        else if (step->kind == STEP_VARIABLE)
            ret_steps[i] = variables[step->left];
        else
            ret_steps[i] = combine(step, ret_steps);
    }
    return ret_steps[formula->steps.count - 1];
}

void formula_trace(const struct formula *formula, const struct value *steps, bool *ret_used)
{
    size_t count = formula->steps.count;
    memset(ret_used, 0, count);
    ret_used[count - 1] = true;
    for (size_t i = count; i--;) {
        const struct step *step = &formula->steps.items[i];
        if (!ret_used[i] || step->kind == STEP_NUMBER || step->kind == STEP_VARIABLE)
            continue;
        bool left, right;
        if (step->kind == STEP_IF) {
            struct value condition = steps[step->condition];
            ret_used[step->condition] = true;
            left = condition.state != VALUE_KNOWN || condition.number != 0;
            right = condition.state != VALUE_KNOWN || condition.number == 0;
        } else if (step->kind == STEP_FIRST) {
            left = steps[step->left].state != VALUE_MISSING;
            right = !left;
        } else {
            right = !settles(step->kind, steps[step->left]);
            left = !right || !settles(step->kind, steps[step->right]);
        }
        ret_used[step->left] |= left;
        ret_used[step->right] |= right;
    }
}
