/** The bridge to bytedeco's CUDA and NCCL presets. */
@NullMarked
package org.narrowcast.cuda;

import org.jspecify.annotations.NullMarked;
