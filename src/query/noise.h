/* Whether a change between two runs is more than chance. docs/diff.md explains the method. */
#pragma once

#include <stdbool.h>

enum side {
    BEFORE,
    AFTER,
};

/* What holds for a whole comparison. Speeds are natural logarithms of after over before. */
struct noise_model {
    /* By side: the amount that one sample stands for; 0 where amounts are not sampled. */
    double sample_size[2];
    /* How far the speed of the whole machine may differ between the runs; may be infinite. */
    double max_drift;
    /* How far one function may stray from that speed without a change in the program. */
    double tolerance;
};

/* A part of the profile, and the part that it is measured against. */
struct evidence {
    /* By side. The reference is what is taken to be unchanged; it may be empty. */
    double amount[2], reference[2];
    /* By side: what is in the reference too. */
    double shared[2];
    /* Of both sides together. */
    double samples;
    /* The variance of its count, over that of independent samples: above 0, at most 1. */
    double dispersion;
    /* From 0 if it takes turns with the rest throughout, to 1 if it is a phase of its own. */
    double isolation;
    /* How far it may stray, beyond the tolerance, because a busy machine slows code unevenly. */
    double unevenness;
    /* The chance of a false alarm that this test may take. */
    double risk;
};

struct judgement {
    bool significant;
    /* The amount after, less what the drift alone would have made of the amount before. */
    double excess;
    /* The size of the change, in standard deviations of what chance gives. */
    double score;
    /* The growth, as a fraction, that would be significant in every second comparison. */
    double detectable;
};

struct judgement noise_judge(const struct noise_model *model, const struct evidence *evidence);

/* Whether the reference moved little enough to be a measure of the machine's speed. */
bool noise_is_steady(const struct noise_model *model, const double reference[2]);
