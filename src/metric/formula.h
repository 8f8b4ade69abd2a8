/* The one expression engine. A formula is a list of steps, each after its operands, so that it is
 * evaluated by one loop. It knows its variables only by name: metric/evaluator.h gives them values.
 * The grammar is in docs/metrics.md. */
#pragma once

#include "base/intern.h"

enum {
    MAX_FORMULA_DEPTH = 256,
    MAX_FORMULA_STEPS = 1 << 20,
    /* The N of sum(NAME,N). */
    MAX_COUNTER_INSTANCES = 1024,
};

enum variable_kind {
    /* `name`: a constant, a metric or a counter. */
    VARIABLE_NAME,
    /* `[name]`: the same, but never the metric that it stands in. */
    VARIABLE_BRACKETED,
    /* Never a metric. */
    VARIABLE_COUNTER,
    /* `#name` */
    VARIABLE_CONSTANT,
    /* The arguments of has_event(), source_count() and strcmp_cpuid_str(). */
    VARIABLE_HAS_EVENT,
    VARIABLE_SOURCE_COUNT,
    VARIABLE_IS_CPU,
};

struct variable {
    enum variable_kind kind;
    const char *name;
};

/* Of two operands, the later state decides. */
enum value_state {
    VALUE_KNOWN,
    /* It will be known when counting has begun. */
    VALUE_PENDING,
    /* A division by zero, or beyond a double. */
    VALUE_UNDEFINED,
    VALUE_MISSING,
};

struct value {
    enum value_state state;
    /* Finite if it is known, else NaN. */
    double number;
    /* What is missing, or NULL. */
    const struct variable *cause;
};

enum step_kind {
    STEP_NUMBER,
    STEP_VARIABLE,
    STEP_ADD,
    STEP_SUBTRACT,
    STEP_MULTIPLY,
    STEP_DIVIDE,
    STEP_REMAINDER,
    STEP_RATIO_OR_ZERO,
    STEP_LESS,
    STEP_LESS_OR_EQUAL,
    STEP_GREATER,
    STEP_GREATER_OR_EQUAL,
    STEP_EQUAL,
    STEP_UNEQUAL,
    STEP_AND,
    STEP_OR,
    STEP_XOR,
    STEP_MIN,
    STEP_MAX,
    /* The left operand, unless it is missing. */
    STEP_FIRST,
    /* The left operand if the condition holds, else the right. */
    STEP_IF,
};

struct step {
    enum step_kind kind;
    /* Earlier steps. For STEP_VARIABLE, `left` is the variable. */
    uint32_t left, right, condition;
    double number;
};

/* A zeroed one is empty. */
struct formula {
    VEC(struct step) steps;
    /* Each once. */
    VEC(struct variable) variables;
};

/* A short name that one formula has for a counter or a constant, as in Intel's files. */
struct formula_alias {
    const char *alias;
    struct variable meaning;
};

struct formula_syntax {
    /* Holds the variables' names, and must outlive the formula. */
    struct intern_table *names;
    const struct formula_alias *aliases;
    size_t alias_count;
    /* min(NAME,N) and max(NAME,N) run over instances, as sum() and avr() do. */
    bool extremes_of_instances;
};

/* On a syntax error, `*ret_offset` is where in `text` it lies. `ret` is zeroed beforehand, and
 * released on failure too. */
MUST_USE struct error *formula_parse(const char *text, const struct formula_syntax *syntax,
                                     struct formula *ret, size_t *ret_offset);
void formula_deinit(struct formula *formula);

/* An infinity or NaN is undefined. */
struct value value_of(double number);

/* `variables` has a value for each variable, and `ret_steps` room for one for each step. A branch
 * that is not taken may be missing or undefined without harm. */
struct value formula_evaluate(const struct formula *formula, const struct value *variables,
                              struct value *ret_steps);

/* After formula_evaluate(): which steps the result rests on. */
void formula_trace(const struct formula *formula, const struct value *steps, bool *ret_used);
