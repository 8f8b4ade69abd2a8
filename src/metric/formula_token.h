/* The words of a formula, in the spellings of all the tools whose files are read. */
#pragma once

#include "base/buffer.h"
#include "metric/formula.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NUMBER,
    /* These three have a name. */
    TOKEN_WORD,
    TOKEN_BRACKETED,
    TOKEN_CONSTANT,
    TOKEN_OPERATOR,
    TOKEN_NOT,
    TOKEN_IF,
    TOKEN_ELSE,
    TOKEN_OPEN,
    TOKEN_CLOSE,
    TOKEN_COMMA,
};

struct token {
    enum token_kind kind;
    const char *start, *end;
    double number;
    /* Of an operator. The higher precedence binds tighter; the lowest is 1. */
    enum step_kind step;
    int precedence;
};

/* Reads the first token of `text`. `ret->start` is set on failure too. */
MUST_USE struct error *token_read(const char *text, struct token *ret);

/* Appends the name without its brackets, `#` or backslashes, and with `/` for Linux's `@`. */
void token_name(const struct token *token, struct buffer *ret);
