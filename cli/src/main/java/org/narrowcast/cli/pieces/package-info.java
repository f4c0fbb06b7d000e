/**
 * Reads, encodes and compares tensors a piece at a time, so that memory does not grow with a file.
 */
@NullMarked
package org.narrowcast.cli.pieces;

import org.jspecify.annotations.NullMarked;
