#include "metric/formula_token.h"

#include <ctype.h>
#include <math.h>

#include "base/macros.h"
#include "base/text.h"

/* Longer signs come before those that begin them. */
static const struct sign {
    const char *text;
    enum token_kind kind;
    enum step_kind step;
    int precedence;
} signs[] = {
    {"(", TOKEN_OPEN},
    {")", TOKEN_CLOSE},
    {",", TOKEN_COMMA},
    {"*", TOKEN_OPERATOR, STEP_MULTIPLY, 6},
    {"/", TOKEN_OPERATOR, STEP_DIVIDE, 6},
    {"%", TOKEN_OPERATOR, STEP_REMAINDER, 6},
    {"+", TOKEN_OPERATOR, STEP_ADD, 5},
    {"-", TOKEN_OPERATOR, STEP_SUBTRACT, 5},
    {"<=", TOKEN_OPERATOR, STEP_LESS_OR_EQUAL, 4},
    {"< =", TOKEN_OPERATOR, STEP_LESS_OR_EQUAL, 4},
    {"<", TOKEN_OPERATOR, STEP_LESS, 4},
    {">=", TOKEN_OPERATOR, STEP_GREATER_OR_EQUAL, 4},
    {"> =", TOKEN_OPERATOR, STEP_GREATER_OR_EQUAL, 4},
    {">", TOKEN_OPERATOR, STEP_GREATER, 4},
    {"==", TOKEN_OPERATOR, STEP_EQUAL, 4},
    {"!=", TOKEN_OPERATOR, STEP_UNEQUAL, 4},
    {"!", TOKEN_NOT},
    {"&&", TOKEN_OPERATOR, STEP_AND, 3},
    {"&", TOKEN_OPERATOR, STEP_AND, 3},
    {"^", TOKEN_OPERATOR, STEP_XOR, 2},
    {"||", TOKEN_OPERATOR, STEP_OR, 1},
    {"|", TOKEN_OPERATOR, STEP_OR, 1},
};

static bool in_word(char character)
{
    return isalnum((uint8_t)character) || (character && strchr("_.:@?", character));
}

/* A word may end in the number of an instance: `TCC_HIT[3]`. */
static const char *word_end(const char *at)
{
    while (in_word(*at) || (*at == '\\' && at[1]))
        at += *at == '\\' ? 2 : 1;
    size_t digits = *at == '[' ? strspn(at + 1, "0123456789") : 0;
    return digits && at[digits + 1] == ']' ? at + digits + 2 : at;
}

static struct error *read_bracketed(struct token *token)
{
    const char *at = token->start + 1;
    for (size_t depth = 1; depth; at++) {
        if (!*at)
            return error_new("this '[' has no ']'");
        depth += (*at == '[') - (*at == ']');
    }
    if (token->start[1 + strspn(token->start + 1, " ")] == ']')
        return error_new("there is no name between '[' and ']'");
    token->kind = TOKEN_BRACKETED;
    token->end = at;
    return NULL;
}

static struct error *read_number(struct token *token)
{
    char *end;
    token->kind = TOKEN_NUMBER;
    token->number = strtod(token->start, &end);
    token->end = in_word(*end) ? word_end(end) : end;
    int size = (int)(token->end - token->start);
    if (token->end == end)
        return isfinite(token->number) ? NULL : error_new("%.*s is too large", size, token->start);
    /* Some names begin with a digit, as Intel's 4K_Aliasing does. */
    if (!memchr(token->start, '_', size) || memchr(token->start, '.', end - token->start))
        return error_new("'%.*s' is no number", size, token->start);
    token->kind = TOKEN_WORD;
    return NULL;
}

static void read_word(struct token *token)
{
    token->end = word_end(token->start);
    size_t size = token->end - token->start;
    token->kind = size == 2 && starts_with(token->start, "if")     ? TOKEN_IF
                  : size == 4 && starts_with(token->start, "else") ? TOKEN_ELSE
                                                                   : TOKEN_WORD;
}

static struct error *read_sign(struct token *token)
{
    for (const struct sign *sign = signs; sign < signs + ARRAY_SIZE(signs); sign++) {
        if (*token->start != *sign->text || !starts_with(token->start, sign->text))
            continue;
        token->kind = sign->kind;
        token->end = token->start + strlen(sign->text);
        token->step = sign->step;
        token->precedence = sign->precedence;
        return NULL;
    }
    uint32_t code_point;
    size_t size = utf8_decode(token->start, strnlen(token->start, 4), &code_point);
    if (size > 1)
        return error_new("'%.*s' (U+%04X) has no meaning in a formula", (int)size, token->start,
                         code_point);
    return error_new("'%c' has no meaning here", *token->start);
}

struct error *token_read(const char *text, struct token *ret)
{
    while (isspace((uint8_t)*text))
        text++;
    *ret = (struct token){TOKEN_END, text, text};
    if (!*text)
        return NULL;
    if (*text == '[')
        return read_bracketed(ret);
    if (isdigit((uint8_t)text[*text == '.']))
        return read_number(ret);
    if (*text == '#' && in_word(text[1])) {
        ret->kind = TOKEN_CONSTANT;
        ret->end = word_end(text + 1);
        return NULL;
    }
    if (!isalpha((uint8_t)*text) && *text != '_')
        return read_sign(ret);
    read_word(ret);
    return NULL;
}

void token_name(const struct token *token, struct buffer *ret)
{
    const char *at = token->start + (token->kind != TOKEN_WORD), *end = token->end;
    if (token->kind == TOKEN_BRACKETED) {
        for (end--; end[-1] == ' ';)
            end--;
        at += strspn(at, " ");
        buffer_append(ret, at, end - at);
        return;
    }
    for (; at < end; at++)
        buffer_append_byte(ret, *at == '\\' ? *++at : *at == '@' ? '/' : *at);
}
