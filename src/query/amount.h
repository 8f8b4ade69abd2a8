/* Amounts as text. */
#pragma once

/* Returned by value, so that `amount_exact(x).text` can be an argument. */
struct amount_text {
    char text[336];
};

/* For programs: plain decimal digits, with a fraction only if there is one. */
struct amount_text amount_exact(double amount);

/* For people: "2.49 s", "1.50 MiB" or "12,345", by `unit`. */
struct amount_text amount_readable(double amount, const char *unit);
