/** Times a gradient's exchange between two Spark executors. Start at {@link Iterations}. */
@NullMarked
package org.narrowcast.benchmarks.spark;

import org.jspecify.annotations.NullMarked;
