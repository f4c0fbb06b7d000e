/* Narrowcast's C ABI. Include this header; the ones under narrowcast/ are its chapters.
 *
 * There is one function per operation, never per type. A function returns NCAST_OK or a status
 * that ncast_last_error() explains, and never throws or exits. Options travel in structs whose
 * first field is their size, so that fields can be appended: zero the struct, set `size`, then set
 * what you need. A null options pointer means the defaults. */
#ifndef NARROWCAST_H_
#define NARROWCAST_H_

#include "narrowcast/algorithms.h"
#include "narrowcast/arithmetic.h"
#include "narrowcast/collective.h"
#include "narrowcast/dlpack.h"
#include "narrowcast/names.h"
#include "narrowcast/runtime.h"
#include "narrowcast/survey.h"
#include "narrowcast/tensors.h"
#include "narrowcast/types.h"

#endif /* NARROWCAST_H_ */
