/** JMH benchmarks, and the programs that print them as ratios to their peers. */
@NullMarked
package org.narrowcast.benchmarks;

import org.jspecify.annotations.NullMarked;
