/**
 * {@code convert}, {@code reduce} and {@code allreduce}: each makes a {@code Plan} and writes it.
 */
@NullMarked
package org.narrowcast.cli.write;

import org.jspecify.annotations.NullMarked;
