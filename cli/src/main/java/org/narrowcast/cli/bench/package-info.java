/** {@code bench}: a {@code BenchTrial} times one collective, and checks it against an oracle. */
@NullMarked
package org.narrowcast.cli.bench;

import org.jspecify.annotations.NullMarked;
