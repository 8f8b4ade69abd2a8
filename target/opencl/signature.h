/* Macros that turn a list of up to 11 types into a function's parameters and its arguments. */
#pragma once

#define PARAMETERS(...) FOR_EACH_TYPE(AS_PARAMETER, __VA_ARGS__)
#define ARGUMENTS(...) FOR_EACH_TYPE(AS_ARGUMENT, __VA_ARGS__)

// clang-format off
#define AS_PARAMETER(type, name) __typeof__(type) (name)
#define AS_ARGUMENT(type, name) name
#define FOR_EACH_TYPE(X, ...) \
    PICK_TWELFTH(__VA_ARGS__, EACH_11, EACH_10, EACH_9, EACH_8, EACH_7, EACH_6, EACH_5, EACH_4, \
                 EACH_3, EACH_2, EACH_1, )(X, __VA_ARGS__)
#define PICK_TWELFTH(a, b, c, d, e, f, g, h, i, j, k, picked, ...) picked
#define EACH_1(X, type) X(type, p1)
#define EACH_2(X, type, ...) X(type, p2), EACH_1(X, __VA_ARGS__)
#define EACH_3(X, type, ...) X(type, p3), EACH_2(X, __VA_ARGS__)
#define EACH_4(X, type, ...) X(type, p4), EACH_3(X, __VA_ARGS__)
#define EACH_5(X, type, ...) X(type, p5), EACH_4(X, __VA_ARGS__)
#define EACH_6(X, type, ...) X(type, p6), EACH_5(X, __VA_ARGS__)
#define EACH_7(X, type, ...) X(type, p7), EACH_6(X, __VA_ARGS__)
#define EACH_8(X, type, ...) X(type, p8), EACH_7(X, __VA_ARGS__)
#define EACH_9(X, type, ...) X(type, p9), EACH_8(X, __VA_ARGS__)
#define EACH_10(X, type, ...) X(type, p10), EACH_9(X, __VA_ARGS__)
#define EACH_11(X, type, ...) X(type, p11), EACH_10(X, __VA_ARGS__)
// clang-format on
