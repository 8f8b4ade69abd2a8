#include "query/noise.h"

#include <math.h>

/* The tolerance counts as this many standard deviations. */
#define TOLERANCE_DEVIATIONS 2.5
/* A part that is nearly all of its reference still has this much of the tolerance. */
#define LEAST_TOLERANCE 0.03
/* A rest that moved by less than this part of the tolerance stood still. */
#define STILL 0.4

/* The deviation that a normal variable exceeds, on either side, with chance `risk`
 * (Abramowitz and Stegun, formula 26.2.23). */
static double critical_deviation(double risk)
{
    double t = sqrt(-2 * log(fmax(risk, 1e-300) / 2));
    return t - (2.515517 + t * (0.802853 + t * 0.010328)) /
                   (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
}

/* Of `before + after` samples each is expected to fall after at the given `odds`. This is the
 * deviance from that, which is distributed as a squared normal variable; the correction by half a
 * sample keeps that true down to a handful of samples. */
static double deviance(double before, double after, double odds)
{
    double expected_before = (before + after) / (1 + odds), expected_after = expected_before * odds;
    double correction = fmax(-0.5, fmin(0.5, after - expected_after));
    after -= correction;
    before += correction;
    return fmax(0, 2 * ((before > 0 ? before * log(before / expected_before) : 0) +
                        (after > 0 ? after * log(after / expected_after) : 0)));
}

struct hypothesis {
    /* The speed that explains the change. */
    double drift;
    /* A factor on the variance of independent samples. */
    double variance;
    double tolerance;
};

/* Sampling error and tolerance add in quadrature. `detectable` is left as a logarithm. */
static struct judgement test(const struct noise_model *model, const struct evidence *evidence,
                             struct hypothesis hypothesis)
{
    const double *amount = evidence->amount, *size = model->sample_size;
    double expected = amount[BEFORE] * exp(hypothesis.drift);
    double change = fabs(log(amount[AFTER] / expected));
    double tolerance = hypothesis.tolerance;
    double critical = critical_deviation(evidence->risk);

    /* As fractions of the change: the standard error of sampling, and the tolerance. */
    double error = 0, slack = change > 0 ? tolerance / change : INFINITY, least_error = 0;
    if (size[BEFORE] > 0 && size[AFTER] > 0) {
        double before = amount[BEFORE] / size[BEFORE], after = amount[AFTER] / size[AFTER];
        /* Samples heavier than the average make fewer observations than their amount suggests. */
        double variance = hypothesis.variance * evidence->dispersion *
                          fmax(1, (before + after) / evidence->samples);
        double odds = exp(hypothesis.drift) * size[BEFORE] / size[AFTER];
        error = sqrt(variance / deviance(before, after, odds));
        least_error = sqrt(variance * (2 + odds + 1 / odds) / (before + after));
    }
    return (struct judgement){
        .significant = hypot(critical * error, slack) < 1 && change > 1e-9,
        .excess = amount[AFTER] - expected,
        .score = 1 / fmax(hypot(error, slack / TOLERANCE_DEVIATIONS), 1e-6),
        .detectable = hypot(critical * least_error, tolerance),
    };
}

/* The speed of the reference without the part. Not finite if nothing is left. */
static double drift_of_rest(const struct evidence *evidence)
{
    return log((evidence->reference[AFTER] - evidence->shared[AFTER]) /
               (evidence->reference[BEFORE] - evidence->shared[BEFORE]));
}

/* A machine that was slower in one run was not so all the time. The more the rest has drifted, the
 * less it says of the time in which only this part ran. */
static double tolerance_for(const struct noise_model *model, const struct evidence *evidence)
{
    double drift = fabs(drift_of_rest(evidence));
    if (!(drift <= model->max_drift))
        drift = fabs(log(evidence->reference[AFTER] / evidence->reference[BEFORE]));
    double unseen = evidence->isolation ? evidence->isolation * fmin(drift, model->max_drift) : 0;
    return hypot(model->tolerance, fmax(unseen, evidence->unevenness));
}

/* Against the most favourable speed that the machine may have had. */
static struct judgement test_alone(const struct noise_model *model, const struct evidence *evidence)
{
    double speed = log(evidence->amount[AFTER] / evidence->amount[BEFORE]);
    double drift = fmax(-model->max_drift, fmin(model->max_drift, speed));
    if (!isfinite(drift))
        return (struct judgement){.detectable = INFINITY};
    struct judgement judgement =
        test(model, evidence, (struct hypothesis){drift, 1, tolerance_for(model, evidence)});
    judgement.detectable += model->max_drift;
    return judgement;
}

/* Against the speed that the reference had. */
static struct judgement test_against_reference(const struct noise_model *model,
                                               const struct evidence *evidence)
{
    double own = evidence->amount[BEFORE] + evidence->amount[AFTER];
    double reference = evidence->reference[BEFORE] + evidence->reference[AFTER];
    double shared = evidence->shared[BEFORE] + evidence->shared[AFTER];
    /* A part of the reference takes the reference along, and so hides some of its own change. */
    double overlap = fmin(1, shared / reference);
    bool is_within = shared >= own * (1 - 1e-9);
    struct hypothesis hypothesis = {
        .drift = log(evidence->reference[AFTER] / evidence->reference[BEFORE]),
        .variance = fmax(1e-9, 1 + (own - 2 * shared) / reference),
        .tolerance =
            tolerance_for(model, evidence) * (is_within ? fmax(1 - overlap, LEAST_TOLERANCE) : 1),
    };
    struct judgement judgement = test(model, evidence, hypothesis);
    double room = 1 - overlap * exp(judgement.detectable);
    judgement.detectable += room > 0 ? log((1 - overlap) / room) : INFINITY;
    return judgement;
}

/* Most of the error of the last test is in its estimate of the machine's speed. A rest that stood
 * still would be a coincidence on a machine that did not, so then the speed is taken as known. */
static struct judgement test_on_still_machine(const struct noise_model *model,
                                              const struct evidence *evidence)
{
    double drift = drift_of_rest(evidence);
    double overlap = evidence->shared[BEFORE] / evidence->reference[BEFORE];
    if (!(fabs(drift) < STILL * model->tolerance) || overlap > 0.5 || isinf(model->max_drift))
        return (struct judgement){.detectable = INFINITY};
    /* Samples in order measure the whole exactly, which leaves less to chance. */
    double share = evidence->amount[BEFORE] / (evidence->reference[BEFORE] -
                                               evidence->shared[BEFORE] + evidence->amount[BEFORE]);
    double variance = evidence->dispersion < 1 ? 1 - share : 1;
    return test(model, evidence, (struct hypothesis){drift, variance, model->tolerance});
}

/* `candidate` stands, unless only `other` is significant. */
static struct judgement prefer(struct judgement candidate, struct judgement other)
{
    struct judgement chosen = other.significant && !candidate.significant ? other : candidate;
    chosen.detectable = fmin(candidate.detectable, other.detectable);
    return chosen;
}

bool noise_is_steady(const struct noise_model *model, const double reference[2])
{
    return reference[BEFORE] > 0 && reference[AFTER] > 0 &&
           fabs(log(reference[AFTER] / reference[BEFORE])) <= model->max_drift;
}

struct judgement noise_judge(const struct noise_model *model, const struct evidence *evidence)
{
    const double *amount = evidence->amount;
    bool sampled = model->sample_size[BEFORE] > 0;
    if (amount[BEFORE] < 0 || amount[AFTER] < 0 || amount[BEFORE] + amount[AFTER] == 0 ||
        (sampled && evidence->samples <= 0))
        return (struct judgement){false, amount[AFTER] - amount[BEFORE], 0, INFINITY};

    struct judgement judgement = test_alone(model, evidence);
    if (noise_is_steady(model, evidence->reference)) {
        judgement = prefer(test_on_still_machine(model, evidence), judgement);
        judgement = prefer(test_against_reference(model, evidence), judgement);
    }
    judgement.detectable = expm1(judgement.detectable);
    return judgement;
}
