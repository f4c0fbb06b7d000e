/**
 * Narrowcast inside the Deep Java Library: {@link DjlTensors} for arrays, {@link DjlCheckpoints}
 * for narrow safetensors, and {@link DataParallel} for training across processes.
 */
@NullMarked
package org.narrowcast.djl;

import org.jspecify.annotations.NullMarked;
