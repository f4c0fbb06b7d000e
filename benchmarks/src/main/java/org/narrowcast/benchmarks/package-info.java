/** The Java side of {@code benchmarks/run}: Narrowcast's work, and its peers in plain Java. */
@NullMarked
package org.narrowcast.benchmarks;

import org.jspecify.annotations.NullMarked;
