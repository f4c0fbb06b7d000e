/** Logistic regression by L-BFGS inside one Spark stage, compared with MLlib's. */
@NullMarked
package org.narrowcast.examples.logistic;

import org.jspecify.annotations.NullMarked;
