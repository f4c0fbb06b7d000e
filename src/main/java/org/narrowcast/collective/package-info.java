/** Collectives between threads, processes and machines. Start at {@link Communicator}. */
@NullMarked
package org.narrowcast.collective;

import org.jspecify.annotations.NullMarked;
