/**
 * Narrowcast inside Apache Spark: {@link SparkCollectives} for tasks that talk to each other, and
 * {@link SqlFunctions} for narrow columns.
 */
@NullMarked
package org.narrowcast.spark;

import org.jspecify.annotations.NullMarked;
