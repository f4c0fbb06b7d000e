/**
 * Number types from 4 to 256 bits, off-heap tensors of them, and casts and reductions that give the
 * same bits on every CPU and GPU. Start at {@link org.narrowcast.Tensor} and {@link
 * org.narrowcast.Reduction}.
 *
 * <p>Throughout, a bad argument throws {@link java.lang.IllegalArgumentException}, use after close
 * {@link java.lang.IllegalStateException}, a combination or device that does not exist {@link
 * java.lang.UnsupportedOperationException}, and too little memory {@link
 * java.lang.OutOfMemoryError}.
 */
@NullMarked
package org.narrowcast;

import org.jspecify.annotations.NullMarked;
