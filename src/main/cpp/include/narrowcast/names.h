/* The names of types and schemes, as people type them. docs/arithmetic.md lists the forms.
 *
 * Names are UTF-8, in any letter case. A name that means nothing gives NCAST_INVALID_ARGUMENT, and
 * ncast_last_error() then has the nearest names or the choices. */
#ifndef NARROWCAST_NAMES_H_
#define NARROWCAST_NAMES_H_

#include <stdint.h>

#include "narrowcast/arithmetic.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Sets `*type` to the id of the type with this spelling, such as "bf16" or "MPI_FLOAT". */
ncast_status ncast_parse_type(const char* name, int32_t* type);

/* Reads a name such as "e4m3fn/128" or "mxfp4", or a float of at most 64 bits, for no scales. Set
 * `scheme->size` first. The fields that belong to one matrix become zero. */
ncast_status ncast_parse_scheme(const char* name, ncast_scheme* scheme);

/* Sets `*name` to the one that ncast_parse_scheme reads as this scheme, or fails if there is none.
 * The text is valid until this thread calls the function again. */
ncast_status ncast_scheme_name(const ncast_scheme* scheme, const char** name);

#ifdef __cplusplus
}
#endif

#endif /* NARROWCAST_NAMES_H_ */
