/**
 * Tensors in and out: safetensors, NumPy's files, headerless binary and DLPack.
 *
 * <p>{@link org.narrowcast.io.Safetensors} and {@link org.narrowcast.io.Npy} read and write whole
 * files in one call. {@link org.narrowcast.io.TensorFile} and {@link
 * org.narrowcast.io.TensorFileWriter} work piece by piece, in any of the formats.
 */
@NullMarked
package org.narrowcast.io;

import org.jspecify.annotations.NullMarked;
