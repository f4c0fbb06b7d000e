/* A quick look at a tensor, which tells what a cast of it will clip and what one has flushed. */
#ifndef NARROWCAST_SURVEY_H_
#define NARROWCAST_SURVEY_H_

#include <stdint.h>

#include "narrowcast/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Counts the zeros, of either sign, in a CPU buffer of integers or real floats. For floats of 8
 * bits or more, a `largest` that is not null gets the largest magnitude: NaN if any value is. */
ncast_status ncast_survey(const ncast_buffer* input, int64_t* zeros, double* largest);

#ifdef __cplusplus
}
#endif

#endif /* NARROWCAST_SURVEY_H_ */
