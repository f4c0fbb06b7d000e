/** Trains a perceptron on Fashion-MNIST with DJL inside Spark. Start at {@link Training}. */
@NullMarked
package org.narrowcast.examples.fashion;

import org.jspecify.annotations.NullMarked;
